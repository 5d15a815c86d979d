import { DeadlockError, OwnerDiedError, TimeoutError, WaitGroup } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { spaces, track, untilWaiting } from '../support/index.mjs'
import { spacesAndWays, remote, remotes } from '../support/remote.mjs'
import { coded } from '../support/stage.mjs'

const make = (space) =>
  space.make(
    (region) => region.waitGroup('group'),
    () => new WaitGroup(),
  )

/** A peer with a `go()` pending, until it is sent a note. */
async function member(space, group) {
  const peer = await remote(space, group)
  await peer.run(({ state, receive }) => void state.it.go(receive))
  return peer
}

describe.for(spacesAndWays)('$title', ({ space, suffix }) => {
  const wait = `wait${suffix}`

  test('every waiter returns at zero and not before, whoever adds and finishes', async () => {
    const group = make(space)
    const [worker, ...waiters] = await remotes(3, space, group)
    await group[wait]({ timeout: 0 })
    for (let round = 0; round < 2; round++) {
      group.add(2)
      await worker.call('add')
      const waits = waiters.map((waiter) => waiter.call(wait))
      await untilWaiting(group, 2)
      await worker.call('add', -2)
      expect(group.inspect()).toMatchObject({ count: 1, waiters: { length: 2 } })
      group.done()
      await Promise.all(waits)
      expect(group.count).toBe(0)
    }
  })

  test.for(['add', 'go'])(
    'a new round, begun with %s, holds back no earlier waiter',
    async (how) => {
      const group = make(space)
      const waiter = await remote(space, group)
      group.add()
      const waited = waiter.call(wait)
      await untilWaiting(group, 1)
      group.done()
      if (how === 'add') group.add()
      else void group.go(() => new Promise(() => {}))
      await waited
      await expect(waiter.call(wait, { timeout: 1 })).rejects.toEqual(coded('TIMEOUT'))
    },
  )

  test("a wait covers another thread's go()", async () => {
    const group = make(space)
    const [worker, waiter] = await Promise.all([member(space, group), remote(space, group)])
    const waited = waiter.call(wait)
    await untilWaiting(group, 1)
    expect(group.inspect()).toMatchObject({ count: 1, members: [{ ...worker.id, count: 1 }] })
    worker.send('finish')
    await waited
    await worker.kill()
    await group[wait]({ timeout: 0 })
  })

  test("a member's death fails every wait, present and future, until reset()", async () => {
    const group = make(space)
    const [dead, survivor] = await Promise.all([member(space, group), member(space, group)])
    const waiters = await remotes(2, space, group)
    const waits = waiters.map((waiter) => waiter.call(wait))
    await untilWaiting(group, 2)
    await dead.kill()
    for (const waited of waits) await expect(waited).rejects.toEqual(coded('OWNER_DIED'))
    await expect(async () => group[wait]()).rejects.toMatchObject({
      constructor: OwnerDiedError,
      owner: dead.id,
      message: expect.stringContaining('reset()'),
    })

    group.add(3)
    group.reset()
    expect(group.inspect()).toMatchObject({ count: 1, abandoned: false, members: [survivor.id] })
    survivor.send('finish')
    await group[wait]()
  })

  test('a death that nobody was waiting for fails even a single try', async () => {
    const group = make(space)
    const dead = await member(space, group)
    await dead.kill()
    expect(group.inspect()).toMatchObject({ abandoned: true, deadOwner: dead.id })
    expect(group.count).toBe(group.inspect().count)
    await expect(async () => group[wait]({ timeout: 0 })).rejects.toThrow(OwnerDiedError)
  })

  test("each round's writes are seen by its waiter, over 300 rounds", async () => {
    const rounds = 300
    const [start, finish] = [make(space), make(space)]
    const workers = await remotes(2, space, finish)
    const shared = space.cells(3)
    const work = async ({ state, cells, WaitGroup, block }, index, handles, rounds, wait) => {
      const [start, shared] = [WaitGroup.from(handles.start), cells(handles.shared)]
      for (let round = 1; round <= rounds; round++) {
        while (Atomics.load(shared, 2) < round) block(0.05)
        await start[wait]()
        shared[index] = round
        state.it.done()
      }
    }
    const handles = { start: start.handle, shared: shared.handle }
    const runs = workers.map((worker, index) => worker.run(work, index, handles, rounds, wait))
    for (let round = 1; round <= rounds; round++) {
      start.add()
      Atomics.store(shared, 2, round)
      finish.add(2)
      start.done()
      await finish[wait]({ timeout: 30_000 })
      expect([shared[0], shared[1]]).toEqual([round, round])
    }
    await Promise.all(runs)
  })
})

