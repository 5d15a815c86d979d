import { Cond, KeyedMutex, Mutex, NotHeldError, RWMutex, TimeoutError } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { canHoldClock, holdClock } from '../support/clock.mjs'
import { spaces, isWindows, processes, track, until, untilWaiting } from '../support/index.mjs'
import { spacesAndWays, remote } from '../support/remote.mjs'
import { coded } from '../support/stage.mjs'

const sides = [
  { side: 'a Mutex', Lock: Mutex, method: 'mutex', reads: false },
  { side: 'an RWMutex', Lock: RWMutex, method: 'rwMutex', reads: false },
  { side: 'an rlocker()', Lock: RWMutex, method: 'rwMutex', reads: true },
]

/** A Cond with its lock, and a way to start peers that have both. */
function make(space, { Lock, method, reads } = sides[0]) {
  const both = (lock, makeCond) => ({ lock, cond: makeCond(reads ? lock.rlocker() : lock) })
  const { lock, cond } = space.make(
    (region) => both(region[method]('lock'), (locker) => region.cond('cond', locker)),
    () => both(new Lock(), (locker) => new Cond(locker)),
  )

  async function join() {
    const peer = await remote(space, lock)
    const open = ({ state, Cond }, handle, reads) => {
      state.cond = Cond.from(handle, reads ? state.it.rlocker() : state.it)
    }
    await peer.run(open, cond.handle, reads)
    /** One wait, which resolves to the state of the lock as it ended. */
    const wait = ({ state: { it, cond } }, suffix, options) =>
      suffix
        ? cond.locker.withLockAsync(() => cond.waitAsync(options).then(() => it.inspect()))
        : cond.locker.withLock(() => (cond.wait(options), it.inspect()))
    return Object.assign(peer, { wait: (suffix, options) => peer.run(wait, suffix, options) })
  }

  /** Peers that wait, in this order, and have let go of the lock. */
  async function queue(count, suffix, options) {
    const peers = await Promise.all(Array.from({ length: count }, join))
    for (const [index, peer] of peers.entries()) {
      peer.woke = peer.wait(suffix, options)
      await untilWaiting(cond, index + 1)
    }
    lock.withLock(() => {})
    return peers
  }

  const waitHere = (options) => track(cond.locker.withLockAsync(() => cond.waitAsync(options)))
  return { lock, cond, join, queue, waitHere }
}

const holders = ({ owner, readers = [] }) => (owner ? [owner] : readers)

