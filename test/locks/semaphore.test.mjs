import { setTimeout } from 'node:timers/promises'
import { DeadlockError, NotHeldError, Semaphore, TimeoutError } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { canHoldClock, holdClock } from '../support/clock.mjs'
import { spaces, until, untilWaiting } from '../support/index.mjs'
import { expectOrder, spacesAndWays, remote, remotes } from '../support/remote.mjs'
import { coded } from '../support/stage.mjs'

const make = (space, permits) =>
  space.make(
    (region) => region.semaphore('pool', permits),
    () => new Semaphore(permits),
  )

/** Outlasts the millisecond for which newcomers may overtake a waiter. */
const untilOverdue = () => setTimeout(5)

/** Resolves to the time at which the peer had `n` permits. */
const turn = (peer, suffix, n) =>
  peer.run(
    async ({ state }, suffix, n) => {
      const guard = await state.it[`acquire${suffix}`](n)
      const time = process.hrtime.bigint()
      if (guard) guard.unlock()
      else state.it.release(n)
      return time
    },
    suffix,
    n,
  )

describe.for(spacesAndWays)('$title', ({ space, suffix }) => {
  const acquire = `acquire${suffix}`

  test.runIf(canHoldClock)(
    'a request waits until all its permits are free, and smaller ones wait behind it',
    async () => {
      const semaphore = make(space, 3)
      const [large, small] = await remotes(2, space, semaphore)
      const clock = await holdClock([large, small])
      semaphore.acquire(2)
      const turns = [turn(large, suffix, 3)]
      await untilWaiting(semaphore, 1)
      clock.advance(2)
      semaphore.release()
      expect(await small.call('tryAcquire')).toBe(false)
      turns.push(turn(small, suffix, 1))
      await untilWaiting(semaphore, 2)
      expect(semaphore.inspect()).toMatchObject({
        available: 2,
        waiters: [{ permits: 3 }, { permits: 1 }],
      })
      semaphore.release()
      await expectOrder(turns)
    },
  )

  test('one release serves every waiter that then fits', async () => {
    const semaphore = make(space, 4)
    const peers = await remotes(3, space, semaphore)
    semaphore.acquire(4)
    const waits = peers.map((peer, index) => peer.call(acquire, index === 0 ? 2 : 1))
    await untilWaiting(semaphore, 3)
    semaphore.release(4)
    await Promise.all(waits)
    expect(semaphore.available).toBe(0)
  })

  test.for(['is aborted', 'is killed'])(
    'when a large request %s, the next goes',
    async (ending) => {
      const semaphore = make(space, 2)
      const [large, small] = await remotes(2, space, semaphore)
      semaphore.acquire()
      void large.run(({ state }) => {
        state.controller = new AbortController()
        return state.it.acquireAsync(2, { signal: state.controller.signal })
      })
      await untilWaiting(semaphore, 1)
      await untilOverdue()
      const acquired = small.call(acquire)
      await untilWaiting(semaphore, 2)
      if (ending === 'is killed') await large.kill()
      else await large.run(({ state }) => state.controller.abort())
      await acquired
      expect(semaphore.inspect()).toMatchObject({ available: 0, waiters: [] })
    },
  )

  test('a large request that timed out has taken nothing', async () => {
    const semaphore = make(space, 3)
    const peer = await remote(space, semaphore)
    await peer.call('acquire')
    await expect(async () => semaphore[acquire](3, { timeout: 5 })).rejects.toThrow(TimeoutError)
    expect(await peer.call('tryAcquire', 2)).toBe(true)
  })

  test('a large request is not starved by a stream of small ones', async () => {
    const semaphore = make(space, 3)
    const [large, ...crowd] = await remotes(4, space, semaphore)
    const flags = space.cells(2)
    const loop = async ({ state, cells, block }, method, handle) => {
      const flags = cells(handle)
      Atomics.add(flags, 0, 1)
      while (Atomics.load(flags, 1) === 0) await state.it[method](() => block(1))
    }
    const loops = crowd.map((peer) => peer.run(loop, `withPermit${suffix}`, flags.handle))
    await until(() => Atomics.load(flags, 0) === crowd.length)
    for (let i = 0; i < 10; i++) await turn(large, suffix, 3)
    expect(loops.filter((running) => running.settled)).toEqual([])
    Atomics.store(flags, 1, 1)
    await Promise.all(loops)
  })

  test("a dead thread's permits come back, and nobody else's", async () => {
    const semaphore = make(space, 5)
    const [dead, waiter] = await remotes(2, space, semaphore)
    semaphore.acquire()
    await dead.call('acquire', 2)
    await dead.call('acquireAsync', 2)
    const acquired = waiter.call(acquire, 3)
    await untilWaiting(semaphore, 1)
    await dead.kill()
    await acquired
    expect(semaphore.available).toBe(1)

    await waiter.kill()
    expect(semaphore.available).toBe(4)
    expect([semaphore.tryAcquire(4), semaphore.tryAcquire()]).toEqual([true, false])
  })

  test('a request for more than exist, or for no whole number, throws', async () => {
    const semaphore = make(space, 2)
    for (const n of [3, 0, -1, 1.5, NaN]) {
      await expect(async () => semaphore[acquire](n)).rejects.toThrow(RangeError)
      expect(() => semaphore.tryAcquire(n)).toThrow(RangeError)
    }
    await expect(async () => semaphore[acquire]({ timeout: 1 })).rejects.toThrow(TypeError)
    expect(semaphore.available).toBe(2)
  })
})

