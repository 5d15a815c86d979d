import { readFileSync } from 'node:fs'
import { inspect } from 'node:util'
import { threadId } from 'node:worker_threads'
import {
  Channel,
  Cond,
  KeyedMutex,
  Mutex,
  Once,
  RWMutex,
  Semaphore,
  SharedValue,
  WaitGroup,
} from 'shmsync'
import { describe, expect, test } from 'vitest'
import {
  spaces,
  isWindows,
  startProcess,
  tempRegion,
  thrownBy,
  track,
  until,
  untilWaiting,
} from '../support/index.mjs'

const self = { pid: process.pid, threadId }
const blocking = (peer, more) => ({ ...peer.id, async: false, queued: 0, ...more })
const mine = (more) => ({ ...self, async: true, queued: 0, ...more })

function oneOfEach(region) {
  const mutex = region.mutex('mutex')
  return {
    mutex,
    rw: region.rwMutex('rw'),
    group: region.waitGroup('group'),
    once: region.once('once'),
    cond: region.cond('cond', mutex),
    semaphore: region.semaphore('semaphore', 3),
    value: region.value('value', { initial: 1, maxBytes: 64 }),
    channel: region.channel('channel', { capacity: 2, maxBytes: 64 }),
    keys: region.keyedMutex('keys'),
  }
}

function holdEverything({ Region }, path) {
  const region = Region.open(path)
  region.mutex('mutex').lock()
  region.rwMutex('rw').rlock()
  void region.waitGroup('group').go(() => new Promise(() => {}))
  region.semaphore('semaphore', 3).acquire(2)
  region.keyedMutex('keys').lock('k')
  return new Promise((resolve) => region.once('once').doAsync(() => new Promise(() => resolve())))
}

const byName = ({ objects }) => Object.fromEntries(objects.map((object) => [object.name, object]))

