import { DeadlockError, NotHeldError, OwnerDiedError, RWMutex, TimeoutError } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { canHoldClock, holdClock } from '../support/clock.mjs'
import { spaces, track, until, untilWaiting } from '../support/index.mjs'
import { expectOrder, spacesAndWays, remote, remotes } from '../support/remote.mjs'
import { coded } from '../support/stage.mjs'

const make = (space, options) =>
  space.make(
    (region) => region.rwMutex('rw', options),
    () => new RWMutex(options),
  )

/** Resolves to the time at which the peer was inside. */
const turn = (peer, method) =>
  peer.run(({ state }, method) => state.it[method](() => process.hrtime.bigint()), method)

async function abandon(space, rw) {
  const writer = await remote(space, rw)
  await writer.call('lock')
  await writer.kill()
  return writer.id
}

describe.for(spacesAndWays)('turns, $title', ({ space, suffix }) => {
  test('readers hold it together, and a writer waits for the last of them', async () => {
    const rw = make(space)
    const [first, second, writer] = await remotes(3, space, rw)
    await Promise.all([first.call('rlock'), second.call('rlock')])
    const written = turn(writer, `withLock${suffix}`)
    await untilWaiting(rw, 1)

    await first.call('runlock')
    expect(rw.inspect()).toMatchObject({
      locked: false,
      readers: [{ ...second.id, count: 1 }],
      waiters: [{ ...writer.id, mode: 'write' }],
    })
    await second.call('runlock')
    await written
  })

  test.runIf(canHoldClock)(
    'a waiting writer holds back new readers, who then go in together after it',
    async () => {
      const rw = make(space)
      const [writer, ...readers] = await remotes(3, space, rw)
      const read = async ({ state }, suffix) => {
        const guard = await state.it.rlocker()[suffix ? 'lockAsync' : 'guard']()
        state.guards.push(guard)
        return process.hrtime.bigint()
      }
      const leave = (reader) => reader.run(({ state }) => state.guards.pop().unlock())
      await holdClock([writer, ...readers])
      rw.rlock()
      const written = turn(writer, `withLock${suffix}`)
      await untilWaiting(rw, 1)
      expect(await readers[0].call('tryRLock')).toBe(false)
      const entries = readers.map((reader) => reader.run(read, suffix))
      await untilWaiting(rw, 3)

      rw.runlock()
      await expectOrder([written, entries])
      expect(rw.inspect().readers).toHaveLength(2)
      await Promise.all(readers.map(leave))
    },
  )

  test.runIf(canHoldClock)(
    'when a writer unlocks, the waiting readers go before an older writer',
    async () => {
      const rw = make(space)
      const [writer, ...readers] = await remotes(3, space, rw)
      await holdClock([writer, ...readers])
      rw.lock()
      const written = turn(writer, `withLock${suffix}`)
      await untilWaiting(rw, 1)
      const read = readers.map((reader) => turn(reader, `withRLock${suffix}`))
      await untilWaiting(rw, 3)
      rw.unlock()
      await expectOrder([read, written])
    },
  )

  test.for(['is aborted', 'is killed'])(
    'readers behind a writer go in when it %s, and nothing is abandoned',
    async (ending) => {
      const rw = make(space)
      const [writer, reader] = await remotes(2, space, rw)
      rw.rlock()
      void writer.run(({ state }) => {
        state.controller = new AbortController()
        return state.it.lockAsync({ signal: state.controller.signal })
      })
      await untilWaiting(rw, 1)
      const read = reader.call(`rlock${suffix}`)
      await untilWaiting(rw, 2)

      if (ending === 'is killed') await writer.kill()
      else await writer.run(({ state }) => state.controller.abort())
      await read
      expect(rw.inspect()).toMatchObject({ abandoned: false, readers: { length: 2 }, waiters: [] })
    },
  )

  test('a writer that timed out holds back no reader', async () => {
    const rw = make(space)
    const peer = await remote(space, rw)
    await peer.call('rlock')
    await expect(async () => rw[`lock${suffix}`]({ timeout: 5 })).rejects.toMatchObject({
      name: 'TimeoutError',
      holder: peer.id,
    })
    expect(rw.tryRLock()).toBe(true)
  })

  test.for([
    ['a writer is not starved by overlapping readers', 'withRLock', 'withLock'],
    ['a reader is not starved by a stream of writers', 'withLock', 'withRLock'],
  ])('%s', async ([, crowding, waiting]) => {
    const rw = make(space)
    const crowd = await remotes(3, space, rw)
    const flags = space.cells(2)
    const loops = crowd.map((peer) =>
      peer.run(
        async ({ state, cells, block }, method, handle) => {
          const flags = cells(handle)
          Atomics.add(flags, 0, 1)
          while (Atomics.load(flags, 1) === 0) await state.it[method](() => block(1))
        },
        crowding + suffix,
        flags.handle,
      ),
    )
    await until(() => Atomics.load(flags, 0) === crowd.length)
    for (let i = 0; i < 10; i++) {
      expect(await rw[waiting + suffix](() => i, { timeout: 30_000 })).toBe(i)
    }
    Atomics.store(flags, 1, 1)
    await Promise.all(loops)
  })
})

