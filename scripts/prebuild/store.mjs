// The prebuilds/ folder. It records which sources each binary was built from, so that a tarball
// never pairs today's JavaScript with an old binary.
import { createHash } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const root = fileURLToPath(new URL('../..', import.meta.url))
export const prebuilds = join(root, 'prebuilds')

const stampFile = join(prebuilds, '.sources')

/** @returns {string} */
function hashSources() {
  const files = readdirSync(join(root, 'native'), { recursive: true, encoding: 'utf8' })
    .filter((file) => /\.\w+$/.test(file))
    .sort()
    .map((file) => join('native', file))
  const hash = createHash('sha256')
  for (const file of ['binding.gyp', ...files]) hash.update(readFileSync(join(root, file)))
  return hash.digest('hex')
}

/** Empties the folder if its binaries were built from other sources than the present ones. */
export function dropStalePrebuilds() {
  const sources = hashSources()
  if (existsSync(stampFile) && readFileSync(stampFile, 'utf8') === sources) return
  rmSync(prebuilds, { recursive: true, force: true })
  mkdirSync(prebuilds)
  writeFileSync(stampFile, sources)
}