describe.for(spaces)('between $name', (space) => {
  const make = (method, Class, ...args) =>
    space.make(
      (region) => region[method]('it', ...args),
      () => new Class(...args),
    )

  test('a Mutex shows its owner, its waiters longest first, its mode and its abandonment', async () => {
    const mutex = make('mutex', Mutex)
    const [holder, waiter] = [space.start(), space.start()]
    await holder.run(({ Mutex }, handle) => Mutex.from(handle).lock(), mutex.handle)
    expect(thrownBy(() => mutex.lock({ timeout: 0 }))).toMatchObject({
      holder: holder.id,
      message: expect.stringContaining(`held by pid ${holder.pid} thread ${holder.threadId}`),
    })
    const theirs = waiter.run(({ Mutex }, handle) => Mutex.from(handle).lock(), mutex.handle)
    await untilWaiting(mutex, 1)
    const ours = track(mutex.lockAsync())
    await until(() => mutex.inspect().starving || mutex.inspect().waiters[0].waitingMs > 100)

    const before = performance.now()
    const first = mutex.inspect()
    expect(first).toMatchObject({ kind: 'Mutex', locked: true, abandoned: false, owner: holder.id })
    expect(first.waiters).toMatchObject([blocking(waiter), mine()])
    expect(JSON.parse(JSON.stringify(first))).toStrictEqual(first)
    const grown = mutex.inspect().waiters[0].waitingMs - first.waiters[0].waitingMs
    expect(grown).toBeGreaterThan(0)
    expect(grown).toBeLessThanOrEqual(performance.now() - before)

    await holder.kill()
    await Promise.allSettled([theirs, ours])
    expect(mutex.inspect()).toMatchObject({
      locked: false,
      starving: false,
      abandoned: true,
      owner: null,
      deadOwner: holder.id,
      waiters: [],
    })
    expect(mutex.tryLock({ recover: 'ignore' })).toBe(true)
    expect(mutex.inspect()).toMatchObject({ abandoned: false, deadOwner: null, owner: self })
    mutex.unlock()
  })

  test("another thread's async callers show as one waiter and a count, until it dies", async () => {
    const mutex = make('mutex', Mutex)
    const peer = space.start()
    mutex.lock()
    await peer.run(({ Mutex }, handle) => {
      for (let i = 0; i < 3; i++) void Mutex.from(handle).lockAsync()
    }, mutex.handle)
    await until(() => mutex.inspect().waiters[0]?.queued === 2)
    expect(mutex.inspect().waiters).toMatchObject([{ ...peer.id, async: true }])
    await peer.kill()
    expect(mutex.inspect().waiters).toEqual([])
    mutex.unlock()
  })

  test('an RWMutex shows its readers, and what each waiter waits to do', async () => {
    const lock = make('rwMutex', RWMutex)
    const peer = space.start()
    lock.rlock()
    lock.rlock()
    const write = peer.run(({ RWMutex }, h) => RWMutex.from(h).withLock(() => {}), lock.handle)
    await untilWaiting(lock, 1)
    const read = lock.withRLockAsync(() => {})
    expect(lock.inspect()).toMatchObject({ locked: false, readers: [{ ...self, count: 2 }] })
    expect(lock.inspect().waiters).toMatchObject([
      blocking(peer, { mode: 'write' }),
      mine({ mode: 'read' }),
    ])
    lock.runlock()
    lock.runlock()
    await Promise.all([write, read])
    expect(lock.inspect()).toMatchObject({ readers: [], waiters: [] })

    await peer.run(({ RWMutex }, handle) => RWMutex.from(handle).rlock(), lock.handle)
    await expect(lock.lockAsync({ timeout: 1 })).rejects.toMatchObject({ holder: peer.id })
  })

  test('a Semaphore shows who has permits and who wants how many', async () => {
    const semaphore = make('semaphore', Semaphore, 3)
    const peer = space.start()
    await peer.run(({ Semaphore }, handle) => Semaphore.from(handle).acquire(2), semaphore.handle)
    expect(thrownBy(() => semaphore.acquire(2, { timeout: 0 })).holder).toEqual(peer.id)
    const all = semaphore.acquireAsync(3)
    expect(semaphore.inspect()).toMatchObject({
      permits: 3,
      available: 1,
      holders: [{ ...peer.id, count: 2 }],
      waiters: [mine({ permits: 3 })],
    })
    await peer.kill()
    ;(await all).unlock()
    expect(semaphore.inspect()).toMatchObject({ available: 3, holders: [], waiters: [] })
  })

  test('a WaitGroup shows its count and its members, and one that has died', async () => {
    const group = make('waitGroup', WaitGroup)
    const peer = space.start()
    group.add(2)
    await peer.run(
      ({ WaitGroup }, handle) => void WaitGroup.from(handle).go(() => new Promise(() => {})),
      group.handle,
    )
    const wait = track(group.waitAsync())
    expect(group.inspect()).toMatchObject({
      count: 3,
      members: [{ ...peer.id, count: 1 }],
      abandoned: false,
      waiters: [mine()],
    })
    await peer.kill()
    expect(group.inspect()).toMatchObject({ abandoned: true, deadOwner: peer.id, members: [] })
    await expect(wait).rejects.toMatchObject({ code: 'ERR_SYNC_OWNER_DIED' })
  })

  test('a Once shows its runner, and how the run ended', async () => {
    const once = make('once', Once)
    const peer = space.start()
    void peer.run(
      ({ Once, receive }, handle) =>
        Once.from(handle).doAsync(async () => Promise.reject(await receive())),
      once.handle,
    )
    await until(() => once.inspect().owner)
    const wait = track(once.doAsync(() => {}))
    expect(once.inspect()).toMatchObject({ done: false, owner: peer.id, waiters: [mine()] })
    peer.send('no')
    await expect(wait).rejects.toMatchObject({ code: 'ERR_SYNC_ONCE_FAILED' })
    expect(once.inspect()).toMatchObject({ done: true, failed: true, owner: null, waiters: [] })
  })

  test('a Cond shows its waiters', async () => {
    const [mutex, cond] = space.make(
      (region) => [region.mutex('m'), region.cond('c', region.mutex('m'))],
      (made = new Mutex()) => [made, new Cond(made)],
    )
    const peer = space.start()
    const woken = peer.run(
      ({ Mutex, Cond }, lock, handle) =>
        Mutex.from(lock).withLock(() => Cond.from(handle, Mutex.from(lock)).wait()),
      mutex.handle,
      cond.handle,
    )
    await untilWaiting(cond, 1)
    const ours = mutex.withLockAsync(() => cond.waitAsync())
    await untilWaiting(cond, 2)
    expect(cond.inspect().waiters).toMatchObject([blocking(peer), mine()])
    cond.broadcast()
    await Promise.all([woken, ours])
    expect(cond.inspect().waiters).toEqual([])
  })

  test('a Channel shows its length and its waiters, and keeps its messages', async () => {
    const channel = make('channel', Channel, { capacity: 1, maxBytes: 16 })
    const peer = space.start()
    const first = channel.receiveAsync()
    expect(channel.inspect().waiters).toMatchObject([mine({ mode: 'receive' })])
    const sent = peer.run(({ Channel }, handle) => {
      for (const message of [1, 2, 3]) Channel.from(handle).send(message)
    }, channel.handle)
    expect(await first).toBe(1)
    await until(() => channel.length === 1 && channel.inspect().waiters.length === 1)
    expect(channel.inspect()).toMatchObject({
      length: 1,
      capacity: 1,
      closed: false,
      waiters: [blocking(peer, { mode: 'send' })],
    })
    expect([channel.receive(), channel.receive()]).toEqual([2, 3])
    await sent
    channel.close()
    expect(channel.inspect()).toMatchObject({ length: 0, closed: true })
  })

  test('a SharedValue shows its version', () => {
    const value = make('value', SharedValue, { initial: 'a', maxBytes: 32 })
    expect(value.inspect()).toMatchObject({ version: 0, maxBytes: 32, waiters: [] })
    value.store('b')
    expect(value.inspect().version).toBe(value.version)
    expect(value.version).toBe(1)
  })

  test('a KeyedMutex shows the keys in use, and no other', async () => {
    const keys = make('keyedMutex', KeyedMutex)
    const peer = space.start()
    keys.withLock('gone', () => {})
    await peer.run(({ KeyedMutex }, handle) => KeyedMutex.from(handle).lock('ü\0'), keys.handle)
    expect(thrownBy(() => keys.lock('ü\0', { timeout: 0 })).holder).toEqual(peer.id)
    const wait = track(keys.lockAsync('ü\0'))
    expect(keys.inspect()).toMatchObject({
      keys: [{ key: 'ü\0', locked: true, owner: peer.id, waiters: [mine()] }],
      waiters: [mine({ key: 'ü\0' })],
    })
    await peer.kill()
    await expect(wait).rejects.toMatchObject({ code: 'ERR_SYNC_OWNER_DIED' })
    expect(keys.inspect().keys).toMatchObject([{ abandoned: true, deadOwner: peer.id }])
  })
})

