// Finds and loads this platform's binary. It reads nothing outside the package, so that it works
// under Node's permission model.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { quotePath } from '../base/text'
import type { Native } from './native'

const platform = `${process.platform}-${process.arch}`

const BUNDLED =
  'If a bundler has copied its code, mark shmsync as external. In a checkout, run "npm run build".'

/** The files to try, in order. The code runs from dist/, where `__dirname` points. */
function findBinaries(): string[] {
  const built = [
    join(__dirname, '../build/Release/shmsync.node'),
    join(__dirname, 'source/build/Release/shmsync.node'),
  ].find((file) => existsSync(file))
  // If a binary built from source is broken, a prebuilt one must not hide that.
  if (built) return [built]

  // Node does not say cheaply which C library it uses. glibc always refuses the binary for musl,
  // while musl may accept the one for glibc, so the binary for musl comes first.
  const names =
    process.platform === 'linux' ? ['shmsync.musl.node', 'shmsync.glibc.node'] : ['shmsync.node']
  return names
    .map((name) => join(__dirname, '../prebuilds', platform, name))
    .filter((file) => existsSync(file))
}

function remedy(errors: NodeJS.ErrnoException[]): string {
  if (errors.some(({ code }) => code === 'ERR_DLOPEN_DISABLED')) {
    return 'Start Node with --allow-addons if it has --permission, and without --no-addons.'
  }
  const source = join(__dirname, 'source')
  if (!existsSync(join(source, 'binding.gyp'))) return BUNDLED
  return (
    `To build it from source, run "npx node-gyp rebuild" in ${quotePath(source)}. ` +
    'That needs a C++20 compiler and Python.'
  )
}

function loadError(advice: string, errors: Error[] = []): Error {
  const reasons = errors.map(({ message }) => `\n  ${message}`).join('')
  return new Error(`shmsync cannot load its binary for ${platform}. ${advice}${reasons}`)
}

export function loadAddon(): Native {
  // A bundle that is an ES module has no `__dirname`.
  if (typeof __dirname === 'undefined') throw loadError(BUNDLED)
  const errors: Error[] = []
  for (const file of findBinaries()) {
    try {
      return require(file) as Native
    } catch (error) {
      errors.push(error as Error)
    }
  }
  throw loadError(remedy(errors), errors)
}
