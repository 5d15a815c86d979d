// Makes the package whole: compiles the TypeScript, writes the project for a build from source, and
// gives this machine a prebuilt binary unless it has a current one.
//
// npm runs this as `prepack` for a tarball, and as `postprepare` in the clone that it makes for a git
// URL. It is not `prepare`, which npm counts as an install script of the tarball.
import { execSync } from 'node:child_process'
import { existsSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import prebuildify from 'prebuildify'
import { writeSourceProject } from './prebuild/sources.mjs'
import { dropStalePrebuilds, root } from './prebuild/store.mjs'
import { hostTarget } from './prebuild/targets.mjs'

/** @type {(project: string) => Promise<void>} */
async function prebuild(project) {
  process.env.JOBS ??= 'max'
  try {
    await promisify(prebuildify)({
      name: 'shmsync',
      cwd: project,
      out: root,
      napi: true,
      strip: true,
      tagLibc: process.platform === 'linux',
      targets: [process.versions.node],
    })
  } finally {
    rmSync(join(project, 'build'), { recursive: true, force: true })
  }
}

// npm runs `postprepare` after `npm ci` in a checkout too, where `npm run build` is the next step.
if (process.env.npm_command !== 'ci') {
  rmSync(join(root, 'dist'), { recursive: true, force: true })
  execSync('npm run build:ts', { stdio: 'inherit' })
  const project = writeSourceProject()
  dropStalePrebuilds()
  const host = hostTarget()
  if (!host || !existsSync(host.file)) await prebuild(project)
}
