// Builds a scratch copy of the package whose every write to shared memory calls the probe.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { packageRoot } from '../support/platform.mjs'
import { buildCopy } from '../support/scratch-build.mjs'

const BINARY = 'build/Release/shmsync.node'
// Writes are told apart by their call stacks, which tail calls would merge.
const FLAGS = '-DSHMSYNC_KILL_POINTS -O1 -g1 -fno-optimize-sibling-calls'

const callsProbe = (directory) => readFileSync(join(directory, BINARY)).includes('afterWrite')

export function checkShippedBinary() {
  assert(!callsProbe(packageRoot), 'the shipped binary has kill points')
}

export function buildWithKillPoints(scratch) {
  buildCopy(scratch, FLAGS)
  assert(callsProbe(scratch), 'the test build has no kill points')
  return join(scratch, BINARY)
}
