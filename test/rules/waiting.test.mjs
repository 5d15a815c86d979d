// Timeouts, signals and the mixing of blocking and async callers, for everything that can wait.

import { AsyncLocalStorage } from 'node:async_hooks'
import { getEventListeners } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { Once, TimeoutError, WaitGroup } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { canHoldClock, holdClock } from '../support/clock.mjs'
import { spaces, isWindows, processes, track, until, untilWaiting } from '../support/index.mjs'
import {
  coded,
  inSpaces,
  inSpacesAndWays,
  locks,
  useStage,
  waitable,
  waitWhileBusy,
  ways,
} from '../support/stage.mjs'

const { create, enlist } = useStage()
const lasting = waitable.filter((kind) => !kind.momentary)

/** A new primitive, shut by another thread. */
async function shutElsewhere(row) {
  const subject = create(row)
  const holder = await enlist(subject, row.space)
  await holder.shut()
  return { subject, holder }
}

describe('a timeout', () => {
  describe('ends the wait with a TimeoutError that names the primitive and its holder', () => {
    test.for(inSpacesAndWays(waitable))('$title', async (row) => {
      const { subject, holder } = await shutElsewhere(row)
      const start = performance.now()
      const error = await subject.pass(row.way, { timeout: 5 }).catch((thrown) => thrown)
      expect(performance.now() - start).toBeGreaterThanOrEqual(5)
      expect(error).toBeInstanceOf(TimeoutError)
      expect(error.code).toBe('ERR_SYNC_TIMEOUT')
      expect(error.message).toContain(subject.name ?? row.kind.type)
      if (row.kind.abandons) expect(error.message).toContain(String(holder.pid))
      expect(subject.inspect().waiters).toEqual([])
      await holder.open()
    })
  })

  describe('of zero is one try', () => {
    test.for(inSpacesAndWays(waitable))('$title', async (row) => {
      const { subject, holder } = await shutElsewhere(row)
      await expect(subject.pass(row.way, { timeout: 0 })).rejects.toEqual(coded('TIMEOUT'))
      await holder.open()
      if (!row.kind.momentary) await subject.pass(row.way, { timeout: 0 })
    })
  })

  describe('too long for a timer is still a long wait', () => {
    test.for(inSpacesAndWays(waitable))('$title', async (row) => {
      const subject = create(row)
      await subject.shut()
      const waiters = [await enlist(subject, row.space), await enlist(subject, row.space)]
      const passed = [2 ** 32 + 1, Infinity].map((timeout, i) =>
        waiters[i].pass(row.way, { timeout }),
      )
      await untilWaiting(subject, 2)
      await sleep(3)
      await subject.open()
      await Promise.all(passed)
    })
  })

  describe('makes one last try, after a busy event loop', () => {
    test.for(inSpaces(lasting))('$title', async (row) => {
      const subject = create(row)
      await subject.shut()
      const passed = subject.pass('async', { timeout: 1 })
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3)
      await subject.open()
      await expect(passed).resolves.toBeUndefined()
    })
  })

  describe.runIf(canHoldClock)('makes one last try, after its process was stopped', () => {
    test.for(inSpaces(waitable, [processes]))('$title', async (row) => {
      const subject = create(row)
      await subject.shut()
      const waiter = await enlist(subject, processes)
      const clock = await holdClock([waiter])
      const passed = waiter.pass('blocking', { timeout: 5 })
      await clock.untilBlocked(1)
      waiter.stop()
      await subject.open()
      clock.advance(10)
      waiter.resume()
      await expect(passed).resolves.toBeUndefined()
    })
  })
})

describe('a signal', () => {
  describe('rejects the wait with its reason, and no other wait', () => {
    test.for(inSpaces(waitable))('$title', async (row) => {
      const { subject, holder } = await shutElsewhere(row)
      const controller = new AbortController()
      const aborted = track(subject.pass('async', { signal: controller.signal }))
      const patient = track(subject.pass('async'))
      await untilWaiting(subject)
      const reason = { any: 'value' }
      controller.abort(reason)
      await expect(aborted).rejects.toBe(reason)
      await untilWaiting(subject)
      expect(patient.settled).toBe(false)
      await holder.open()
      await patient
      expect(subject.inspect().waiters).toEqual([])
    })
  })

  describe('already aborted rejects at once, taking nothing', () => {
    test.for(inSpaces(waitable))('$title', async (row) => {
      const subject = create(row)
      await subject.shut()
      const signal = AbortSignal.abort()
      await expect(subject.pass('async', { signal })).rejects.toBe(signal.reason)
      await subject.open()
      const before = subject.inspect()
      await expect(subject.pass('async', { signal })).rejects.toBe(signal.reason)
      expect(subject.inspect()).toEqual(before)
    })
  })

  describe('keeps no listener after a wait that timed out or succeeded', () => {
    test.for(inSpaces(waitable))('$title', async (row) => {
      const { subject, holder } = await shutElsewhere(row)
      const { signal } = new AbortController()
      await expect(subject.pass('async', { signal, timeout: 1 })).rejects.toEqual(coded('TIMEOUT'))
      const passed = subject.pass('async', { signal, timeout: 60_000 })
      await untilWaiting(subject)
      await holder.open()
      await passed
      expect(getEventListeners(signal, 'abort')).toEqual([])
    })
  })
})

