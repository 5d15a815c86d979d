// What waiting costs, and how soon a death ends it.
import assert from 'node:assert/strict'
import { monitorEventLoopDelay } from 'node:perf_hooks'
import { setTimeout as sleep } from 'node:timers/promises'
import { quantile } from 'simple-statistics'
import { type Among, Remote } from '../harness/remote.js'
import { cpuMs, hostClockMs } from '../harness/work.js'
import { type Guard, lockAllAsync, type Mutex, TimeoutError } from '../shmsync.js'
import type { Participant } from './participant.js'
import { openRegion, type Probe, type Setting } from './probe.js'

function participants(among: Among, length: number): Remote<Participant>[] {
  const script = new URL('participant.js', import.meta.url)
  return Array.from({ length }, () => new Remote<Participant>(among, script))
}

async function untilWaiting(mutex: Mutex, waiters: number): Promise<void> {
  while (mutex.inspect().waiters.length < waiters) await sleep(5)
}

/** A percentage of one core, over long enough to take in the waiters' rare timed wake-ups. */
async function idleCpu({ windowMs }: Setting): Promise<{ cpu: number }> {
  const [start, before] = [performance.now(), cpuMs()]
  await sleep(12 * windowMs)
  return { cpu: (100 * (cpuMs() - before)) / (performance.now() - start) }
}

/** Lets compilers and collectors finish what the set-up gave them. */
async function settle({ windowMs }: Setting): Promise<void> {
  gc!()
  await sleep(5 * windowMs)
}

async function heldElsewhere(setting: Setting): Promise<{ path: string; mutex: Mutex }> {
  const region = openRegion(setting)
  await participants('processes', 1)[0]!.call('hold', region.path, ['held'])
  return { path: region.path, mutex: region.mutex('held') }
}

function overtook(): never {
  assert.fail('a wait for a held lock ended')
}

export const blockedWorkers: Probe = async (setting) => {
  const { path, mutex } = await heldElsewhere(setting)
  const workers = participants('threads', 64)
  for (const worker of workers) void worker.call('visit', path, 'held').then(overtook)
  await untilWaiting(mutex, workers.length)
  await settle(setting)
  return () => idleCpu(setting)
}

export const sleepingWorkers: Probe = async (setting) => {
  const { path } = openRegion(setting)
  const workers = participants('threads', 64)
  await Promise.all(workers.map((worker) => worker.call('hold', path, [])))
  for (const worker of workers) void worker.call('sleep').then(overtook)
  await settle(setting)
  return () => idleCpu(setting)
}

export const asyncWaiters: Probe = async (setting) => {
  const { mutex } = await heldElsewhere(setting)
  for (let waiter = 0; waiter < 10_000; waiter++) void mutex.lockAsync().then(overtook)
  await untilWaiting(mutex, 1)
  await settle(setting)
  return () => idleCpu(setting)
}

export const idleWatchers: Probe = async (setting) => {
  const value = openRegion(setting).value('value')
  for (let count = 0; count < 10_000; count++) {
    const watcher = value.watch()
    await watcher.next()
    void watcher.next().then(overtook)
  }
  await settle(setting)
  return () => idleCpu(setting)
}

/**
 * For three seconds, 2,000 requests a second ask for a lock that serves about 450, and give up
 * after a second. Requests that fall due while the event loop is paused arrive together.
 */
export const overload: Probe = (setting) => {
  const [REQUESTS, PER_MS] = [6000, 2]
  const mutex = openRegion(setting).mutex('mutex')
  const request = (): Promise<boolean> =>
    mutex
      .withLockAsync(() => sleep(2, true), { timeout: 1000 })
      .catch((error: unknown) => (assert(error instanceof TimeoutError), false))

  return async () => {
    const delay = monitorEventLoopDelay({ resolution: 1 })
    delay.enable()
    const requests: Promise<boolean>[] = []
    for (const start = performance.now(); requests.length < REQUESTS; await sleep(1)) {
      const due = Math.min(REQUESTS, PER_MS * (performance.now() - start))
      while (requests.length < due) requests.push(request())
    }
    const served = await Promise.all(requests)
    // A pause is recorded by the timer that follows it.
    await sleep(2)
    delay.disable()
    assert(served.includes(true) && served.includes(false), 'the lock was not overloaded')
    return { longestPause: delay.max / 1e6 }
  }
}

/** The time that `takeBoth` needs, while two tasks keep each of the locks busy with 1 ms holds. */
function amongBusyLocks(takeBoth: (a: Mutex, b: Mutex) => Promise<Guard[]>): Probe {
  return (setting) => async () => {
    const region = openRegion(setting)
    const [a, b] = [region.mutex('a'), region.mutex('b')]
    const giveUpAt = performance.now() + 1000
    let isTaken = false
    const tasks = [a, a, b, b].map(async (mutex) => {
      while (!isTaken && performance.now() < giveUpAt) await mutex.withLockAsync(() => sleep(1))
    })
    await sleep(5)
    const start = performance.now()
    const guards = await takeBoth(a, b)
    const time = performance.now() - start
    isTaken = true
    for (const guard of guards) guard.unlock()
    await Promise.all(tasks)
    region.close()
    return { time }
  }
}

export const allBusyLocks = amongBusyLocks(async (a, b) => [await lockAllAsync([a, b])])

export const busyLocksInOrder = amongBusyLocks(async (a, b) => [
  await a.lockAsync(),
  await b.lockAsync(),
])

/**
 * Twenty holders, each with a blocked waiter and an async one, are killed one after another,
 * so that the waiters have waited anything from a moment to ten windows.
 */
export const takeOver: Probe = (setting) => {
  const region = openRegion(setting)
  const workers = participants('threads', 20)

  return async () => {
    const holders = participants('processes', workers.length)
    await Promise.all(
      holders.map((holder, n) => holder.call('hold', region.path, [`sync-${n}`, `async-${n}`])),
    )
    const takenAt = workers.map((worker, n) =>
      Promise.all([
        worker.call('visit', region.path, `sync-${n}`),
        region.mutex(`async-${n}`, { recover: 'ignore' }).withLockAsync(hostClockMs),
      ]),
    )
    for (const n of workers.keys()) await untilWaiting(region.mutex(`sync-${n}`), 1)

    const delays = { blocking: [] as number[], async: [] as number[] }
    for (const [n, holder] of holders.entries()) {
      const killedAt = hostClockMs()
      const [[blocking, async]] = await Promise.all([takenAt[n]!, holder.kill()])
      assert(Math.min(blocking, async) > killedAt, 'a lock was taken from a live holder')
      delays.blocking.push(blocking - killedAt)
      delays.async.push(async - killedAt)
      // At random, so as not to fall in step with the waiters' timers.
      await sleep(Math.random() * setting.windowMs)
    }
    return { time: quantile(delays.blocking, 0.95), asyncTime: quantile(delays.async, 0.95) }
  }
}
