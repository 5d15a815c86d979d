// An object's settings change at a restart, or with { resize: true }, and never by accident.
import { Region, Semaphore } from 'shmsync'
import { describe, expect, test } from 'vitest'
import * as support from '../support/index.mjs'

const { startProcess, tempPath, tempRegion, thrownBy, track, untilWaiting } = support
const MISMATCH = 'ERR_SYNC_REGION_MISMATCH'

const settings = [
  { name: 'permits', method: 'semaphore' },
  { name: 'capacity', method: 'channel' },
  { name: 'maxBytes', method: 'channel' },
  { name: 'maxBytes', method: 'value' },
  { name: 'maxBytes', method: 'map' },
]
const [OLD, NEW] = [400_000, 600_000]

describe.for(settings)('$name of a $method', ({ name, method }) => {
  const argumentsFor = (value, options) =>
    method === 'semaphore' ? ['it', value, options] : ['it', { [name]: value, ...options }]
  const open = (region, ...wanted) => region[method](...argumentsFor(...wanted))
  const valueIn = (object) => object.inspect()[name]
  const inPeer = (peer, path, ...wanted) =>
    peer.run(
      ({ Region }, path, method, args) => void Region.open(path)[method](...args),
      path,
      method,
      argumentsFor(...wanted),
    )

  function leftWith(value) {
    const region = Region.open(tempPath())
    open(region, value)
    region.close()
    return region.path
  }

  test('an opener that leaves it out takes the object as it is', () => {
    expect(valueIn(open(tempRegion(leftWith(OLD))))).toBe(OLD)
  })

  test('another value is refused while the object is in use, and the error names the fix', async () => {
    const region = tempRegion()
    const object = open(region, OLD)
    const error = thrownBy(() => open(region, NEW))
    expect(error.code).toBe(MISMATCH)
    expect(error.message).toMatch(new RegExp(`${name} ${OLD}.*not ${name} ${NEW}.*resize: true`))
    await expect(inPeer(startProcess(), region.path, NEW)).rejects.toMatchObject({ code: MISMATCH })
    expect(valueIn(object)).toBe(OLD)
  })

  test('resize changes it for everyone', async () => {
    const region = tempRegion()
    const object = open(region, OLD)
    await inPeer(startProcess(), region.path, NEW, { resize: true })
    expect([valueIn(object), valueIn(open(region, NEW))]).toEqual([NEW, NEW])
    expect(thrownBy(() => open(region, OLD)).code).toBe(MISMATCH)
    expect(() => open(region, NEW, { resize: 1 })).toThrow(TypeError)
  })

  test('the first to ask after a restart sets it, however long the region has been open', async () => {
    const region = tempRegion(leftWith(OLD))
    region.inspect()
    await inPeer(startProcess(), region.path, NEW)
    expect(thrownBy(() => open(region, OLD)).code).toBe(MISMATCH)
  })

  test('it stays fixed for as long as anybody has the region open', async () => {
    const region = tempRegion()
    const asker = startProcess()
    await inPeer(asker, region.path, OLD)
    await asker.kill()
    expect(thrownBy(() => open(region, NEW)).code).toBe(MISMATCH)
  })
})

test('instances that start at once after a kill all get the new value, or agree on one', async () => {
  const peers = Array.from({ length: 4 }, () => startProcess())
  const path = tempPath()
  const killed = startProcess()
  await killed.run(({ Region }, path) => Region.open(path).semaphore('it', 1).acquire(), path)
  await killed.kill()

  async function restartWith(values) {
    const start = ({ Region, state }, path, permits, startAt) => {
      while (Date.now() < startAt);
      state.region = Region.open(path)
      try {
        return state.region.semaphore('it', permits).available
      } catch (error) {
        return error.code
      }
    }
    const startAt = Date.now() + 5
    const seen = await Promise.all(
      peers.map((peer, i) => peer.run(start, path, values[i], startAt)),
    )
    await Promise.all(peers.map((peer) => peer.run(({ state }) => state.region.close())))
    return seen
  }
  for (let permits = 2; permits < 12; permits++) {
    const same = peers.map(() => permits)
    expect(await restartWith(same)).toEqual(same)
    const seen = await restartWith([101, 102, 103, 104])
    expect(seen.filter((it) => it !== MISMATCH)).toHaveLength(1)
  }
})

