import { expect } from 'vitest'
import { execPath, startProcess } from '../support/index.mjs'

/** A process that the system refuses more than `mebibytes` of private memory. */
export async function startCapped(mebibytes = 1536) {
  const limits = `ulimit -d ${mebibytes * 1024} && exec "$0" "$@"`
  const peer = startProcess({ execPath: 'sh', execArgv: ['-c', limits, execPath, '--expose-gc'] })
  await peer.run(({ state, require }) => {
    state.addon = () => {
      require('shmsync')
      const isThread = ({ description }) => description.startsWith('shmsync.thread.')
      return globalThis[Object.getOwnPropertySymbols(globalThis).find(isThread)].native
    }
    // Of this thread alone: the notifier's patrols go by the clock, and so by the machine's load.
    const statistics = () => require('node:fs').readFileSync('/proc/thread-self/schedstat', 'utf8')
    state.cpu = () => Math.round(parseInt(statistics()) / 1e6)
    state.heap = () => (globalThis.gc(), process.memoryUsage().heapUsed)
    state.refusal = (action) => {
      try {
        action()
      } catch (error) {
        return `${error.code ?? error.name}: ${error.message}`
      }
    }
  })
  return peer
}

const STEP = 8

/**
 * Runs `fn(tools, count, ...args)` in a capped process with an eighth of `count`, then with all of
 * it. `fn` returns its costs, such as `{ cpu, bytes }`. Linear growth multiplies each by 8 and
 * quadratic by 64; 32 passes, for caches and for hash buckets that fill. Returns the larger costs.
 */
export async function expectLinear(count, fn, ...args) {
  const peer = await startCapped()
  const small = await peer.run(fn, count / STEP, ...args)
  const large = await peer.run(fn, count, ...args)
  if (process.env.SHMSYNC_TEST_VERBOSE) console.log(expect.getState().currentTestName, small, large)
  for (const cost in large) expect(large[cost] / small[cost], cost).toBeLessThan(STEP * 4)
  return large
}
