// A region that an earlier release wrote, or that an earlier boot left, opens whole.
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { auditStorage, BLOCK, fileWith, FORMATS, nodesOf, offsets } from '../samples/index.mjs'
import { SAMPLE_DEADLINE, sampleBytes, sampleValues } from '../samples/index.mjs'
import { startProcess, tempPath, tempRegion, thrownBy } from '../support/index.mjs'

const AT_ONCE = { timeout: 0 }

function expectDeath(take, owner) {
  expect(thrownBy(take)).toMatchObject({ code: 'ERR_SYNC_OWNER_DIED', owner })
}

const SINCE_FORMAT_2 = {
  values: 'Channel',
  jobs: 'Channel',
  'large value': 'SharedValue',
  map: 'SharedMap',
  cache: 'SharedMap',
  renewed: 'Semaphore',
}

test.for(FORMATS)('the sample of format %i lists every object', (format) => {
  const { objects, users } = tempRegion(fileWith(sampleBytes(format))).inspect()
  expect(users).toEqual([{ pid: process.pid, threadId: 0 }])
  expect(Object.fromEntries(objects.map(({ name, kind }) => [name, kind]))).toEqual({
    worker: 'array',
    floats: 'array',
    bigints: 'array',
    'mutex free, über 🔒': 'Mutex',
    'mutex left': 'Mutex',
    'mutex killed': 'Mutex',
    written: 'RWMutex',
    read: 'RWMutex',
    group: 'WaitGroup',
    'group left': 'WaitGroup',
    'group killed': 'WaitGroup',
    'once done': 'Once',
    'once failed': 'Once',
    'once killed': 'Once',
    cond: 'Cond',
    semaphore: 'Semaphore',
    value: 'SharedValue',
    channel: 'Channel',
    'channel awaited': 'Channel',
    keys: 'KeyedMutex',
    ...(format >= 2 && SINCE_FORMAT_2),
  })
  expect(objects.flatMap(({ waiters = [] }) => waiters)).toEqual([])
})

test.for(FORMATS)('the sample of format %i keeps its data', (format) => {
  const region = tempRegion(fileWith(sampleBytes(format)))
  expect([...region.array('floats', Float64Array, 3)]).toEqual([1.5, -2, Infinity])
  expect([...region.array('bigints', BigInt64Array, 1)]).toEqual([-(2n ** 63n)])
  expect(region.waitGroup('group').count).toBe(2)
  region.once('once done').do(() => expect.unreachable())
  expect(() => region.once('once failed').do(() => {})).toThrow('no database')

  const value = region.value('value')
  expect([value.load(), value.version]).toEqual([{ list: [1, 'two', null] }, 1])
  expect(value.inspect().maxBytes).toBe(64)
  const channel = region.channel('channel')
  expect(channel.inspect()).toMatchObject({ capacity: 3, maxBytes: 20, closed: true })
  for (const message of [{ n: 1 }, new Uint8Array([1, 2]), Buffer.from('three'), undefined])
    expect(channel.receive()).toStrictEqual(message)
})

test('the sample of format 2 keeps what that format added', () => {
  const region = tempRegion(fileWith(sampleBytes(2)))
  const values = region.channel('values')
  expect(Array.from({ length: values.length }, () => values.receive())).toStrictEqual(
    sampleValues(),
  )
  expect(region.value('large value').load()).toBe('large '.repeat(20_000))
  expect(region.channel('jobs').withMessage((...job) => job, AT_ONCE)).toEqual([
    'job',
    { attempt: 2 },
  ])
  expect(region.semaphore('renewed').available).toBe(5)
  expect(region.map('cache').inspect()).toMatchObject({ maxBytes: 2 ** 16, evict: true })

  const map = region.map('map')
  const numbers = Array.from({ length: 999 }, (_, index) => [`key ${index + 1}`, index + 1])
  const expected = new Map([
    ...numbers,
    ['über 🔑', sampleValues()],
    ['large', Buffer.alloc(100_000, 7)],
    ['expiring', 1],
  ])
  expect(new Set(map.keys())).toEqual(new Set(expected.keys()))
  for (const [key, value] of expected) expect(map.get(key), key).toStrictEqual(value)
  expect(Math.abs(map.expiresAt('expiring') - SAMPLE_DEADLINE)).toBeLessThan(1000)
  expect(map.getOrCompute('computed', () => 'again', { timeout: 1000 })).toBe('again')
})

