import { writeFileSync } from 'node:fs'
import { tempPath } from '../support/index.mjs'

export * from './files.mjs'

/** The path of a new file with that content. */
export function fileWith(bytes) {
  const path = tempPath()
  writeFileSync(path, bytes)
  return path
}
