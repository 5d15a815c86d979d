// The systems that the tarball has a binary for, and how each is compiled from Linux.
import { join } from 'node:path'
import { prebuilds } from './store.mjs'

/**
 * @typedef {object} Target
 * @property {string} name
 * @property {'linux' | 'mac' | 'win'} os As binding.gyp calls it.
 * @property {string[]} compiler
 * @property {string} file
 */

/** @type {(triple: string) => string[]} */
const zig = (triple) => ['zig', 'c++', '-target', triple]

/** @type {(name: string, os: Target['os'], compiler: string[]) => Target} */
function target(name, os, compiler) {
  const [platform, arch, libc] = name.split('-')
  // The names that prebuildify gives and lib/addon/load.ts looks for.
  const file = join(
    prebuilds,
    `${platform}-${arch}`,
    libc ? `shmsync.${libc}.node` : 'shmsync.node',
  )
  return { name, os, compiler, file }
}

export const targets = [
  target('linux-x64-glibc', 'linux', zig('x86_64-linux-gnu.2.28')),
  target('win32-x64', 'win', ['x86_64-w64-mingw32-g++-posix']),
  target('linux-arm64-glibc', 'linux', zig('aarch64-linux-gnu.2.28')),
  target('linux-x64-musl', 'linux', zig('x86_64-linux-musl')),
  target('linux-arm64-musl', 'linux', zig('aarch64-linux-musl')),
  target('darwin-x64', 'mac', zig('x86_64-macos.13.5')),
  target('darwin-arm64', 'mac', zig('aarch64-macos.13.5')),
]

/** @returns {Target | undefined} The target that this machine is. */
export function hostTarget() {
  const parts = [process.platform, process.arch]
  if (process.platform === 'linux') {
    parts.push(process.report.getReport().header.glibcVersionRuntime ? 'glibc' : 'musl')
  }
  return targets.find(({ name }) => name === parts.join('-'))
}
