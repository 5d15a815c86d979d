import { mkdtempSync, rmSync } from 'node:fs'
import { join } from 'node:path'

let root: string | undefined

/** A new directory, removed at exit. It is in memory, where file locks are at their fastest. */
export function scratchDirectory(): string {
  if (!root) {
    const made = (root = mkdtempSync('/dev/shm/shmsync-bench-'))
    process.on('exit', () => rmSync(made, { recursive: true, force: true, maxRetries: 3 }))
  }
  return mkdtempSync(join(root, 'trial-'))
}