describe.for(spaces)('between $name', (space) => {
  test('a count out of range throws RangeError, and changes nothing', () => {
    const group = make(space)
    expect(() => group.done()).toThrow(RangeError)
    group.add(2)
    for (const delta of [-3, 2 ** 30 - 1, 2 ** 32, 0.5, NaN]) {
      expect(() => group.add(delta)).toThrow(RangeError)
    }
    for (const delta of ['1', null, 1n]) expect(() => group.add(delta)).toThrow(TypeError)
    group.add(0)
    expect(group.count).toBe(2)
  })

  test('the units of add() outlive the thread that added them', async () => {
    const group = make(space)
    const peer = await remote(space, group)
    await peer.call('add')
    await peer.kill()
    expect(() => group.wait({ timeout: 20 })).toThrow(TimeoutError)
    group.done()
    group.wait({ timeout: 0 })
  })

  test('go() counts one before it returns, and settles as its function does', async () => {
    const group = make(space)
    const error = new Error('no good')
    const tasks = [
      group.go(() => group.count),
      group.go(() => Promise.resolve('later')),
      group.go(() => Promise.reject(error)),
    ]
    expect(group.count).toBe(3)
    const waited = group.waitAsync()
    tasks.push(group.go(() => JSON.parse('{')))
    expect(await Promise.allSettled(tasks)).toMatchObject([
      { value: 1 },
      { value: 'later' },
      { reason: error },
      { reason: expect.any(SyntaxError) },
    ])
    await waited
    await expect(group.go('no function')).rejects.toThrow(TypeError)
    expect(group.count).toBe(0)
  })

  test("neither done() nor a blocking wait can get past this thread's go()", async () => {
    const group = make(space)
    const peer = await remote(space, group)
    let finish
    const task = group.go(() => new Promise((resolve) => (finish = resolve)))
    expect(() => group.done()).toThrow(RangeError)
    await expect(peer.call('done')).rejects.toMatchObject({ name: 'RangeError' })
    expect(() => group.wait()).toThrow(DeadlockError)
    expect(group.count).toBe(1)
    finish()
    await task
    group.wait({ timeout: 0 })
  })

  test('a task that starts another keeps the round open', async () => {
    const group = make(space)
    let finished = 0
    const spawn = (depth) =>
      void group.go(async () => {
        await new Promise(setImmediate)
        if (depth > 0) [0, 1].forEach(() => spawn(depth - 1))
        finished++
      })
    spawn(4)
    await group.waitAsync()
    expect(finished).toBe(31)
  })

  test("one thread's async waits each belong to the round of their call", async () => {
    const group = make(space)
    group.add()
    const first = [group.waitAsync(), group.waitAsync()]
    group.done()
    group.add()
    const second = track(group.waitAsync())
    await Promise.all(first)
    await expect(group.waitAsync({ timeout: 1 })).rejects.toThrow(TimeoutError)
    expect(second.settled).toBe(false)
    group.done()
    await second
  })

  test('a wait that was pending at a death fails, even if reset() comes first', async () => {
    const group = make(space)
    const dead = await member(space, group)
    const waiter = await remote(space, group)
    const mayLook = space.cells(1)
    const waited = waiter.run(({ state, cells, block }, handle) => {
      const waited = state.it.waitAsync()
      while (Atomics.load(cells(handle), 0) === 0) block(1)
      return waited
    }, mayLook.handle)
    await untilWaiting(group, 1)
    await dead.kill()
    group.reset()
    Atomics.store(mayLook, 0, 1)
    await expect(waited).rejects.toEqual(coded('OWNER_DIED'))
    await waiter.call('waitAsync', { timeout: 0 })
  })

  test('concurrent adds and dones lose no unit, and end no wait early', async () => {
    const group = make(space)
    const peers = await remotes(3, space, group)
    group.add()
    const waited = track(group.waitAsync())
    const churn = ({ state }) => {
      for (let i = 0; i < 100_000; i++) {
        state.it.add(2)
        state.it.done()
        state.it.done()
      }
    }
    await Promise.all(peers.map((peer) => peer.run(churn)))
    expect([group.count, waited.settled]).toEqual([1, false])
    group.done()
    await waited
  })
})
