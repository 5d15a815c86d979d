import { join } from 'node:path'
import type { Native } from './native'

/** Loads this platform's binary. */
export function loadAddon(): Native {
  const load = require('node-gyp-build') as (directory: string) => Native
  return load(join(__dirname, '..'))
}
