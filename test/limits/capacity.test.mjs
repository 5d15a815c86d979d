// Reaching and passing the large limits of docs/reference/limits.md.
import { expect, test } from 'vitest'
import { startWorker, tempPath } from '../support/index.mjs'
import { expectLinear, startCapped } from './support.mjs'

test('a region takes 2,047 threads, and another when one has left', async () => {
  const path = tempPath()
  const crowd = await startCapped()
  // Each of these joins as a thread does, without the megabytes that a worker costs.
  await crowd.run(({ state }, path) => {
    const native = state.addon()
    const seats = Array.from({ length: 2046 }, () =>
      native.joinRegion({ path, create: true, mode: 0o600 }),
    )
    state.leave = () => native.leave(seats.pop())
  }, path)
  const use = ({ Region }, path) =>
    Region.open(path)
      .mutex('m')
      .withLock(() => 'in')
  expect(await startWorker().run(use, path)).toBe('in')

  const late = startWorker()
  await expect(late.run(use, path)).rejects.toMatchObject({
    code: 'ERR_SYNC_REGION_FULL',
    message: expect.stringContaining('2047 threads'),
  })
  await crowd.run(({ state }) => state.leave())
  expect(await late.run(use, path)).toBe('in')
})

test('131,072 objects are made, found again and listed', async () => {
  const makeObjects = ({ Region, state, require }, count, path) => {
    const start = state.cpu()
    const first = Region.open(path + count)
    for (let i = 0; i < count; i++) first.waitGroup(`group ${i}`).add(i)
    first.close()
    const region = Region.open(first.path)
    for (let i = 0; i < count; i++) {
      if (region.waitGroup(`group ${i}`).count !== i) throw new Error(`Group ${i} has changed`)
    }
    if (region.inspect().objects.length !== count) throw new Error('Not all are listed')
    return { cpu: state.cpu() - start, file: require('node:fs').statSync(region.path).size }
  }
  const { file } = await expectLinear(2 ** 17, makeObjects, tempPath())
  expect(file / 2 ** 17).toBeLessThan(150)
})

test('a thread has counted holds of 65,536 primitives, and of others once it has released them', async () => {
  const holdShares = async ({ RWMutex, Semaphore, WaitGroup, state }, count) => {
    const start = state.cpu()
    const locks = Array.from({ length: count }, () => new RWMutex())
    const takeOthers = () =>
      Promise.allSettled([
        new RWMutex().withRLockAsync(() => {}),
        new Semaphore(1).withPermitAsync(() => {}),
        new WaitGroup().go(() => {}),
      ])
    for (const lock of locks) lock.rlock()
    const whileHeld = await takeOthers()
    for (const lock of locks) lock.runlock()
    const refusals = [...whileHeld, ...(await takeOthers())].map(({ reason }) => reason?.toString())
    const isRight = (refusal, i) =>
      i < 3 && count === 65536 ? /^RangeError: .* at most 65536 /.test(refusal) : !refusal
    if (!refusals.every(isRight)) throw new Error(`With ${count} held: ${refusals.join('; ')}`)
    return { cpu: state.cpu() - start }
  }
  await expectLinear(65536, holdShares)
})

test('an array of 2 GiB is shared to its last byte, and a larger one refused', async () => {
  const path = tempPath()
  const write = ({ Region }, path) =>
    void (Region.open(path).array('a', Uint8Array, 2 ** 31)[2 ** 31 - 1] = 7)
  await (await startCapped()).run(write, path)
  const read = ({ Region, state }, path) => [
    Region.open(path)
      .array('a', Uint8Array, 2 ** 31)
      .at(-1),
    state.refusal(() => Region.open(path).array('b', Float64Array, 2 ** 28 + 1)),
  ]
  expect(await (await startCapped()).run(read, path)).toEqual([
    7,
    expect.stringMatching(/^RangeError: length .* 268435456, not 268435457/),
  ])
})

