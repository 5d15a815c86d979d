// Preloaded with `?root=…`, makes imports of the package load the build at that root.
import { registerHooks } from 'node:module'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

const ENTRY = 'dist/index.js'
const ours = new URL(`../../../${ENTRY}`, import.meta.url).href
const root = new URL(import.meta.url).searchParams.get('root')!

registerHooks({
  resolve(specifier, context, next) {
    const found = next(specifier, context)
    return found.url === ours ? next(pathToFileURL(join(root, ENTRY)).href, context) : found
  },
})
