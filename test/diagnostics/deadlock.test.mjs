import { KeyedMutex, Mutex, Once, RWMutex } from 'shmsync'
import { describe, expect, test } from 'vitest'
import {
  spaces,
  isWindows,
  processes,
  startProcess,
  startWorker,
  tempRegion,
  until,
  untilWaiting,
} from '../support/index.mjs'

/** Longer than any waiter goes between two looks for a cycle. */
const SEVERAL_LOOKS_MS = 400

const KINDS = {
  Mutex: [Mutex, 'mutex'],
  RWMutex: [RWMutex, 'rwMutex'],
  KeyedMutex: [KeyedMutex, 'keyedMutex'],
  Once: [Once, 'once'],
}

function makeLocks(space, kinds) {
  return space.make(
    (region) => kinds.map((kind, index) => region[KINDS[kind][1]](`lock-${index}`)),
    () => kinds.map((kind) => new KINDS[kind][0]()),
  )
}

const describeLock = (lock, key = 'k') => ({ kind: lock.inspect().kind, handle: lock.handle, key })

/** Holds one lock, and on a word from the test, waits for another. Gives the error, if any. */
async function holdThenWait(tools, first, second, { options, isAsync } = {}) {
  const under = ({ kind, handle, key, reads }, suffix, fn, options) => {
    const lock = tools[kind].from(handle)
    if (reads) return lock[`withRLock${suffix}`](fn, options)
    if (kind === 'Once') return lock[`do${suffix}`](fn, options)
    return (kind === 'KeyedMutex' ? lock.locker(key) : lock)[`withLock${suffix}`](fn, options)
  }
  let failure
  await under(first, 'Async', async () => {
    tools.send('holding')
    await tools.receive()
    try {
      await under(second, isAsync ? 'Async' : '', () => {}, options)
    } catch ({ code, message }) {
      failure = { code, message }
    }
  })
  return failure
}

/** Has each peer hold its lock and wait for the next one's. */
async function closeRing(peers, locks, manners = []) {
  const results = peers.map((peer, i) =>
    peer.run(holdThenWait, locks[i], locks[(i + 1) % locks.length], manners[i]),
  )
  await Promise.all(peers.map((peer) => peer.receive()))
  for (const peer of peers) peer.send('go')
  return results
}

async function theOneError(results) {
  const errors = (await Promise.all(results)).filter(Boolean)
  expect(errors).toMatchObject([{ code: 'ERR_SYNC_DEADLOCK' }])
  return errors[0].message
}

const nameOf = (peer) => `pid ${peer.pid} thread ${peer.threadId}`
const hasLasted = (lock) => lock.inspect().waiters[0]?.waitingMs > SEVERAL_LOOKS_MS

describe.for(spaces)('between $name', (space) => {
  test('a cycle through every kind of exclusive lock fails one member, naming it all', async () => {
    const locks = makeLocks(space, Object.keys(KINDS))
    const peers = locks.map(() => space.start())
    const described = locks.map((lock) => describeLock(lock))
    const message = await theOneError(await closeRing(peers, described))
    locks.forEach((lock, i) => {
      const { kind, name } = lock.inspect()
      const key = kind === 'KeyedMutex' ? 'key "k" of ' : ''
      const label = key + (name.startsWith('#') ? name : `"${name}"`)
      expect(message).toContain(
        `${nameOf(peers.at(i - 1))} waits for ${label}, held by ${nameOf(peers[i])}`,
      )
      expect(lock.inspect().waiters).toEqual([])
    })
  })

  test('a cycle through a reader that waits for a writer is found', async () => {
    const [rw, mutex] = makeLocks(space, ['RWMutex', 'Mutex']).map((lock) => describeLock(lock))
    const [writer, reader] = [space.start(), space.start()]
    const results = [
      writer.run(holdThenWait, rw, mutex),
      reader.run(holdThenWait, mutex, { ...rw, reads: true }),
    ]
    await Promise.all([writer.receive(), reader.receive()])
    for (const peer of [writer, reader]) peer.send('go')
    expect(await theOneError(results)).toContain(`${nameOf(reader)} waits for`)
  })

  test('a cycle of two keys is found, and spares a thread that only waits behind it', async () => {
    const [keys] = makeLocks(space, ['KeyedMutex'])
    const [a, b, bystander] = [space.start(), space.start(), space.start()]
    const [from, to] = [describeLock(keys, 'from'), describeLock(keys, 'to')]
    const results = [a.run(holdThenWait, from, to), b.run(holdThenWait, to, from)]
    await Promise.all([a.receive(), b.receive()])
    const spared = bystander.run(
      ({ KeyedMutex }, handle) => KeyedMutex.from(handle).withLock('from', () => 'through'),
      keys.handle,
    )
    await untilWaiting(keys, 1)
    for (const peer of [a, b]) peer.send('go')
    const message = await theOneError(results)
    expect(message).toMatch(/key "from".*key "to"|key "to".*key "from"/)
    expect(message).not.toContain(nameOf(bystander))
    expect(await spared).toBe('through')
  })

  test('a cycle with a timed wait in it, or an async one, raises no alarm', async () => {
    const manners = [{ options: { timeout: 600_000 } }, { isAsync: true }]
    const rings = manners.map(async (manner) => {
      const locks = makeLocks(space, ['Mutex', 'Mutex'])
      const peers = [space.start(), space.start()]
      const described = locks.map((lock) => describeLock(lock))
      const results = await closeRing(peers, described, [manner])
      await until(() => locks.every(hasLasted) || results.some(({ settled }) => settled))
      expect(results.map(({ settled }) => settled)).toEqual([false, false])
      await peers[0].kill()
      expect(await results[1]).toMatchObject({ code: 'ERR_SYNC_OWNER_DIED' })
    })
    await Promise.all(rings)
  })
})

test.skipIf(isWindows)('a cycle that only a stale sighting closes raises no alarm', async () => {
  const [a, b] = makeLocks(processes, ['Mutex', 'Mutex'])
  const [peer, waker] = [startProcess(), startWorker()]
  b.lock()
  const done = peer.run(
    ({ Mutex, block }, a, b) =>
      Mutex.from(a).withLock(() => Mutex.from(b).withLock(() => block(50))),
    a.handle,
    b.handle,
  )
  await until(() => hasLasted(b))
  // Stopped, it goes on saying that it waits for a lock of this thread's.
  peer.stop()
  b.unlock()
  void waker.run(
    ({ Mutex, block }, handle, pid, ms) => {
      while (!(Mutex.from(handle).inspect().waiters[0]?.waitingMs > ms)) block(5)
      process.kill(pid, 'SIGCONT')
    },
    a.handle,
    peer.pid,
    SEVERAL_LOOKS_MS,
  )
  expect(a.withLock(() => 'through')).toBe('through')
  await done
})

test('a cycle among the threads of several processes is found', async () => {
  const region = tempRegion()
  const locks = ['a', 'b', 'c'].map((name) => describeLock(region.mutex(name)))
  const peers = [startWorker(), startProcess(), startWorker()]
  const message = await theOneError(await closeRing(peers, locks))
  for (const peer of peers) expect(message).toContain(`${nameOf(peer)} waits for`)
})
