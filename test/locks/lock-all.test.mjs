import { DeadlockError, KeyedMutex, Mutex, RWMutex, Semaphore } from 'shmsync'
import { NotHeldError, OwnerDiedError, lockAll, lockAllAsync } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { spaces, track, untilWaiting } from '../support/index.mjs'
import { spacesAndWays, remote } from '../support/remote.mjs'

const make = (space) =>
  space.make(
    (region) => [region.mutex('mutex'), region.rwMutex('rw'), region.keyedMutex('keys')],
    () => [new Mutex(), new RWMutex(), new KeyedMutex()],
  )

function isFree(locker) {
  const taken = locker.tryLock()
  if (taken) locker.unlock()
  return taken
}

describe.for(spacesAndWays)('$title', ({ space, suffix }) => {
  const takeAll = async (...args) => (suffix ? lockAllAsync : lockAll)(...args)

  test('one guard holds and releases locks of every kind and space', async () => {
    const [mutex, rw, keyed] = make(space)
    const lockers = [mutex, rw.rlocker(), keyed.locker('a'), keyed.locker('b'), new RWMutex()]
    const exclusive = lockers.with(1, rw)
    const guard = await takeAll(new Set(lockers))
    expect(exclusive.filter(isFree)).toEqual([])
    expect(isFree(rw.rlocker())).toBe(true)
    for (const locker of lockers) expect(() => locker.unlock()).toThrow(NotHeldError)
    guard[Symbol.dispose]()
    expect(exclusive.every(isFree)).toBe(true)

    mutex.lock()
    guard.unlock()
    expect(isFree(mutex)).toBe(false)
  })

  test('it holds none while it waits, and all afterwards', async () => {
    const [mutex, rw] = make(space)
    const peer = await remote(space, mutex)
    rw.lock()
    const taken = peer.run(
      async (tools, method, handle) => {
        await tools[method]([tools.state.it, tools.RWMutex.from(handle)])
      },
      `lockAll${suffix}`,
      rw.handle,
    )
    await untilWaiting(rw, 1)
    expect(mutex.tryLock()).toBe(true)
    rw.unlock()
    await untilWaiting(mutex, 1)
    expect(isFree(rw)).toBe(true)
    mutex.unlock()
    await taken
    expect([mutex.inspect().owner, rw.inspect().owner]).toEqual([peer.id, peer.id])
  })

  test('a timeout names the busy lock and its holder, and leaves none held', async () => {
    const [mutex, rw, keyed] = make(space)
    const peer = await remote(space, rw)
    await peer.call('rlock')
    for (const timeout of [0, 10]) {
      await expect(takeAll([mutex, keyed.locker('a'), rw], { timeout })).rejects.toMatchObject({
        name: 'TimeoutError',
        holder: peer.id,
        message: expect.stringContaining(`after ${timeout} ms waiting for RWMutex`),
      })
      expect([mutex, keyed.locker('a')].every(isFree)).toBe(true)
    }
  })

  test('an abandoned lock fails it with none held, or is recovered', async () => {
    const [mutex, rw] = make(space)
    const dead = await remote(space, rw)
    await dead.call('lock')
    await dead.kill()
    await expect(takeAll([mutex, rw])).rejects.toThrow(OwnerDiedError)
    expect(isFree(mutex)).toBe(true)

    const owners = []
    const guard = await takeAll([mutex, rw], { recover: (owner) => owners.push(owner) })
    guard.unlock()
    expect([owners, isFree(mutex), isFree(rw)]).toEqual([[dead.id], true, true])
  })

  test('a lock that is listed twice is taken once, and an empty list is no wait', async () => {
    const [mutex, , keyed] = make(space)
    const twice = [mutex, Mutex.from(mutex.handle), keyed.locker('a'), keyed.locker('a')]
    for (const lockers of [twice, []]) (await takeAll(lockers, { timeout: 0 })).unlock()
    expect(twice.every(isFree)).toBe(true)
  })

  test('what is not a list of locks throws TypeError, with none held', async () => {
    const [mutex, rw, keyed] = make(space)
    const lists = [mutex, undefined, [mutex, keyed], [mutex, new Semaphore(1)], [rw, rw.rlocker()]]
    for (const list of lists) await expect(takeAll(list)).rejects.toThrow(TypeError)
    expect([mutex, rw].every(isFree)).toBe(true)
  })

  test('transfers that list their locks in every order neither deadlock nor lose money', async () => {
    const [, , keyed] = make(space)
    const accounts = space.cells(5)
    const transfer = async (tools, method, handle, seat) => {
      const [accounts, READY] = [tools.cells(handle), 4]
      Atomics.add(accounts, READY, 1)
      while (Atomics.load(accounts, READY) < 4) tools.block(1)
      for (let round = 0; round < 400; round++) {
        const from = (seat + round) % 4
        const to = (from + 1 + (seat % 3)) % 4
        const guard = await tools[method]([from, to].map((n) => tools.state.it.locker(`${n}`)))
        const [had, has] = [accounts[from], accounts[to]]
        if (round % 17 === 0) tools.block(0.05)
        accounts[from] = had - 1
        accounts[to] = has + 1
        guard.unlock()
      }
    }
    const run = async (seat) =>
      (await remote(space, keyed)).run(transfer, `lockAll${suffix}`, accounts.handle, seat)
    await Promise.all([0, 1, 2, 3].map(run))
    expect([...accounts.subarray(0, 4)]).toEqual([0, 0, 0, 0])
  })
})

describe.for(spaces)('between $name', (space) => {
  test('a blocking call that lists a lock of its own thread throws DeadlockError', () => {
    const [mutex, rw] = make(space)
    rw.withLock(() => expect(() => lockAll([mutex, rw])).toThrow(DeadlockError))
    expect(isFree(mutex)).toBe(true)
  })

  test('an abort rejects with its reason, and leaves none held', async () => {
    const [mutex, rw] = make(space)
    const controller = new AbortController()
    rw.lock()
    const taken = track(lockAllAsync([mutex, rw], { signal: controller.signal }))
    await untilWaiting(rw, 1)
    controller.abort('enough')
    await expect(taken).rejects.toBe('enough')
    rw.unlock()
    await expect(lockAllAsync([mutex], { signal: controller.signal })).rejects.toBe('enough')
    expect([mutex, rw].every(isFree)).toBe(true)
  })

  // In a peer, since tasks that chase each other through microtasks would freeze the test.
  test.for(['Mutex', 'RWMutex', 'KeyedMutex'])(
    "one thread's tasks all finish, listing locks in opposite orders: %s",
    async (type) => {
      const pair = [make(space), make(space)].map((locks) =>
        locks.map((lock) => lock.handle).find((handle) => handle.shmsync === type),
      )
      const race = async (tools, handles) => {
        const locks = handles.map((handle) => tools[handle.shmsync].from(handle))
        const lockers = locks.map((lock) => lock.locker?.('key') ?? lock)
        let finished = 0
        for (let tasks = 2; tasks <= 6; tasks++) {
          const task = async (_, index) => {
            const guard = await tools.lockAllAsync(index % 2 ? lockers : lockers.toReversed())
            await new Promise(setImmediate)
            finished++
            guard.unlock()
          }
          await Promise.all(Array.from({ length: tasks }, task))
        }
        return finished
      }
      expect(await space.start().run(race, pair)).toBe(20)
    },
  )
})
