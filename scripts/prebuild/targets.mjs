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
  // The names that prebuildify gives and node-gyp-build looks for.
  const file = join(
    prebuilds,
    `${platform}-${arch}`,
    libc ? `shmsync.${libc}.node` : 'shmsync.node',
  )
  return { name, os, compiler, file }
}

export const targets = [
  target('linux-x64-glibc', 'linux', zig('x86_64-linux-gnu.2.17')),
  target('win32-x64', 'win', ['x86_64-w64-mingw32-g++-posix']),
  target('linux-arm64-glibc', 'linux', zig('aarch64-linux-gnu.2.17')),
  target('linux-x64-musl', 'linux', zig('x86_64-linux-musl')),
  target('linux-arm64-musl', 'linux', zig('aarch64-linux-musl')),
  target('darwin-x64', 'mac', zig('x86_64-macos.11.0')),
  target('darwin-arm64', 'mac', zig('aarch64-macos.11.0')),
]
