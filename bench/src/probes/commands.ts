// What only a new process can show: start-up costs and the command line.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { createRequire } from 'node:module'
import { fileURLToPath } from 'node:url'
import type { Metrics } from '../harness/model.js'
import { openRegion, type Probe } from './probe.js'

/** Found through the entry point, which leads to the other build when that is being measured. */
const ROOT = new URL('..', import.meta.resolve('../../../dist/index.js'))

function node(...args: string[]): { output: string; time: number } {
  const start = performance.now()
  const output = execFileSync(process.execPath, args, { encoding: 'utf8', maxBuffer: 2 ** 28 })
  return { output, time: performance.now() - start }
}

function shmsync(...args: string[]): ReturnType<typeof node> {
  const { bin } = createRequire(ROOT)('./package.json') as { bin: { shmsync: string } }
  return node(fileURLToPath(new URL(bin.shmsync, ROOT)), ...args)
}

function script(name: string, ...args: string[]): Metrics {
  const path = fileURLToPath(new URL(name, import.meta.url))
  return JSON.parse(node(path, fileURLToPath(ROOT), ...args).output) as Metrics
}

export const load: Probe = () => () => script('start-up.cjs')

export const firstLock: Probe = (setting) => {
  const region = openRegion(setting)
  region.mutex('mutex')
  return () => script('start-up.cjs', region.path)
}

export const onceCalls: Probe = () => () => script('once-calls.cjs')

export const bareNode: Probe = () => () => ({ time: node('-e', '0').time })

export const run: Probe = (setting) => {
  const { path } = openRegion(setting)
  return () => ({ time: shmsync('run', path, 'lock', '--', 'true').time })
}

export const inspect: Probe = (setting) => {
  const OBJECTS = 65_536
  const region = openRegion(setting)
  for (let count = 1; count < OBJECTS; count++) {
    region.mutex(`idle-${count}`)
    if (count === OBJECTS / 2) region.mutex('the-busy-one').lock()
  }
  return () => {
    const { output, time } = shmsync('inspect', region.path)
    assert.equal(/the-busy-one|idle-\d/.exec(output)?.[0], 'the-busy-one')
    return { time }
  }
}
