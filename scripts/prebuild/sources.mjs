// What there is to compile, from binding.gyp.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { root } from './store.mjs'

export const [gyp] = JSON.parse(readFileSync(join(root, 'binding.gyp'), 'utf8')).targets

/**
 * C++ that includes all of `sources`. Most of a file's compile time goes on its headers, so this
 * builds several times faster than they do one by one.
 * @type {(sources: string[]) => string}
 */
export const unite = (sources) => sources.map((source) => `#include "${source}"\n`).join('')
