// Builds a copy of the package with other compiler flags or edited sources, for the checks that need one.
import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { statSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { unitedProject } from '../../scripts/prebuild/sources.mjs'
import { packageRoot } from './platform.mjs'

const PARTS = ['package.json', 'native', 'dist', 'scripts']

/**
 * `more` are further files and folders to copy, and `edited` maps a file to the text to use for it.
 * All are relative to the package's root.
 */
export function buildCopy(scratch, flags, { more = [], edited = new Map() } = {}) {
  // Unchanged files are left alone, so that a second build compiles only what has changed.
  function write(path, content) {
    const to = join(scratch, path)
    if (existsSync(to) && Buffer.from(content).equals(readFileSync(to))) return
    mkdirSync(dirname(to), { recursive: true })
    writeFileSync(to, content)
  }

  function mirror(path) {
    const from = join(packageRoot, path)
    if (!statSync(from).isDirectory()) return write(path, edited.get(path) ?? readFileSync(from))
    for (const name of readdirSync(from)) mirror(join(path, name))
  }

  for (const part of [...PARTS, ...more]) mirror(part)
  for (const [name, text] of unitedProject('.')) write(name, text)
  rmSync(join(scratch, 'node_modules'), { force: true })
  symlinkSync(join(packageRoot, 'node_modules'), join(scratch, 'node_modules'))
  execFileSync('npm', ['run', 'build:native'], {
    cwd: scratch,
    env: { ...process.env, CXXFLAGS: flags },
    stdio: ['ignore', 'ignore', 'inherit'],
  })
}
