import { statSync } from 'node:fs'
import * as fc from 'fast-check'
import { DeadlockError, KeyedMutex, NotHeldError, OwnerDiedError } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { spaces, processes, tempRegion, untilWaiting } from '../support/index.mjs'
import { spacesAndWays, remote, remotes } from '../support/remote.mjs'

const MIB = 2 ** 20

const make = (space, options) =>
  space.make(
    (region) => region.keyedMutex('keys', options),
    () => new KeyedMutex(options),
  )

const keysOf = (keyed) => keyed.inspect().keys.map(({ key }) => key)

describe.for(spacesAndWays)('$title', ({ space, suffix }) => {
  test('a key that is held and awaited blocks no other, and leaves no trace', async () => {
    const keyed = make(space)
    const [waiter, other] = await remotes(2, space, keyed)
    const visit = ({ state }, method, key) => state.it[method](key, () => key)
    keyed.lock('a')
    const waited = waiter.run(visit, `withLock${suffix}`, 'a')
    await untilWaiting(keyed, 1)
    expect(await other.run(visit, `withLock${suffix}`, 'b')).toBe('b')
    expect(keyed.inspect()).toMatchObject({
      keys: [{ key: 'a', locked: true }],
      waiters: [{ ...waiter.id, key: 'a' }],
    })
    keyed.unlock('a')
    expect(await waited).toBe('a')
    expect(keyed.inspect()).toMatchObject({ keys: [], waiters: [] })
  })

  test('a death abandons only the keys held, and each is recovered by name', async () => {
    const keyed = make(space)
    const dead = await remote(space, keyed)
    for (const key of ['a', 'b', 'released']) await dead.call('lock', key)
    await dead.call('unlock', 'released')
    await dead.kill()

    const visit = async (key, options) => keyed[`withLock${suffix}`](key, () => {}, options)
    const owners = []
    await visit('released')
    await visit('a', { recover: (owner) => owners.push(owner) })
    expect(owners).toEqual([{ ...dead.id, key: 'a' }])
    await expect(visit('b')).rejects.toThrow(OwnerDiedError)
    expect(keyed.inspect().keys).toMatchObject([{ key: 'b', abandoned: true, deadOwner: dead.id }])
    await visit('b', { recover: 'ignore' })
    expect(keysOf(keyed)).toEqual([])
  })

  test('a key that is too long, or no string, throws and takes nothing', async () => {
    const keyed = make(space)
    const lock = async (key) => keyed[`lock${suffix}`](key)
    await expect(lock('k'.repeat(1025))).rejects.toThrow(/at most 1024 UTF-16 code units, not 1025/)
    for (const key of [7, undefined, null, ['k']])
      await expect(lock(key)).rejects.toThrow(TypeError)
    expect(keysOf(keyed)).toEqual([])
  })
})

