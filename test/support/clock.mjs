// Makes tests of order, fairness and timeouts exact, however slowly the machine runs their threads.
//
// While the clock is held, no offer lapses, no waiter patrols or becomes overdue, and no timeout
// ends, until the test calls `advance`. A waiter that is not woken therefore sleeps for good.

import { mkdtempSync } from 'node:fs'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { afterAll, onTestFinished } from 'vitest'
import { compileAddon } from './compile.mjs'
import { isLinux } from './platform.mjs'
import { removeDir } from './temp.mjs'
import { until } from './wait.mjs'

/** For `test.runIf`. The clock needs Linux, and a compiler for the processor that Node runs on. */
export const canHoldClock = isLinux && !process.env.SHMSYNC_TEST_NODE

// The fields of clock.cc's Clock.
const [HELD_UNTIL, TIME, MOVES, DELAYS_WAKE_UPS, BLOCKED_THREADS, WAKE_UPS, BLOCKING_SLEEPS] =
  Array(7).keys()
// Longer than a test's timeout, so that letting go cannot make a hung test pass.
const LONGEST_HOLD_MS = 70_000

const nanos = (ms) => BigInt(Math.round(ms * 1e6))
let addonPath, folder, fields

afterAll(() => folder && removeDir(folder))

function attach({ require }, addonPath, folder) {
  require('shmsync')
  require(addonPath).attach(`${folder}/clock`)
}

function hold() {
  const now = process.hrtime.bigint()
  Atomics.store(fields, TIME, now)
  Atomics.store(fields, HELD_UNTIL, now + nanos(LONGEST_HOLD_MS))
}

async function release() {
  // The addon's clock must never go back.
  await until(() => process.hrtime.bigint() > Atomics.load(fields, TIME))
  Atomics.store(fields, HELD_UNTIL, 0n)
  Atomics.store(fields, DELAYS_WAKE_UPS, 0n)
}

const clock = {
  advance(ms) {
    Atomics.add(fields, TIME, nanos(ms))
    Atomics.add(fields, MOVES, 1n)
  },
  /** Lets real time pass until `promise` settles, and gives its result. */
  async runUntil(promise) {
    await release()
    return promise.finally(hold)
  },
  /** Waits until `count` threads are asleep in blocking calls. */
  untilBlocked: (count) => until(() => Atomics.load(fields, BLOCKED_THREADS) === BigInt(count)),
  /** Keeps blocked threads asleep, as a slow scheduler would, until the result is called. */
  delayWakeUps() {
    Atomics.store(fields, DELAYS_WAKE_UPS, 1n)
    return () => void Atomics.store(fields, DELAYS_WAKE_UPS, 0n)
  },
  /** Lets the one thread whose wake-up is delayed run, until it is asleep again. */
  async letBlockedThreadRun() {
    const before = Atomics.load(fields, BLOCKING_SLEEPS)
    Atomics.store(fields, DELAYS_WAKE_UPS, 0n)
    await until(() => Atomics.load(fields, BLOCKING_SLEEPS) > before)
    Atomics.store(fields, DELAYS_WAKE_UPS, 1n)
  },
  /** How many futex wake-ups have been sent. */
  get wakeUps() {
    return Number(Atomics.load(fields, WAKE_UPS))
  },
}

/** Holds the clock until this test ends. `peers` are all the others that take part, still idle. */
export async function holdClock(peers = []) {
  if (!fields) {
    const require = createRequire(import.meta.url)
    addonPath = compileAddon(fileURLToPath(new URL('clock.cc', import.meta.url)))
    folder = mkdtempSync(join(tmpdir(), 'shmsync-test-'))
    attach({ require }, addonPath, folder)
    fields = new BigInt64Array(require(addonPath).fields())
  }
  await Promise.all(peers.map((peer) => peer.run(attach, addonPath, folder)))
  // A peer of an earlier test may have been killed in its sleep.
  Atomics.store(fields, BLOCKED_THREADS, 0n)
  hold()
  onTestFinished(release)
  return clock
}
