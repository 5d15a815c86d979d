// Makes the package whole for `npm pack` and for an install from git: compiles the TypeScript, and
// gives this machine a prebuilt binary unless it has a current one.
import { execSync } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import prebuildify from 'prebuildify'
import { gyp, unite } from './prebuild/sources.mjs'
import { dropStalePrebuilds, root } from './prebuild/store.mjs'

/** @returns {Promise<boolean>} */
async function hasPrebuild() {
  process.env.PREBUILDS_ONLY = '1' // node-gyp-build reads this as it loads
  const { default: loader } = await import('node-gyp-build')
  try {
    return loader.resolve(root).startsWith(root)
  } catch {
    return false
  }
}

/**
 * prebuildify empties build/, so it works on a copy.
 * @returns {Promise<void>}
 */
async function prebuild() {
  mkdirSync(join(root, 'build'), { recursive: true })
  const copy = mkdtempSync(join(root, 'build', 'prebuild-'))
  try {
    cpSync(join(root, 'native'), join(copy, 'native'), { recursive: true })
    writeFileSync(join(copy, 'portable.cc'), unite(gyp.sources))
    const targets = [{ ...gyp, sources: ['portable.cc'] }]
    writeFileSync(join(copy, 'binding.gyp'), JSON.stringify({ targets }))
    process.env.JOBS ??= 'max'
    await promisify(prebuildify)({
      name: 'shmsync',
      cwd: copy,
      out: root,
      napi: true,
      strip: true,
      tagLibc: process.platform === 'linux',
      targets: [process.versions.node],
    })
  } finally {
    rmSync(copy, { recursive: true })
  }
}

// npm runs this after `npm ci` in a checkout too, where `npm run build` is the next step.
if (process.env.npm_command !== 'ci') {
  rmSync(join(root, 'dist'), { recursive: true, force: true })
  execSync('npm run build:ts', { stdio: 'inherit' })
  dropStalePrebuilds()
  if (!(await hasPrebuild())) await prebuild()
}