describe.for(spacesAndWays)('death, $title', ({ space, suffix }) => {
  test('a dead reader is released quietly', async () => {
    const rw = make(space)
    const [reader, writer] = await remotes(2, space, rw)
    for (const method of ['rlock', 'rlock', 'rlockAsync']) await reader.call(method)
    const locked = writer.call(`lock${suffix}`)
    await untilWaiting(rw, 1)
    await reader.kill()
    await locked
    expect(rw.inspect()).toMatchObject({ owner: writer.id, abandoned: false, readers: [] })
  })

  test('a dead writer abandons it for readers too, and one recovers exclusively', async () => {
    const rw = make(space)
    const dead = await abandon(space, rw)
    await expect(async () => rw[`rlock${suffix}`]()).rejects.toThrow(OwnerDiedError)
    expect(() => rw.tryRLock()).toThrow(OwnerDiedError)

    const [recoverer, other] = await remotes(2, space, rw)
    const mayFinish = space.cells(1)
    const recovered = recoverer.run(
      async ({ state, cells, send, block }, method, handle) => {
        const recover = (owner) => {
          send(owner)
          while (Atomics.load(cells(handle), 0) === 0) block(1)
        }
        await state.it[method]({ recover })
      },
      `rlock${suffix}`,
      mayFinish.handle,
    )
    expect(await recoverer.receive()).toEqual(dead)
    expect(rw.tryRLock({ recover: 'ignore' })).toBe(false)
    const read = other.call(`rlock${suffix}`)
    await untilWaiting(rw, 1)

    Atomics.store(mayFinish, 0, 1)
    await Promise.all([recovered, read])
    expect(rw.inspect()).toMatchObject({ locked: false, abandoned: false, readers: { length: 2 } })
    expect(rw.tryLock()).toBe(false)
  })
})

