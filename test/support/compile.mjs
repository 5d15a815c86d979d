import { execFileSync } from 'node:child_process'
import { mkdirSync, renameSync, statSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { packageRoot } from './platform.mjs'

const HEADERS = join(process.execPath, '../../include/node')

/** Compiles a one-file addon for Linux into build/, unless it is there already. Gives its path. */
export function compileAddon(source) {
  const output = join(packageRoot, 'build', `${basename(source, '.cc')}.node`)
  if (statSync(output, { throwIfNoEntry: false })?.mtimeMs > statSync(source).mtimeMs) return output
  mkdirSync(dirname(output), { recursive: true })
  // Test files run side by side, and none may load what another has half written.
  const draft = `${output}.${process.pid}`
  const flags = ['-std=c++20', '-shared', '-fPIC', '-O1', '-I', HEADERS]
  execFileSync(process.env.CXX ?? 'c++', [...flags, source, '-o', draft], { stdio: 'inherit' })
  renameSync(draft, output)
  return output
}
