import { join } from 'node:path'
import type { Native } from './native'
import { quotePath } from '../base/text'

/** Loads this platform's binary. */
export function loadAddon(): Native {
  const load = require('node-gyp-build') as (directory: string) => Native
  const root = join(__dirname, '..')
  try {
    return load(root)
  } catch (error) {
    const [reason] = (error instanceof Error ? error.message : String(error)).split('\n')
    throw new Error(
      `shmsync cannot load its binary for ${process.platform}-${process.arch}: ${reason}\n` +
        `To build it from source, run "npx node-gyp rebuild" in ${quotePath(root)}. ` +
        'That needs a C++20 compiler and Python. In a bundle, mark shmsync as external instead.',
    )
  }
}
