// Regions that the code of 0.1.0 itself writes, and holds open, as this release meets them.
import { readFileSync } from 'node:fs'
import * as fc from 'fast-check'
import { Region, SharedValue } from 'shmsync'
import { beforeAll, expect, test } from 'vitest'
import { startProcess, tempPath, tempRegion, thrownBy } from '../support/index.mjs'
import { buildRelease, LAST_OF_FORMAT_1 } from './release.mjs'

let release
beforeAll(async () => void (release = await buildRelease(LAST_OF_FORMAT_1)))

/** A process in which `state.old` is the release. */
async function startOlder() {
  const peer = startProcess()
  await peer.run(({ state, require }, main) => void (state.old = require(main)), release)
  return peer
}

const openOld = ({ state }, path) => void (state.region = state.old.Region.open(path))

// The release refuses -0, and gives every object a prototype.
const json = fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value)))
const bytes = fc.uint8Array({ maxLength: 3000, size: 'max' })
const message = fc.oneof(
  json,
  bytes,
  bytes.map((it) => Buffer.from(it)),
)
const lockState = fc.constantFrom('free', 'held')
const anyObject = fc.oneof(
  fc.record({ kind: fc.constant('array'), bytes }),
  fc.record({ kind: fc.constant('value'), stores: fc.array(json, { minLength: 1 }) }),
  fc.record({
    kind: fc.constant('channel'),
    passed: fc.nat(30),
    messages: fc.array(message, { maxLength: 8 }),
    isClosed: fc.boolean(),
  }),
  fc.record({ kind: fc.constantFrom('mutex', 'rwMutex'), state: lockState }),
  fc.record({
    kind: fc.constant('keyedMutex'),
    keys: fc.uniqueArray(fc.string({ unit: 'binary' })),
  }),
  fc.record({ kind: fc.constant('semaphore'), permits: fc.integer({ min: 1, max: 2 ** 30 - 1 }) }),
  fc.record({ kind: fc.constant('waitGroup'), count: fc.nat(2 ** 30 - 1) }),
)

function writeRegions({ state }, regions) {
  const write = {
    array: (region, name, { bytes }) => region.array(name, Uint8Array, bytes.length).set(bytes),
    value(region, name, { stores }) {
      const value = region.value(name, { maxBytes: 10_000 })
      for (const stored of stores) value.store(stored)
    },
    channel(region, name, { passed, messages, isClosed }) {
      const channel = region.channel(name, { capacity: 8, maxBytes: 10_000 })
      for (let i = 0; i < passed; i++) channel.receive(channel.send(i))
      for (const sent of messages) channel.send(sent)
      if (isClosed) channel.close()
    },
    mutex: (region, name, { state }) => (
      region.mutex(name),
      state === 'held' && region.mutex(name).lock()
    ),
    rwMutex: (region, name, { state }) =>
      region.rwMutex(name)[state === 'held' ? 'lock' : 'rlock'](),
    keyedMutex(region, name, { keys }) {
      const keyed = region.keyedMutex(name)
      for (const key of keys) keyed.lock(key)
    },
    semaphore: (region, name, { permits }) => region.semaphore(name, permits).acquire(permits),
    waitGroup: (region, name, { count }) => region.waitGroup(name).add(count),
  }
  return regions.map(({ path, objects }) => {
    const region = state.old.Region.open(path)
    objects.forEach((object, index) => write[object.kind](region, `object ${index}`, object))
    return region.inspect().objects.map(({ version }) => version)
  })
}

function expectLock(lock, isAbandoned, owner) {
  if (!isAbandoned) return lock.withLock(() => {}, { timeout: 0 })
  expect(thrownBy(() => lock.lock({ timeout: 0 }))).toMatchObject({ owner })
}

const expectKept = {
  array: (region, name, { bytes }) =>
    expect([...region.array(name, Uint8Array, bytes.length)]).toEqual([...bytes]),
  value(region, name, { stores, version }) {
    const value = region.value(name, { maxBytes: 10_000 })
    expect([value.load(), value.version]).toEqual([stores.at(-1), version])
  },
  channel(region, name, { messages, isClosed }) {
    const channel = region.channel(name)
    expect(channel.inspect()).toMatchObject({ capacity: 8, closed: isClosed })
    expect(messages.map(() => channel.tryReceive())).toEqual(messages)
    expect(channel.length).toBe(0)
  },
  mutex: (region, name, { state, owner }) =>
    expectLock(region.mutex(name), state === 'held', owner),
  rwMutex: (region, name, { state, owner }) =>
    expectLock(region.rwMutex(name), state === 'held', owner),
  keyedMutex(region, name, { keys, owner }) {
    for (const key of keys) expectLock(region.keyedMutex(name).locker(key), true, owner)
    expect(region.keyedMutex(name).inspect().keys).toHaveLength(keys.length)
  },
  semaphore: (region, name, { permits }) => expect(region.semaphore(name).available).toBe(permits),
  waitGroup: (region, name, { count }) => expect(region.waitGroup(name).count).toBe(count),
}