describe.for(spaces)('between $name', (space) => {
  test('permits are counted by weight, and may be released in other amounts', async () => {
    const semaphore = make(space, 5)
    const peer = await remote(space, semaphore)
    expect([2, 4, 3, 1].map((n) => semaphore.tryAcquire(n))).toEqual([true, false, true, false])
    semaphore.release(4)
    expect(semaphore.available).toBe(4)
    expect([await peer.call('tryAcquire', 5), await peer.call('tryAcquire', 4)]).toEqual([
      false,
      true,
    ])
    expect(semaphore.tryAcquire()).toBe(false)
  })

  test('a thread releases only what it took with the bare calls', async () => {
    const semaphore = make(space, 4)
    const peer = await remote(space, semaphore)
    semaphore.acquire()
    const guard = await semaphore.acquireAsync(2)
    expect(() => semaphore.release(2)).toThrow(/guard\.unlock/)
    expect(() => semaphore.release(5)).toThrow(NotHeldError)
    expect(() => semaphore.release(-1)).toThrow(RangeError)
    await expect(peer.call('release')).rejects.toEqual(coded('NOT_HELD'))
    expect(semaphore.available).toBe(1)
    guard.unlock()
    guard.unlock()
    expect(semaphore.available).toBe(3)
  })

  test('a blocking wait for permits that this thread holds throws DeadlockError', () => {
    const semaphore = make(space, 3)
    semaphore.acquire(2)
    expect(() => semaphore.acquire(2)).toThrow(DeadlockError)
    semaphore.withPermit(() => expect(() => semaphore.acquire()).toThrow(DeadlockError))
    expect(semaphore.available).toBe(1)
  })

  test("withPermitAsync keeps as many of one thread's tasks running as there are permits", async () => {
    const semaphore = make(space, 3)
    const crowds = []
    let running = 0
    const task = async (index) => {
      crowds.push(++running)
      await new Promise(setImmediate)
      running--
      return index
    }
    const indexes = Array.from({ length: 50 }, (_, index) => index)
    const results = indexes.map((index) => semaphore.withPermitAsync(() => task(index)))
    expect(await Promise.all(results)).toEqual(indexes)
    expect(Math.max(...crowds)).toBe(3)
  })

  test('under a hammering with timeouts and aborts, no permit is invented or lost', async () => {
    const semaphore = make(space, 4)
    const peers = await remotes(4, space, semaphore)
    const shared = space.cells(2)
    const hammer = async ({ state: { it }, cells, block }, handle, isAsync) => {
      const [READY, OUT] = [0, 1]
      const shared = cells(handle)
      Atomics.add(shared, READY, 1)
      while (Atomics.load(shared, READY) < 4) block(1)
      let most = 0
      for (let round = 0; round < 1000; round++) {
        const n = 1 + (round % 4)
        const controller = new AbortController()
        const timeout = round % 7 === 0 ? 0.05 : undefined
        let guard = { unlock: () => it.release(n) }
        try {
          if (!isAsync) it.acquire(n, { timeout })
          else {
            if (round % 3 === 0) setImmediate(() => controller.abort())
            guard = await it.acquireAsync(n, { timeout, signal: controller.signal })
          }
        } catch (error) {
          if (error.name === 'TimeoutError' || error.name === 'AbortError') continue
          throw error
        }
        most = Math.max(most, Atomics.add(shared, OUT, n) + n)
        if (round % 13 === 0) block(0.05)
        Atomics.sub(shared, OUT, n)
        guard.unlock()
      }
      return most
    }
    const runs = peers.map((peer, index) => peer.run(hammer, shared.handle, index > 1))
    expect(await Promise.all(runs)).toEqual([4, 4, 4, 4])
    expect(semaphore.tryAcquire(4)).toBe(true)
  })

  test('the number of permits must be a positive whole number', () => {
    for (const permits of [0, -1, 1.5, 2 ** 30])
      expect(() => make(space, permits)).toThrow(RangeError)
    for (const permits of [undefined, '2']) expect(() => make(space, permits)).toThrow(TypeError)
    const largest = make(space, 2 ** 30 - 1)
    largest.acquire(2 ** 30 - 1)
    expect([largest.available, largest.tryAcquire()]).toEqual([0, false])
  })
})
