import { setTimeout as sleep } from 'node:timers/promises'
import { DeadlockError, KeyedMutex, Mutex, RWMutex, Semaphore } from 'shmsync'
import { NotHeldError, OwnerDiedError, TimeoutError, lockAll, lockAllAsync } from 'shmsync'
import { describe, expect, onTestFinished, test } from 'vitest'
import { spaces, track, until, untilWaiting } from '../support/index.mjs'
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

  // Each word is a task, and its digits are the locks that it nests. The tasks stop only once the
  // peer is through, so a call that starves makes the test time out.
  test.for([
    ['each lock is kept busy', '0 0 1 1', 1],
    ['holds are long', '0 0 1 1', 30],
    ['others nest the locks one way', '01 01 1 1', 1],
    ['others nest the locks the other way', '10 10 0 0', 1],
  ])('it gets through while %s', async ([, nestings, holdMs]) => {
    const locks = make(space).slice(0, 2)
    const peer = await remote(space, locks[0])
    const hold = ([outer, ...inner]) =>
      locks[outer].withLockAsync(() => (inner.length > 0 ? hold(inner) : sleep(holdMs)))
    let isThrough = false
    const tasks = nestings.split(' ').map(async (nesting) => {
      while (!isThrough) await hold(nesting)
    })
    onTestFinished(() => void (isThrough = true))
    const owners = await peer.run(
      async (tools, method, handle) => {
        const both = [tools.state.it, tools.RWMutex.from(handle)]
        const guard = await tools[method](both)
        const owners = both.map((lock) => lock.inspect().owner)
        guard.unlock()
        return owners
      },
      `lockAll${suffix}`,
      locks[1].handle,
    )
    isThrough = true
    await Promise.all(tasks)
    expect(owners).toEqual([peer.id, peer.id])
  })

  test.for([0, 1])('a queued call lets go for code that nests from lock %i', async (outer) => {
    const locks = make(space).slice(0, 2)
    const peer = await remote(space, locks[0])
    let [held, free] = [locks[outer], locks[1 - outer]]
    held.lock()
    const taken = peer.run(
      async (tools, method, handle) => {
        await tools[method]([tools.state.it, tools.RWMutex.from(handle)])
      },
      `lockAll${suffix}`,
      locks[1].handle,
    )
    // The two are never free together, and are nested each way in turn.
    for (let swaps = 0; swaps < 4; swaps++) {
      await untilWaiting(held, 1)
      free.lock()
      held.unlock()
      ;[held, free] = [free, held]
    }
    held.unlock()
    await taken
    expect(locks.map((lock) => lock.inspect().owner)).toEqual([peer.id, peer.id])
  })

  test('one slow wait does not make it keep code that nests waiting longer still', async () => {
    const keyed = make(space)[2]
    const peer = await remote(space, keyed)
    keyed.lock('a')
    const taken = peer.run(async (tools, method) => {
      await tools[method](['a', 'b'].map((key) => tools.state.it.locker(key)))
    }, `lockAll${suffix}`)
    const isAwaited = (key) => until(() => keyed.inspect().waiters.some((it) => it.key === key))
    const swap = async (held, free) => {
      await isAwaited(held)
      keyed.lock(free)
      keyed.unlock(held)
    }
    await isAwaited('a')
    await sleep(500)
    await swap('a', 'b')
    await swap('b', 'a')
    await swap('a', 'b')
    // It now queues for b with a in hand. A patience that went by the slow wait would be 2 s.
    await isAwaited('b')
    keyed.lock('a', { timeout: 1800 })
    keyed.unlock('a')
    keyed.unlock('b')
    await taken
    expect(keyed.inspect().keys.map(({ owner }) => owner)).toEqual([peer.id, peer.id])
  })

  test('a TimeoutError from recover reaches the caller, with none held', async () => {
    const locks = make(space).slice(0, 2)
    const error = new TimeoutError('from recover')
    const recover = () => {
      throw error
    }
    for (const lock of locks) {
      const dead = await remote(space, lock)
      await dead.call('lock')
      await dead.kill()
      await expect(takeAll(locks, { recover })).rejects.toBe(error)
      ;(await takeAll(locks, { recover: 'ignore', timeout: 0 })).unlock()
    }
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

  test('it gets through while tasks of its own thread keep each lock busy', async () => {
    const [mutex, , keyed] = make(space)
    const locks = [mutex, keyed.locker('a'), keyed.locker('b')]
    let holds = 0
    let guard
    const tasks = [...locks, ...locks].map(async (lock) => {
      while (!guard && holds++ < 1000) await lock.withLockAsync(() => sleep(1))
    })
    guard = await lockAllAsync(locks)
    expect(holds).toBeLessThan(1000)
    guard.unlock()
    await Promise.all(tasks)
  })

  // lockAll's own order is that of the keys. The tasks stop only once it is through.
  test.for([
    ['as it lists them', 'edcba', 'edcba'],
    ['backwards', 'abc', 'cba'],
    ['in an order that it must find', 'abcd', 'cadb'],
  ])('it gets through while tasks nest many locks %s', async ([, listed, nested]) => {
    const [, , keyed] = make(space)
    let isThrough = false
    onTestFinished(() => void (isThrough = true))
    const tasks = Array.from({ length: 2 * (nested.length - 1) }, async (_, task) => {
      const [outer, inner] = nested.slice(task >> 1)
      while (!isThrough) {
        await keyed.withLockAsync(outer, async () => {
          await sleep(1)
          await keyed.withLockAsync(inner, () => sleep(1))
        })
      }
    })
    const locks = Array.from(listed, (key) => keyed.locker(key))
    const guard = await lockAllAsync(locks)
    isThrough = true
    expect(locks.some(isFree)).toBe(false)
    guard.unlock()
    await Promise.all(tasks)
  })

  test('calls that list their locks in opposite orders keep their order of arrival', async () => {
    const locks = make(space).slice(0, 2)
    const first = lockAll(locks)
    const served = []
    const calls = [0, 1, 2, 3].map(async (call) => {
      const guard = await lockAllAsync(call % 2 ? locks : locks.toReversed())
      served.push(call)
      guard.unlock()
    })
    first.unlock()
    await Promise.all(calls)
    expect(served).toEqual([0, 1, 2, 3])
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