describe('a region', () => {
  test('lists its users, and its objects as they list themselves', () => {
    const region = tempRegion()
    const primitives = oneOfEach(region)
    region.array('numbers', Float64Array, 5)
    const others = region.keyedMutex('others')
    primitives.keys.lock('a')
    others.lock('b')
    expect(region.inspect()).toStrictEqual({
      path: region.path,
      users: [self],
      objects: [
        ...Object.values(primitives).map((primitive) => primitive.inspect()),
        { kind: 'array', name: 'numbers', type: 'Float64Array', length: 5 },
        others.inspect(),
      ],
      suspects: [],
    })
    primitives.keys.unlock('a')
    others.unlock('b')
  })

  test('shows a stopped holder as alive and a dead one as dead, and changes no byte', async () => {
    const region = tempRegion()
    const { mutex } = oneOfEach(region)
    const peer = startProcess()
    await peer.run(holdEverything, region.path)
    if (!isWindows) peer.stop()
    expect(byName(region.inspect())).toMatchObject({
      mutex: { owner: peer.id },
      rw: { readers: [peer.id] },
      group: { members: [peer.id] },
      once: { owner: peer.id },
      semaphore: { available: 1 },
      keys: { keys: [{ key: 'k', owner: peer.id }] },
    })

    await peer.kill()
    await until(() => region.inspect().users.length === 1)
    const bytes = readFileSync(region.path)
    expect(byName(region.inspect())).toMatchObject({
      mutex: { locked: false, abandoned: true, deadOwner: peer.id },
      rw: { readers: [], abandoned: false },
      group: { abandoned: true, deadOwner: peer.id },
      once: { done: false, owner: null },
      semaphore: { available: 3 },
      keys: { keys: [{ key: 'k', abandoned: true, deadOwner: peer.id }] },
    })
    expect(readFileSync(region.path).equals(bytes)).toBe(true)
    expect(thrownBy(() => mutex.lock()).owner).toEqual(peer.id)
  })

  test('prints each primitive by kind and name, with its state', () => {
    const region = tempRegion()
    const primitives = oneOfEach(region)
    for (const [name, primitive] of Object.entries(primitives))
      expect(inspect(primitive)).toMatch(new RegExp(`^\\w+ "${name}" \\{[^]*waiters: \\[\\]`))
    primitives.mutex.withLock(() => expect(inspect(primitives.mutex)).toContain(`pid: ${self.pid}`))
    region.close()
    expect(inspect(primitives.mutex)).toBe('[Mutex "mutex", closed]')
  })
})