describe.for(spaces)('between $name', (space) => {
  test('the tries succeed exactly when the other side is absent', async () => {
    const rw = make(space)
    const peer = await remote(space, rw)
    expect(rw.tryLock()).toBe(true)
    expect([await peer.call('tryLock'), await peer.call('tryRLock')]).toEqual([false, false])
    rw.unlock()
    expect([rw.tryRLock(), rw.tryRLock()]).toEqual([true, true])
    expect([await peer.call('tryLock'), await peer.call('tryRLock')]).toEqual([false, true])
    await peer.call('runlock')
    rw.runlock()
    expect(await peer.call('tryLock')).toBe(false)
    rw.runlock()
    expect(await peer.call('tryLock')).toBe(true)
  })

  test.runIf(canHoldClock)(
    'with a writer waiting, a reader may rlock again, but rlockAsync queues',
    async () => {
      const rw = make(space)
      const writer = await remote(space, rw)
      const clock = await holdClock([writer])
      rw.rlock()
      const written = turn(writer, 'withLock')
      await untilWaiting(rw, 1)
      rw.rlock({ timeout: 0 })
      await clock.runUntil(expect(rw.rlockAsync({ timeout: 1 })).rejects.toThrow(TimeoutError))
      const read = rw.withRLockAsync(() => process.hrtime.bigint())
      rw.runlock()
      rw.runlock()
      await expectOrder([written, read])
    },
  )

  test("one thread's overlapping requests do not starve a writer", async () => {
    const rw = make(space)
    const reader = await remote(space, rw)
    const loops = reader.run(({ state, send }) => {
      const pause = () => new Promise((resolve) => setTimeout(resolve, 1 + Math.random() * 2))
      const loop = async () => {
        while (!state.stop) await state.it.withRLockAsync(pause)
      }
      state.stop = false
      send('reading')
      return Promise.all(Array.from({ length: 8 }, loop))
    })
    await reader.receive()
    for (let i = 0; i < 10; i++) {
      await until(() => rw.inspect().readers.length > 0)
      expect(rw.withLock(() => rw.inspect().readers, { timeout: 30_000 })).toEqual([])
    }
    await reader.run(({ state }) => (state.stop = true))
    await loops
  })

  test('a blocking wait for the side that this thread is not on throws DeadlockError', () => {
    const rw = make(space)
    rw.withRLock(() => {
      expect(() => rw.lock()).toThrow(DeadlockError)
      expect(rw.tryLock()).toBe(false)
    })
    rw.withLock(() => {
      expect(() => rw.rlock()).toThrow(DeadlockError)
      expect(() => rw.lock()).toThrow(DeadlockError)
      expect(rw.tryRLock()).toBe(false)
    })
    expect(rw.inspect()).toMatchObject({ locked: false, readers: [], waiters: [] })
  })

  test('an async wait for the other side queues behind this thread', async () => {
    const rw = make(space)
    const reading = await rw.rlockAsync()
    const writing = track(rw.lockAsync())
    await untilWaiting(rw, 1)
    expect(writing.settled).toBe(false)
    reading.unlock()
    const guard = await writing
    const read = rw.withRLockAsync(() => rw.inspect().locked)
    guard.unlock()
    expect(await read).toBe(false)
  })

  test('releasing the wrong side throws, and changes nothing', async () => {
    const rw = make(space)
    const peer = await remote(space, rw)
    rw.lock()
    expect(() => rw.runlock()).toThrow(NotHeldError)
    rw.unlock()
    rw.rlock()
    expect(() => rw.unlock()).toThrow(NotHeldError)
    await expect(peer.call('runlock')).rejects.toEqual(coded('NOT_HELD'))
    expect(await peer.call('tryLock')).toBe(false)
    rw.runlock()
    expect(() => rw.runlock()).toThrow(NotHeldError)
    expect(await peer.call('tryLock')).toBe(true)
  })

  test('rlocker() is the read side', async () => {
    const rw = make(space)
    const peer = await remote(space, rw)
    await peer.call('rlock')
    rw.rlocker().lock()
    await peer.call('runlock')
    expect(await peer.call('tryLock')).toBe(false)
    rw.runlock()
    await peer.call('lock')
    expect(rw.rlocker().tryLock()).toBe(false)
  })

  test("rlocker() recovers with its lock's option", async () => {
    const owners = []
    const rw = make(space, { recover: (owner) => owners.push(owner) })
    const dead = await abandon(space, rw)
    rw.rlocker().withLock(() => expect(owners).toEqual([dead]))
  })

  test('a thread read-holds 1,000 locks at once', async () => {
    const many = (one) => Array.from({ length: 1000 }, (_, index) => one(index))
    const locks = space.make(
      (region) => many((index) => region.rwMutex(`rw-${index}`)),
      () => many(() => new RWMutex()),
    )
    const peer = space.start()
    const writable = () =>
      peer.run(
        ({ RWMutex }, handles) => handles.filter((h) => RWMutex.from(h).tryLock()).length,
        locks.map((rw) => rw.handle),
      )
    for (const rw of locks) rw.rlock()
    expect(await writable()).toBe(0)
    for (const rw of locks) rw.runlock()
    expect(await writable()).toBe(locks.length)
  })

  test('under a hammering, a writer is always alone', async () => {
    const rounds = 3000
    const rw = make(space)
    const peers = await remotes(4, space, rw)
    const shared = space.cells(4)
    const hammer = async ({ state, cells, block }, handle, rounds, suffix) => {
      const [READY, READERS, WRITERS, WRITES] = [0, 1, 2, 3]
      const shared = cells(handle)
      let clashes = 0
      const visit = (mine, round) => {
        const others = Atomics.add(shared, mine, 1)
        if (mine === WRITERS) shared[WRITES]++
        if (round % 97 === 0) block(0.05)
        clashes += mine === WRITERS ? others + shared[READERS] : shared[WRITERS]
        Atomics.sub(shared, mine, 1)
      }
      Atomics.add(shared, READY, 1)
      while (Atomics.load(shared, READY) < 4) block(1)
      for (let round = 0; round < rounds; round++) {
        if (round % 10 === 0) await state.it[`withLock${suffix}`](() => visit(WRITERS, round))
        else await state.it[`withRLock${suffix}`](() => visit(READERS, round))
      }
      return clashes
    }
    const runs = peers.map((peer, i) =>
      peer.run(hammer, shared.handle, rounds, i % 2 ? 'Async' : ''),
    )
    expect(await Promise.all(runs)).toEqual([0, 0, 0, 0])
    expect(shared[3]).toBe((4 * rounds) / 10)
  })
})

test('one read lock past the limit throws RangeError, and fits once another is released', async () => {
  const outcome = await spaces[0].start().run(({ RWMutex }) => {
    const held = []
    try {
      for (let rw; held.length < 100_000; held.push(rw)) (rw = new RWMutex()).rlock()
    } catch (error) {
      held[0].runlock()
      return { held: held.length, error: error.name, fits: new RWMutex().tryRLock() }
    }
  })
  expect(outcome).toEqual({ held: 65_536, error: 'RangeError', fits: true })
})