test('whatever a killed process of the release has left opens whole', async () => {
  const contents = await fc.sample(fc.array(anyObject, { maxLength: 40, size: 'max' }), {
    seed: 1,
    numRuns: 40,
  })
  const regions = contents.map((objects) => ({ path: tempPath(), objects }))
  const older = await startOlder()
  const versions = await older.run(writeRegions, regions)
  await older.kill()

  for (const [number, { path, objects }] of regions.entries()) {
    expect(readFileSync(path).readUInt32LE(12)).toBe(1)
    const region = tempRegion(path)
    // This shows up any copy whose storage is taken for free.
    const filler = region.channel('filler', { capacity: 1000 })
    for (let i = 0; i < 1000; i++) filler.send(Buffer.alloc(2000, 0xff))
    expect(region.inspect().objects).toHaveLength(objects.length + 1)
    for (const [index, object] of objects.entries()) {
      const known = { ...object, owner: older.id, version: versions[number][index] }
      expectKept[object.kind](region, `object ${index}`, known)
    }
  }
})

test('while older processes have it open it is refused, with their pids, and they go on', async () => {
  const path = tempPath()
  const [first, second] = await Promise.all([startOlder(), startOlder()])
  for (const peer of [first, second]) await peer.run(openOld, path)
  const store = ({ state }, value) => state.region.value('value').store(value)

  const error = thrownBy(() => Region.open(path))
  expect(error.code).toBe('ERR_SYNC_REGION_VERSION')
  const pids = [first.pid, second.pid].sort((a, b) => a - b)
  expect(error.message).toContain(`(pids ${pids.join(', ')}). Stop every process`)
  await first.run(store, 'from the first')
  await first.kill()
  expect(thrownBy(() => Region.open(path, { resetIfUnused: true })).message).toContain(
    `(pid ${second.pid})`,
  )
  await second.run(store, 'from the second')
  await second.run(({ state }) => state.region.close())
  expect(tempRegion(path).value('value').load()).toBe('from the second')
})

test('the release refuses a converted file, whose handles go on working and whose arrays are left behind', async () => {
  const path = tempPath()
  const older = await startOlder()
  await older.run(openOld, path)
  const handle = await older.run(({ state }) => {
    state.array = state.region.array('array', Int32Array, 1).fill(5)
    const { handle } = state.region.value('value', { initial: 'kept' })
    state.region.close()
    return handle
  })

  const region = tempRegion(path)
  expect(SharedValue.from(handle).load()).toBe('kept')
  await older.run(({ state }) => void (state.array[0] = 7))
  expect(region.array('array', Int32Array, 1)[0]).toBe(5)
  await expect(older.run(openOld, path)).rejects.toMatchObject({ code: 'ERR_SYNC_REGION_VERSION' })
})

test('older and newer openers that race never use the file together', async () => {
  const older = await startOlder()
  const newer = startProcess()
  const add = ({ state, Region }, path, startAt) => {
    while (Date.now() < startAt);
    try {
      const region = (state.old?.Region ?? Region).open(path)
      region.value('value').update((count) => count + 1)
      region.close()
      return 1
    } catch (error) {
      if (error.code === 'ERR_SYNC_REGION_VERSION') return 0
      throw error
    }
  }
  for (let round = 0; round < 20; round++) {
    const path = tempPath()
    await older.run(openOld, path)
    await older.run(
      ({ state }) => void (state.region.value('value', { initial: 0 }), state.region.close()),
    )
    const startAt = Date.now() + 5
    const added = await Promise.all([older, newer].map((peer) => peer.run(add, path, startAt)))
    expect(tempRegion(path).value('value').load()).toBe(added[0] + added[1])
  }
})

test('older and newer openers never both make one file', async () => {
  const peers = [await startOlder(), startProcess()]
  const hold = ({ state, Region }, path, startAt) => {
    while (process.hrtime.bigint() < startAt);
    try {
      state.region = (state.old?.Region ?? Region).open(path)
      return 'opened'
    } catch (error) {
      state.region = undefined
      return error.code
    }
  }
  for (let round = 0; round < 300; round++) {
    const path = tempPath()
    const startAt = process.hrtime.bigint() + 2_000_000n
    const seen = await Promise.all(peers.map((peer) => peer.run(hold, path, startAt)))
    expect(seen).toEqual(expect.arrayContaining(['ERR_SYNC_REGION_VERSION', 'opened']))
    await Promise.all(peers.map((peer) => peer.run(({ state }) => state.region?.close())))
  }
})