describe.for(spacesAndWays)('$title', ({ space, suffix }) => {
  test.for(sides)('a wait lets go of $side, and ends holding it', async (side) => {
    const { lock, cond, queue } = make(space, side)
    const [waiter] = await queue(1, suffix)
    lock.lock()
    cond.signal()
    await untilWaiting(lock, 1)
    expect(waiter.woke.settled).toBe(false)
    lock.unlock()
    expect(holders(await waiter.woke)).toMatchObject([waiter.id])
    expect(lock.tryLock()).toBe(true)
  })

  test.for(sides)("a timeout ends with $side held, and the caller's guard good", async (side) => {
    const { lock, cond } = make(space, side)
    for (const timeout of [0, 2]) {
      const guard = cond.locker.guard()
      await expect(async () => cond[`wait${suffix}`]({ timeout })).rejects.toThrow(TimeoutError)
      expect(holders(lock.inspect())).toHaveLength(1)
      expect(() => cond.locker.unlock()).toThrow(NotHeldError)
      guard.unlock()
      expect(holders(lock.inspect())).toEqual([])
    }
  })

  test('signal wakes only the longest waiter, and broadcast the rest', async () => {
    const { cond, queue } = make(space)
    const [first, ...rest] = await queue(3, suffix)
    cond.signal()
    await first.woke
    expect(cond.inspect().waiters).toMatchObject(rest.map((peer) => peer.id))

    const again = first.wait(suffix)
    await untilWaiting(cond, 3)
    cond.signal()
    await rest[0].woke
    expect(cond.inspect().waiters).toMatchObject([rest[1].id, first.id])
    cond.broadcast()
    await Promise.all([rest[1].woke, again])
  })

  test('a signal is neither kept for a later waiter nor stolen by one', async () => {
    const { lock, cond, queue } = make(space)
    cond.signal()
    cond.broadcast()
    const [waiter] = await queue(1, suffix)
    lock.lock()
    cond.signal()
    await expect(async () => cond[`wait${suffix}`]({ timeout: 20 })).rejects.toThrow(TimeoutError)
    lock.unlock()
    await waiter.woke
  })

  test('a signal is not spent on a waiter that has died', async () => {
    const { cond, queue } = make(space)
    const [dead, second, third] = await queue(3, suffix)
    await dead.kill()
    cond.signal()
    await second.woke
    expect(cond.inspect().waiters).toMatchObject([third.id])
  })

  test.runIf(canHoldClock)(
    'a signal is not spent on a waiter that has timed out but lacks the lock',
    async () => {
      const { lock, cond, join } = make(space)
      const early = await join()
      const clock = await holdClock([early])
      const waited = early.wait(suffix, { timeout: 5 })
      // It shows as a waiter just before it reads the clock for its deadline, so wait for more than that.
      await (suffix ? early.run(() => {}) : clock.untilBlocked(1))
      expect(cond.inspect().waiters).toMatchObject([early.id])
      // The early waiter's time runs out while this thread has the lock.
      lock.lock()
      clock.advance(6)
      await untilWaiting(lock, 1)
      const later = cond.waitAsync()
      cond.signal()
      await later
      lock.unlock()
      await expect(waited).rejects.toEqual(coded('TIMEOUT'))
    },
  )

  test('the death of a signalled waiter wakes all', async () => {
    const { lock, cond, queue } = make(space)
    const [signalled, ...rest] = await queue(3, suffix)
    lock.lock()
    cond.signal()
    await untilWaiting(lock, 1)
    await signalled.kill()
    lock.unlock()
    for (const peer of rest) expect(await peer.woke).toMatchObject({ owner: peer.id })
  })

  test("the death of the lock's holder wakes all, and they recover it", async () => {
    const { lock, queue, join } = make(space)
    const [waiters, holder] = await Promise.all([queue(2, suffix, { recover: 'ignore' }), join()])
    await holder.call('lock')
    await holder.kill()
    for (const peer of waiters) expect(await peer.woke).toMatchObject({ owner: peer.id })
    expect(lock.tryLock()).toBe(true)
  })

  test.for(sides)('if $side cannot be retaken, its release does nothing', async (side) => {
    const { lock, cond, join } = make(space, side)
    for (const form of ['guard', 'lock']) {
      const holder = await join()
      const guard = cond.locker[form]({ recover: 'ignore' })
      const die = ({ state }) => (state.it.lock(), process.exit())
      void holder.run(die)
      await expect(async () => cond[`wait${suffix}`]()).rejects.toEqual(coded('OWNER_DIED'))
      expect(holders(lock.inspect())).toEqual([])
      ;(guard ?? cond.locker).unlock()
      expect(() => cond.locker.unlock()).toThrow(NotHeldError)
      expect(lock.inspect().abandoned).toBe(true)
    }
  })

  test('three threads pass a turn round a ring 200 times', async () => {
    const { join } = make(space)
    const count = space.cells(1)
    const play = async ({ state: { it, cond }, cells }, seat, handle, suffix) => {
      const count = cells(handle)
      const guard = await it[suffix ? 'lockAsync' : 'guard']()
      for (let lap = 0; lap < 200; lap++) {
        while (count[0] % 3 !== seat) await cond[`wait${suffix}`]()
        count[0]++
        cond.broadcast()
      }
      guard.unlock()
    }
    const seats = [0, 1, 2].map(async (seat) =>
      (await join()).run(play, seat, count.handle, suffix),
    )
    await Promise.all(seats)
    expect(count[0]).toBe(600)
  })

  test('500 signals give exactly 500 wake-ups', async () => {
    const { lock, cond, join } = make(space)
    const [WAITING, TOKENS, STOP] = [0, 1, 2]
    const shared = space.cells(3)
    const consume = async ({ state: { it, cond }, cells }, handle, suffix) => {
      const [WAITING, TOKENS, STOP] = [0, 1, 2]
      const shared = cells(handle)
      const guard = await it[suffix ? 'lockAsync' : 'guard']()
      let spurious = 0
      while (!shared[STOP]) {
        shared[WAITING]++
        await cond[`wait${suffix}`]()
        if (shared[TOKENS] > 0) shared[TOKENS]--
        else if (!shared[STOP]) spurious++
      }
      guard.unlock()
      return spurious
    }
    const consumers = [0, 1, 2].map(async () => (await join()).run(consume, shared.handle, suffix))
    const signalOne = () => {
      if (shared[WAITING] === 0) return false
      shared[WAITING]--
      shared[TOKENS]++
      cond.signal()
      return true
    }
    for (let sent = 0; sent < 500; sent++) await until(() => lock.withLock(signalOne))
    await until(() => lock.withLock(() => shared[TOKENS] === 0))
    lock.withLock(() => (shared[STOP] = 1))
    cond.broadcast()
    expect(await Promise.all(consumers)).toEqual([0, 0, 0])
  })
})