test('a restart with lower limits keeps the contents', () => {
  const path = tempPath()
  const before = Region.open(path)
  const messages = ['a long first message', 2, 3]
  for (const message of messages) before.channel('channel', { capacity: 3 }).send(message)
  before.value('value').store('a long value')
  before.close()

  const region = tempRegion(path)
  expect(region.value('value', { maxBytes: 8 }).load()).toBe('a long value')
  const channel = region.channel('channel', { capacity: 1, maxBytes: 8 })
  for (const message of messages) {
    expect(channel.trySend(0)).toBe(false)
    expect(channel.receive()).toBe(message)
  }
  expect(channel.trySend(0)).toBe(true)
})

test('evict is a setting too, and leaving it out does not turn it off', () => {
  const before = Region.open(tempPath())
  before.map('it').set('kept', 1)
  expect(thrownBy(() => before.map('it', { evict: true })).code).toBe(MISMATCH)
  before.close()
  const region = tempRegion(before.path)
  const map = region.map('it', { evict: true })
  expect([region.map('it').inspect().evict, map.get('kept')]).toEqual([true, 1])
  region.map('it', { evict: false, resize: true })
  expect(map.inspect().evict).toBe(false)
})

test('lowering a limit while it is in use takes nothing away, and binds the older objects', () => {
  const region = tempRegion()
  const text = 'x'.repeat(5000)
  const [channel, value, map] = [region.channel('c'), region.value('v'), region.map('m')]
  channel.send(text)
  value.store(text)
  for (let key = 0; key < 100; key++) map.set(`${key}`, text)
  region.channel('c', { maxBytes: 100, resize: true })
  region.value('v', { maxBytes: 100, resize: true })
  region.map('m', { maxBytes: 2 ** 16, resize: true })

  expect(() => channel.send(text)).toThrow(RangeError)
  expect(() => value.store(text)).toThrow(RangeError)
  expect(thrownBy(() => map.set('new', text)).code).toBe('ERR_SYNC_REGION_FULL')
  expect([channel.receive(), value.load()]).toEqual([text, text])
  for (let key = 0; key < 100; key++) expect(map.take(`${key}`)).toBe(text)
  expect(map.set('new', text).size).toBe(1)
})

test('raising a capacity lets a waiting sender in', async () => {
  const region = tempRegion()
  const channel = region.channel('it', { capacity: 1 })
  channel.send(1)
  const sent = startProcess().run(({ Channel }, it) => Channel.from(it).send(2), channel.handle)
  await untilWaiting(channel, 1)
  region.channel('it', { capacity: 2, resize: true })
  await sent
  expect([channel.receive(), channel.receive()]).toEqual([1, 2])
})

describe('a Semaphore', () => {
  const resize = (region, permits) => region.semaphore('it', permits, { resize: true })

  test('needs its permits only when it is made', () => {
    const region = tempRegion()
    expect(() => region.semaphore('it')).toThrow(TypeError)
    expect(() => new Semaphore()).toThrow(TypeError)
    expect(region.inspect().objects).toEqual([])
  })

  test('lets its waiters in when it is raised', async () => {
    const region = tempRegion()
    const semaphore = region.semaphore('it', 1)
    semaphore.acquire()
    const waiter = startProcess().run(
      ({ Semaphore }, it) => Semaphore.from(it).acquire(),
      semaphore.handle,
    )
    await untilWaiting(semaphore, 1)
    resize(region, 3)
    await waiter
    expect([semaphore.tryAcquire(), semaphore.tryAcquire()]).toEqual([true, false])
  })

  test('takes nothing away when it is lowered, and admits nobody until it has drained', () => {
    const region = tempRegion()
    const semaphore = region.semaphore('it', 6)
    semaphore.acquire(6)
    resize(region, 2)
    semaphore.release(4)
    expect([semaphore.available, semaphore.tryAcquire()]).toEqual([0, false])
    semaphore.release()
    expect([semaphore.tryAcquire(), semaphore.tryAcquire()]).toEqual([true, false])
  })

  test('stops a thread that was taking permits by its fast path', async () => {
    const region = tempRegion()
    const semaphore = region.semaphore('it', 3)
    semaphore.acquire(3)
    semaphore.release(3)
    const lower = ({ Region }, path) => void Region.open(path).semaphore('it', 1, { resize: true })
    await startProcess().run(lower, region.path)
    expect(() => semaphore.acquire(3)).toThrow(RangeError)
    expect([semaphore.tryAcquire(), semaphore.tryAcquire()]).toEqual([true, false])
  })

  test('fails a waiter for more than it now has, and serves those behind it', async () => {
    const region = tempRegion()
    const semaphore = region.semaphore('it', 4)
    semaphore.acquire(2)
    const large = track(semaphore.acquireAsync(4))
    const small = semaphore.acquireAsync(1)
    resize(region, 3)
    await expect(large).rejects.toThrow(/resized to fewer than the 4 permits/)
    ;(await small).unlock()
  })
})
