// Builds an earlier release from this repository's history, unoptimised and with today's tools.
import { execFileSync } from 'node:child_process'
import { existsSync, globSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import headers from 'node-api-headers'
import { build } from 'rolldown'
import { packageRoot } from '../support/platform.mjs'

export const LAST_OF_FORMAT_1 = '70d010ce1f704fae7b531e7755c61d3533bcdd62'

const DEFINES = [
  'NAPI_VERSION=8',
  'NAPI_CPP_EXCEPTIONS',
  'NODE_ADDON_API_CPP_EXCEPTIONS_ALL',
  'NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS',
]

function checkOut(commit, folder) {
  mkdirSync(folder, { recursive: true })
  const git = ['archive', commit, 'lib', 'native']
  const input = execFileSync('git', git, { cwd: packageRoot, maxBuffer: 2 ** 26 })
  execFileSync('tar', ['-x', '-C', folder], { input })
}

function compile(folder) {
  const sources = globSync('native/*/*.cc', { cwd: folder, exclude: ['**/{windows,macos}*'] })
  const includes = [folder, headers.include_dir, join(packageRoot, 'node_modules/node-addon-api')]
  const flags = [...DEFINES.map((it) => `-D${it}`), ...includes.map((it) => `-I${it}`)]
  const shared = ['-std=c++20', '-shared', '-fPIC', '-fvisibility=hidden', '-Wl,-z,nodelete']
  execFileSync('c++', [...shared, ...flags, '-x', 'c++', '-', '-o', 'addon.node'], {
    cwd: folder,
    input: sources.map((source) => `#include "${source}"\n`).join(''),
  })
}

/** The path of the release's main module. It needs the commit, which a shallow clone lacks. */
export async function buildRelease(commit) {
  const folder = join(packageRoot, 'build', `release-${commit.slice(0, 7)}`)
  const main = join(folder, 'dist/index.js')
  if (existsSync(main)) return main
  checkOut(commit, folder)
  compile(folder)
  // The release asks a library to find its binary, and this is where that one is.
  const finder = join(folder, 'find-addon.cjs')
  writeFileSync(finder, "module.exports = (root) => require(root + '/addon.node')\n")
  await build({
    input: join(folder, 'lib/index.ts'),
    platform: 'node',
    external: ['./pprof'],
    resolve: { alias: { 'node-gyp-build': finder } },
    output: { file: main, format: 'cjs', strict: true },
  })
  return main
}