test('a region refuses to pass 64 GiB before it takes any storage', async () => {
  const growPast = ({ Region, require, state }, path) => {
    const native = state.addon()
    const { index } = require('./internals.cjs').accessOf(Region.open(path).mutex('m')).local.member
    // No public call asks for so much at once.
    const refusal = state.refusal(() => native.findOrMakeObject(index, 'a', 1, 2 ** 36, 1, 2 ** 36))
    return [refusal, require('node:fs').statSync(path).size < 2 ** 20]
  }
  expect(await (await startCapped()).run(growPast, tempPath())).toEqual([
    expect.stringMatching(/^ERR_SYNC_REGION_FULL: .* 64 GiB/),
    true,
  ])
})

test('keys in process memory stop when the system gives no more, and can be released', async () => {
  const holdKeys = ({ KeyedMutex, state }) => {
    const keys = new KeyedMutex()
    const keyOf = (i) => `${i}`.padEnd(1024)
    let held = 0
    const refusal = state.refusal(() => {
      for (; ; held++) keys.lock(keyOf(held))
    })
    keys.unlock(keyOf(0))
    return { refusal, held, again: keys.tryLock(keyOf(0)) }
  }
  const { refusal, held, again } = await (await startCapped(2048)).run(holdKeys)
  expect(refusal).toMatch(/^ERR_SYNC_REGION_FULL: .* cannot get memory/)
  expect(held).toBeGreaterThan(260_000)
  expect(again).toBe(true)
})

test('a million keys, taken in turn, take the memory of a few', async () => {
  const takeKeys = ({ Region, state, require }, count, path) => {
    const keys = Region.open(path + count).keyedMutex('keys')
    const start = state.cpu()
    for (let i = 0; i < count; i++) keys.withLock(`${i}`, () => {})
    return { cpu: state.cpu() - start, file: require('node:fs').statSync(path + count).size }
  }
  expect((await expectLinear(1e6, takeKeys, tempPath())).file).toBeLessThan(2 ** 20)
})

test('a message and a value of 256 MiB arrive whole, and a byte more is refused', async () => {
  const maxBytes = 2 ** 28
  const send = ({ Region, state }, path, maxBytes) => {
    const channel = Region.open(path).channel('channel', { capacity: 1, maxBytes })
    const bytes = Buffer.alloc(maxBytes + 1, 'abc')
    const refusal = state.refusal(() => channel.send(bytes))
    channel.send(bytes.subarray(1))
    return [channel.receive().equals(bytes.subarray(1)), refusal]
  }
  const store = ({ Region, state }, path, maxBytes) => {
    const value = Region.open(path).value('value', { maxBytes })
    value.store('x'.repeat(maxBytes))
    state.heap()
    const refusal = state.refusal(() => value.store('x'.repeat(maxBytes + 1)))
    state.heap()
    return [value.load().length === maxBytes, refusal]
  }
  for (const use of [send, store]) {
    const peer = await startCapped(2560)
    expect(await peer.run(use, tempPath(), maxBytes)).toEqual([
      true,
      expect.stringMatching(/^RangeError: .* 268435456, too few for 268435457 bytes/),
    ])
    await peer.kill()
  }
})

test('a channel of the largest capacity reserves nothing, and a larger one is refused', async () => {
  const make = ({ Region, state, require }, path) => {
    const region = Region.open(path)
    const largest = 2 ** 31
    const channel = region.channel('a', { capacity: largest, maxBytes: 8 })
    channel.send(7)
    const refusal = state.refusal(() => region.channel('b', { capacity: largest + 1, maxBytes: 8 }))
    return [channel.receive(), require('node:fs').statSync(path).size < 2 ** 20, refusal]
  }
  expect(await (await startCapped()).run(make, tempPath())).toEqual([
    7,
    true,
    expect.stringMatching(/^RangeError: capacity .* 2147483648/),
  ])
})