test.for(FORMATS)('all the storage of the sample of format %i can be freed', (format) => {
  const region = tempRegion(fileWith(sampleBytes(format)))
  expect(auditStorage(readFileSync(region.path)).storedBytes).toBeGreaterThan(0)
  for (const { name } of region.inspect().objects) expect(region.delete(name), name).toBe(true)
  expect(auditStorage(readFileSync(region.path)).storedBytes).toBe(0)
})

test('the present format has a sample', () => {
  expect(readFileSync(tempRegion().path).readUInt32LE(offsets.version)).toBe(FORMATS.at(-1))
})

/** Every death is reported with its thread, and nothing that the dead held or awaited is stuck. */
async function expectSampleRecovers(bytes, killedPid) {
  const region = tempRegion(fileWith(bytes))
  const [pid, threadId] = region.array('worker', Uint32Array, 2)
  const left = { pid, threadId }
  const killed = { pid: killedPid ?? pid, threadId: 0 }
  const keys = region.keyedMutex('keys')

  for (const [locker, owner] of [
    [region.mutex('mutex left'), left],
    [region.mutex('mutex killed'), killed],
    [region.rwMutex('written').rlocker(), killed],
    [keys.locker('left'), left],
    [keys.locker('killed 🔑'), killed],
  ]) {
    expectDeath(() => locker.lock(AT_ONCE), owner)
    locker.withLock(() => {}, { ...AT_ONCE, recover: 'ignore' })
    locker.withLock(() => {}, AT_ONCE)
  }
  expectDeath(() => region.waitGroup('group left').wait(AT_ONCE), left)
  expectDeath(() => region.waitGroup('group killed').wait(AT_ONCE), killed)
  region.rwMutex('read').withLock(() => {}, AT_ONCE)
  expect(region.semaphore('semaphore', 3).tryAcquire(3)).toBe(true)
  const runs = []
  region.once('once killed').do((run) => runs.push(run), AT_ONCE)
  expect(runs).toEqual([{ interrupted: true }])

  const channel = region.channel('channel awaited')
  const received = channel.receiveAsync()
  channel.send('hello')
  expect(await received).toBe('hello')
  const mutex = region.mutex('mutex free, über 🔒')
  const cond = region.cond('cond', mutex)
  const woken = mutex.withLockAsync(() => cond.waitAsync())
  await mutex.withLockAsync(() => cond.signal())
  await woken
}

test.for(FORMATS)('the sample of format %i reports its deaths, and recovers', async (format) => {
  await expectSampleRecovers(sampleBytes(format))
})

test('after a reboot, it does not matter that the clock is behind or that a pid lives again', async () => {
  const bytes = sampleBytes(2)
  const longUptime = 2n ** 60n
  for (const record of nodesOf(bytes, 'records')) {
    for (const time of [24, 32, 40]) bytes.writeBigInt64LE(longUptime, record + time)
  }
  bytes.writeUInt32LE(process.pid, offsets.slots + BLOCK + 12)
  await expectSampleRecovers(bytes, process.pid)
})

// A host that loses power has written some of a file's pages to the disk, and not others.
test.for(['older', 'newer'])(
  'after a power cut, no lock is stuck if the table of threads is %s than the locks',
  async (age) => {
    const path = tempPath()
    const holdAll = ({ Region, state }, path) => {
      const region = (state.region = Region.open(path))
      region.mutex('mutex').lock()
      region.rwMutex('rw').rlock()
      region.semaphore('semaphore', 1).acquire()
      region.keyedMutex('keys').lock('key')
    }
    const region = tempRegion(path)
    region.close()
    const before = readFileSync(path)
    const holder = startProcess()
    await holder.run(holdAll, path)
    const bytes = readFileSync(path)
    await holder.kill()
    tempRegion(path).close()
    const table = age === 'older' ? before : readFileSync(path)
    table.copy(bytes, offsets.slots, offsets.slots, offsets.records)

    const rebooted = tempRegion(fileWith(bytes))
    const ignore = { recover: 'ignore' }
    expect([
      rebooted.mutex('mutex').tryLock(ignore),
      rebooted.rwMutex('rw').tryLock(),
      rebooted.semaphore('semaphore', 1).tryAcquire(),
      rebooted.keyedMutex('keys').tryLock('key', ignore),
    ]).toEqual([true, true, true, true])
  },
)