describe.for(spaces)('between $name', (space) => {
  test.for(sides)('waiting without $side throws NotHeldError', async (side) => {
    const { cond, join } = make(space, side)
    await (await join()).run(({ state }) => state.cond.locker.lock())
    expect(() => cond.wait()).toThrow(NotHeldError)
    await expect(cond.waitAsync()).rejects.toThrow(NotHeldError)
    expect(cond.inspect().waiters).toEqual([])
  })

  test("one thread's async waiters keep their places among another's", async () => {
    const { cond, join, waitHere } = make(space)
    const peer = await join()
    const waits = []
    for (const wait of [waitHere, waitHere, () => peer.wait(''), waitHere]) {
      waits.push(wait())
      await until(() => cond.inspect().waiters.length === waits.length)
    }
    while (waits.length > 0) {
      cond.signal()
      await waits.shift()
      expect(cond.inspect().waiters).toHaveLength(waits.length)
    }
  })

  test('an aborted wait ends only once it has the lock, and takes no signal', async () => {
    const { lock, cond, join, waitHere } = make(space)
    const peer = await join()
    const controller = new AbortController()
    const aborted = waitHere({ signal: controller.signal })
    const woke = peer.wait('')
    await untilWaiting(cond, 2)
    lock.lock()
    controller.abort('enough')
    await untilWaiting(lock, 1)
    cond.signal()
    expect(aborted.settled).toBe(false)
    lock.unlock()
    await expect(aborted).rejects.toBe('enough')
    await woke
  })

  test('a signal that comes just before an abort is delivered', async () => {
    const { cond, waitHere } = make(space)
    const controller = new AbortController()
    const waited = waitHere({ signal: controller.signal })
    cond.signal()
    controller.abort()
    await expect(waited).resolves.toBeUndefined()
  })

  test('a broadcast wakes 5,000 async waiters of one thread', async () => {
    const { cond, waitHere } = make(space)
    const waits = Array.from({ length: 5000 }, () => waitHere())
    await until(() => cond.inspect().waiters.length === waits.length)
    cond.broadcast()
    await Promise.all(waits)
  })

  test('waiters on an rlocker() wake as readers, together', async () => {
    const { lock, cond } = make(space, sides[2])
    const waits = [0, 1, 2].map(async () => {
      const guard = await lock.rlockAsync()
      await cond.waitAsync()
      return guard
    })
    await until(() => cond.inspect().waiters.length === 3)
    lock.withLock(() => cond.broadcast())
    const guards = await Promise.all(waits)
    expect(lock.inspect().readers).toMatchObject([{ count: 3 }])
    for (const guard of guards) guard.unlock()
    expect(lock.tryLock()).toBe(true)
  })
})

test.skipIf(isWindows)('a signal to a stopped waiter does not block, and is kept', async () => {
  const { cond, queue } = make(processes)
  const [stopped, next] = await queue(2, '')
  stopped.stop()
  cond.signal()
  cond.signal()
  await next.woke
  stopped.resume()
  expect(await stopped.woke).toMatchObject({ owner: stopped.id })
})

test('a Cond refuses what it cannot release and retake', () => {
  for (const locker of [undefined, {}, new Mutex().handle, new KeyedMutex().locker('key')]) {
    expect(() => new Cond(locker)).toThrow(/needs a Mutex/)
  }
})
