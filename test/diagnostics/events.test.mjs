import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { KeyedMutex, Mutex } from 'shmsync'
import { expect, test } from 'vitest'
import { afterTest, spaces, startWorker, tempRegion, thrownBy, until } from '../support/index.mjs'

function record(name, react = () => {}) {
  const events = []
  const listener = (event) => react(events.push(event))
  subscribe(name, listener)
  afterTest(() => unsubscribe(name, listener))
  return events
}

test.for(spaces)('a wait is reported with how it ended, between $name', async (space) => {
  const mutex = space.make(
    (region) => region.mutex('m'),
    () => new Mutex(),
  )
  const peer = space.start()
  const events = record('shmsync:contention')
  mutex.withLock(() => {})
  await mutex.withLockAsync(() => {})
  await peer.run(({ Mutex }, handle) => Mutex.from(handle).lock(), mutex.handle)
  mutex.tryLock()
  expect(events).toEqual([])

  const start = performance.now()
  thrownBy(() => mutex.lock({ timeout: 20 }))
  expect(events[0].waitedMs).toBeGreaterThanOrEqual(19.9)
  expect(events[0].waitedMs).toBeLessThanOrEqual(performance.now() - start)
  await mutex.lockAsync({ timeout: 1 }).catch(() => {})
  await mutex.lockAsync({ signal: AbortSignal.timeout(1) }).catch(() => {})
  void peer.run(async ({ Mutex, require }, handle) => {
    const mutex = Mutex.from(handle)
    while (mutex.inspect().waiters.length === 0) await require('node:timers/promises').setTimeout(1)
    mutex.unlock()
  }, mutex.handle)
  mutex.withLock(() => {})

  const { name } = mutex.inspect()
  const region = name === 'm' ? expect.stringMatching(/region$/) : null
  const about = { kind: 'Mutex', name, region, waitedMs: expect.any(Number) }
  expect(events).toEqual([
    { ...about, async: false, outcome: 'timeout' },
    { ...about, async: true, outcome: 'timeout' },
    { ...about, async: true, outcome: 'aborted' },
    { ...about, async: false, outcome: 'acquired' },
  ])
})

test('every primitive reports its waits, blocking and async', async () => {
  const region = tempRegion()
  const [mutex, rw, once] = [region.mutex('free'), region.rwMutex('rw'), region.once('once')]
  const [group, cond] = [region.waitGroup('group'), region.cond('cond', mutex)]
  const [permits, keys] = [region.semaphore('permits', 1), region.keyedMutex('keys')]
  const channel = region.channel('channel')
  await startWorker().run(({ Region }, path) => {
    const region = Region.open(path)
    region.rwMutex('rw').lock()
    region.semaphore('permits', 1).acquire()
    region.keyedMutex('keys').lock('k')
    void region.once('once').doAsync(() => new Promise(() => {}))
  }, region.path)
  group.add()
  const options = { timeout: 1 }
  const waits = [
    { about: { kind: 'RWMutex', name: 'rw' }, of: rw, method: 'rlock', args: [options] },
    { about: { kind: 'Once', name: 'once' }, of: once, method: 'do', args: [() => {}, options] },
    { about: { kind: 'WaitGroup', name: 'group' }, of: group, method: 'wait', args: [options] },
    { about: { kind: 'Cond', name: 'cond' }, of: cond, method: 'wait', args: [options] },
    {
      about: { kind: 'Semaphore', name: 'permits' },
      of: permits,
      method: 'acquire',
      args: [1, options],
    },
    {
      about: { kind: 'KeyedMutex', name: 'keys', key: 'k' },
      of: keys,
      method: 'lock',
      args: ['k', options],
    },
    {
      about: { kind: 'Channel', name: 'channel' },
      of: channel,
      method: 'receive',
      args: [options],
    },
  ]
  const events = record('shmsync:contention')
  mutex.lock()
  for (const { about, of: primitive, method, args } of waits) {
    thrownBy(() => primitive[method](...args))
    await primitive[`${method}Async`](...args).catch(() => {})
    expect(events.splice(0)).toMatchObject([
      { ...about, region: region.path, async: false, outcome: 'timeout' },
      { ...about, region: region.path, async: true, outcome: 'timeout' },
    ])
  }
  mutex.unlock()
})

test('a subscriber may itself queue for the lock', async () => {
  const mutex = new Mutex()
  let again
  const events = record('shmsync:contention', () => (again ??= mutex.withLockAsync(() => 'again')))
  await Promise.all([1, 2, 3].map(() => mutex.withLockAsync(() => Promise.resolve())))
  await expect(again).resolves.toBe('again')
  expect(events.map(({ outcome }) => outcome)).toEqual(['acquired', 'acquired', 'acquired'])
})

test.for(spaces)('a recovery is reported once it has succeeded, between $name', async (space) => {
  const [mutex, keys] = space.make(
    (region) => [region.mutex('m'), region.keyedMutex('keys')],
    () => [new Mutex(), new KeyedMutex()],
  )
  const peer = space.start()
  await peer.run(
    ({ Mutex, KeyedMutex }, mutex, keys) => {
      Mutex.from(mutex).lock()
      KeyedMutex.from(keys).lock('k')
    },
    mutex.handle,
    keys.handle,
  )
  await peer.kill()
  await until(() => mutex.inspect().abandoned)
  const events = record('shmsync:recovery')
  thrownBy(() => mutex.lock())
  thrownBy(() => mutex.lock({ recover: () => JSON.parse('') }))
  expect(events).toEqual([])

  mutex.withLock(() => {}, { recover: 'ignore' })
  mutex.withLock(() => {}, { recover: 'ignore' })
  await keys.withLockAsync('k', () => {}, { recover: async () => {} })
  expect(events).toMatchObject([
    { kind: 'Mutex', name: mutex.inspect().name, owner: peer.id },
    { kind: 'KeyedMutex', key: 'k', owner: peer.id },
  ])
})
