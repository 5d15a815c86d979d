// Builds a scratch copy of the package whose every write to shared memory calls the probe.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { statSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

const root = fileURLToPath(new URL('../..', import.meta.url))
const BINARY = 'build/Release/shmsync.node'
const PARTS = ['package.json', 'binding.gyp', 'native', 'dist', 'scripts']
// Writes are told apart by their call stacks, which tail calls would merge.
const FLAGS = '-DSHMSYNC_KILL_POINTS -O1 -g1 -fno-optimize-sibling-calls'

/** Leaves unchanged files alone, so that a second build compiles only what has changed. */
function mirror(from, to) {
  if (statSync(from).isDirectory()) {
    for (const name of readdirSync(from)) mirror(join(from, name), join(to, name))
    return
  }
  const content = readFileSync(from)
  if (existsSync(to) && content.equals(readFileSync(to))) return
  mkdirSync(dirname(to), { recursive: true })
  writeFileSync(to, content)
}

const callsProbe = (directory) => readFileSync(join(directory, BINARY)).includes('afterWrite')

export function checkShippedBinary() {
  assert(!callsProbe(root), 'the shipped binary has kill points')
}

export function buildWithKillPoints(scratch) {
  for (const part of PARTS) mirror(join(root, part), join(scratch, part))
  rmSync(join(scratch, 'node_modules'), { force: true })
  symlinkSync(join(root, 'node_modules'), join(scratch, 'node_modules'))
  execFileSync('npm', ['run', 'build:native'], {
    cwd: scratch,
    env: { ...process.env, CXXFLAGS: FLAGS },
    stdio: ['ignore', 'ignore', 'inherit'],
  })
  assert(callsProbe(scratch), 'the test build has no kill points')
  return join(scratch, BINARY)
}
