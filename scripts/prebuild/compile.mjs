// Cross-compiles the sources that binding.gyp lists. node-gyp cannot build for another system.
import { execFile } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { gyp, systemOf, unite } from './sources.mjs'
import { root } from './store.mjs'
import { windowsImports } from './windows-imports.mjs'

/** @import { Target } from './targets.mjs' */

const require = createRequire(import.meta.url)

const FLAGS = [
  ...'-std=c++20 -O2 -DNDEBUG -Wall -Werror -shared -s -fvisibility=hidden'.split(' '),
  ...'-ffunction-sections -fdata-sections -DBUILDING_NODE_EXTENSION'.split(' '),
  ...gyp.defines.map((define) => `-D${define}`),
  `-isystem${require('node-api-headers').include_dir}`,
  `-isystem${dirname(require.resolve('node-addon-api/package.json'))}`,
  `-iquote${root}`,
]

// MinGW's runtime is linked in, and its licence asks that this go along.
const MINGW_NOTICE = '/usr/share/doc/mingw-w64-common/copyright'

/** @type {(target: Target, write: (name: string, text: string) => string) => string[]} */
function systemFlags({ os }, write) {
  if (os === 'mac') return ['-fPIC', '-Wl,-undefined,dynamic_lookup', '-Wl,-dead_strip']
  if (os === 'win') {
    return [
      write('imports.cc', windowsImports()),
      '-D_WIN32_WINNT=0x0A00',
      '-static',
      '-Wl,--gc-sections',
    ]
  }
  // Without a list, the C++ library inside would export its own operator new to the host.
  const exports = write('exports.map', '{ global: napi_register_*; node_api_module_*; local: *; };')
  return ['-fPIC', `-Wl,--version-script=${exports}`, '-Wl,--gc-sections']
}

/** @type {(target: Target) => Promise<void>} */
export async function compile(target) {
  const system = systemOf(target.os)
  const scratch = mkdtempSync(join(tmpdir(), 'shmsync-prebuild-'))
  /** @type {(name: string, text: string) => string} */
  const write = (name, text) => (writeFileSync(join(scratch, name), text), join(scratch, name))

  const [program, ...targetFlags] = target.compiler
  const output = join(scratch, 'shmsync.node')
  try {
    await promisify(execFile)(program, [
      ...targetFlags,
      ...FLAGS,
      '-o',
      output,
      write('portable.cc', unite(gyp.sources)),
      // Apart, to keep the system's macros out of the rest.
      write('system.cc', unite(system.sources)),
      ...systemFlags(target, write),
      ...(system.ldflags ?? []),
      ...(system.libraries ?? []),
    ])
    mkdirSync(dirname(target.file), { recursive: true })
    if (target.os === 'win') cpSync(MINGW_NOTICE, join(dirname(target.file), 'MINGW-NOTICE'))
    cpSync(output, target.file)
  } catch (error) {
    if (error.syscall !== `spawn ${program}`) throw error
    throw new Error(`${target.name} needs ${program} on the PATH: see docs/reference/platforms.md`)
  } finally {
    rmSync(scratch, { recursive: true })
  }
}