describe('failed waits hold nothing and delay nobody', () => {
  test.for(inSpaces(lasting))('$title', async (row) => {
    const subject = create(row)
    await subject.shut()
    const failures = ways.map(async (way) => {
      const waiter = await enlist(subject, row.space)
      await expect(waiter.pass(way, { timeout: 5 })).rejects.toEqual(coded('TIMEOUT'))
    })
    await Promise.all(failures)
    if (subject.locker) {
      subject.blocker.unlock()
      expect(subject.isFree()).toBe(true)
    } else {
      await subject.open()
      await subject.pass('blocking', { timeout: 0 })
    }
  })
})

describe('a timeout or a signal never ends the hold', () => {
  test.for(inSpaces(locks))('$title', async (row) => {
    const { subject, holder } = await shutElsewhere(row)
    await holder.open()
    const controller = new AbortController()
    const freeInside = await subject.locker.withLockAsync(
      async () => {
        controller.abort()
        await sleep(3)
        return holder.isFree()
      },
      { timeout: 1, signal: controller.signal },
    )
    expect(freeInside).toBe(false)
    expect(await holder.isFree()).toBe(true)
  })

  test.for(spaces)("nor a Once's run, $name", async (space) => {
    const once = space.make(
      (region) => region.once('once'),
      () => new Once(),
    )
    const controller = new AbortController()
    const run = async () => {
      controller.abort()
      await sleep(3)
      expect(once.done).toBe(false)
    }
    await once.doAsync(run, { timeout: 1, signal: controller.signal })
    expect(once.done).toBe(true)
  })
})

describe('blocking and async callers', () => {
  describe('wait side by side', () => {
    test.for(inSpaces(waitable))('$title', async (row) => {
      const subject = create(row)
      await subject.shut()
      const passed = []
      for (const way of ways) passed.push((await enlist(subject, row.space)).pass(way))
      await untilWaiting(subject, 2)
      expect(passed.map(({ settled }) => settled)).toEqual([false, false])
      await subject.open()
      await Promise.all(passed)
    })
  })

  describe("a blocking call overtakes its own thread's async wait", () => {
    test.for(inSpaces(waitable))('$title', async (row) => {
      const subject = create(row)
      await subject.shut()
      const waiter = await enlist(subject, row.space)
      const order = waiter.run(async ({ state: { subject }, receive, send }) => {
        const order = []
        const earlier = subject.pass('async').then(() => order.push('async'))
        await receive()
        send('blocking')
        const later = subject.pass('blocking')
        order.push('blocking')
        await Promise.all([earlier, later])
        return order
      })
      await untilWaiting(subject)
      waiter.send('go on')
      await waiter.receive()
      await until(() => subject.inspect().waiters.length === 2)
      await subject.open()
      expect(await order).toEqual(['blocking', 'async'])
    })
  })

  describe('a waiter with a busy event loop is skipped, and served later', () => {
    test.for(inSpacesAndWays(waitable))('$title', async (row) => {
      const subject = create(row)
      await subject.shut()
      const busy = await waitWhileBusy(subject, await enlist(subject, row.space), row.space)
      const passed = (await enlist(subject, row.space)).pass(row.way)
      await untilWaiting(subject, 2)
      await subject.open()
      await passed
      expect(busy.passed.settled).toBe(false)
      busy.resume()
      await busy.passed
    })
  })

  describe.skipIf(isWindows)('a stopped waiter is skipped, and served later', () => {
    test.for(inSpacesAndWays(waitable, [processes]))('$title', async (row) => {
      const subject = create(row)
      await subject.shut()
      const [first, second] = [await enlist(subject, processes), await enlist(subject, processes)]
      const firstPassed = first.pass(row.way)
      await untilWaiting(subject, 1)
      const secondPassed = second.pass(row.way)
      await untilWaiting(subject, 2)
      first.stop()
      await subject.open()
      await secondPassed
      expect(firstPassed.settled).toBe(false)
      first.resume()
      await firstPassed
    })
  })
})

// The order among threads is in ../wait/fairness.test.mjs.
describe('order', () => {
  describe("one thread's async callers are served as they called", () => {
    test.for(inSpaces(locks))('$title', async (row) => {
      const { subject, holder } = await shutElsewhere(row)
      const calls = Array.from({ length: 20 }, (_, i) => i)
      const order = []
      const served = calls.map((i) => subject.within('async', () => order.push(i)))
      await untilWaiting(subject)
      await holder.open()
      await Promise.all(served)
      expect(order).toEqual(calls)
    })
  })
})

describe("a callback runs in its own caller's AsyncLocalStorage context", () => {
  const storage = new AsyncLocalStorage()
  const callers = ['first', 'second', 'third']

  test.for(inSpaces(locks))('$title', async (row) => {
    const subject = create(row)
    await subject.shut()
    const seen = callers.map((caller) =>
      storage.run(caller, () => subject.within('async', () => storage.getStore())),
    )
    await storage.run('holder', () => subject.open())
    expect(await Promise.all(seen)).toEqual(callers)
  })

  test('Once, when a later caller takes over a failed run', async () => {
    const once = new Once({ retry: true })
    const seen = []
    const fail = async () => {
      seen.push(storage.getStore())
      throw new Error('not this time')
    }
    await Promise.allSettled(callers.map((caller) => storage.run(caller, () => once.doAsync(fail))))
    expect(seen).toEqual(callers)
  })

  test('WaitGroup.go', async () => {
    const group = new WaitGroup()
    const seen = callers.map((caller) =>
      storage.run(caller, () => group.go(() => storage.getStore())),
    )
    expect(await Promise.all(seen)).toEqual(callers)
  })
})