describe.for(spaces)('between $name', (space) => {
  test('keys are compared whole, however alike', async () => {
    const keyed = make(space)
    const peer = await remote(space, keyed)
    const long = 'k'.repeat(1023)
    const keys = ['', '\0', '\0\0', 'a', 'a\0', 'A', 'a ', '\u00e9', 'e\u0301', '\ud800', '\ud801']
    keys.push('\ufffd', '__proto__', '1', '01', long, `${long}a`, `${long}b`, `a${long}`)
    const free = () =>
      peer.run(({ state }, all) => all.filter((key) => state.it.tryLock(key)), keys)
    expect(keys.filter((key) => keyed.tryLock(key))).toEqual(keys)
    expect(keysOf(keyed).sort()).toEqual(keys.toSorted())
    expect(await free()).toEqual([])
    const released = keys.filter((_, index) => index % 2 === 0)
    for (const key of released) keyed.unlock(key)
    expect(await free()).toEqual(released)
  })

  test('two strings share a lock exactly when they are equal', async () => {
    const keyed = make(space)
    const unit = fc.constantFrom('\0', 'a', '\u0100', '\ud800', '\udc00')
    const keys = fc.array(fc.string({ unit, maxLength: 9 }), { maxLength: 40, size: 'max' })
    const onlyEqual = fc.property(keys, (list) => {
      const taken = list.filter((key) => keyed.tryLock(key))
      for (const key of taken) keyed.unlock(key)
      expect(taken).toEqual([...new Set(list)])
    })
    await fc.assert(onlyEqual, { seed: 1, numRuns: 200 })
  })

  test("locker(key) is that key's lock, and no other KeyedMutex's", () => {
    const [keyed, other] = space.make(
      (region) => [region.keyedMutex('one'), region.keyedMutex('two')],
      () => [new KeyedMutex(), new KeyedMutex()],
    )
    keyed.locker('a').lock()
    expect(() => keyed.lock('a')).toThrow(DeadlockError)
    expect(() => keyed.unlock('b')).toThrow(NotHeldError)
    expect(() => other.unlock('a')).toThrow(NotHeldError)
    expect(other.withLock('a', () => keysOf(other))).toEqual(['a'])
    keyed.unlock('a')
    expect(keyed.locker('a').tryLock()).toBe(true)
  })

  test("one thread's async callers queue by key", async () => {
    const keyed = make(space)
    const order = []
    const guard = keyed.guard('a')
    const visit = (name) => keyed.withLockAsync(name[0], () => order.push(name))
    const held = ['a1', 'a2'].map(visit)
    await Promise.all(['b1', 'b2'].map(visit))
    guard.unlock()
    await Promise.all(held)
    expect(order).toEqual(['b1', 'b2', 'a1', 'a2'])
  })

  test('each of 50,000 keys held at once excludes another thread', async () => {
    const keyed = make(space)
    const peer = await remote(space, keyed)
    for (let n = 0; n < 100_000; n += 2) keyed.lock(`key ${n}`)
    const wrong = await peer.run(({ state }) => {
      const all = Array.from({ length: 100_000 }, (_, n) => n)
      return all.filter((n) => state.it.tryLock(`key ${n}`) !== (n % 2 === 1))
    })
    expect(wrong).toEqual([])
    for (let n = 0; n < 100_000; n += 2) keyed.unlock(`key ${n}`)
  })

  test('under a hammering, one key never has two locks', async () => {
    const keyed = make(space)
    const peers = await remotes(4, space, keyed)
    const counts = space.cells(4)
    const hammer = async ({ state, cells, block }, handle, method) => {
      const counts = cells(handle)
      Atomics.add(counts, 3, 1)
      while (Atomics.load(counts, 3) < 4) block(1)
      for (let round = 0; round < 3000; round++) {
        await state.it[method](`key ${round % 3}`, () => {
          const before = counts[round % 3]
          if (round % 97 === 0) block(0.05)
          counts[round % 3] = before + 1
        })
      }
    }
    const methods = ['withLock', 'withLock', 'withLockAsync', 'withLockAsync']
    await Promise.all(peers.map((peer, i) => peer.run(hammer, counts.handle, methods[i])))
    expect([...counts.subarray(0, 3)]).toEqual([4000, 4000, 4000])
    expect(keysOf(keyed)).toEqual([])
  })
})

describe('memory', () => {
  test.for([
    ['short', (n) => `user:${n}`],
    ['of many lengths', (n) => `user:${n}`.padEnd(n % 100)],
  ])('a million transient keys, %s, keep the region under 4 MiB', ([, keyOf]) => {
    const region = tempRegion()
    const keyed = region.keyedMutex('keys')
    const AT_ONCE = 100
    for (let n = 0; n < 1_000_000 + AT_ONCE; n++) {
      if (n < 1_000_000) keyed.lock(keyOf(n))
      if (n >= AT_ONCE) keyed.unlock(keyOf(n - AT_ONCE))
    }
    expect(keysOf(keyed)).toEqual([])
    expect(statSync(region.path).size).toBeLessThan(4 * MIB)
  })

  test('transient keys that were awaited keep it under 4 MiB too', async () => {
    const region = tempRegion()
    const keyed = region.keyedMutex('keys')
    const pending = []
    for (let n = 0; n < 70_000; n++) {
      const guard = keyed.guard(`user:${n}`)
      const next = keyed.lockAsync(`user:${n}`)
      guard.unlock()
      pending.push(next.then((taken) => taken.unlock()))
      if (n % 1000 === 0) await Promise.all(pending.splice(0))
    }
    await Promise.all(pending)
    await untilWaiting(keyed, 0)
    expect(statSync(region.path).size).toBeLessThan(4 * MIB)
  })

  test("with recover: 'ignore', a dead thread's keys are reclaimed unasked", async () => {
    const region = tempRegion()
    const keyed = region.keyedMutex('keys', { recover: 'ignore' })
    const take = ({ KeyedMutex }, handle, round) => {
      const keyed = KeyedMutex.from(handle, { recover: 'ignore' })
      for (let n = 0; n < 10_000; n++) keyed.lock(`${round} ${n}`)
    }
    // Kept for good, these keys would take over 7 MiB.
    for (let round = 0; round < 12; round++) {
      const peer = processes.start()
      await peer.run(take, keyed.handle, round)
      await peer.kill()
    }
    expect(keysOf(keyed).length).toBeLessThanOrEqual(10_000)
    expect(statSync(region.path).size).toBeLessThan(4 * MIB)
  })
})
