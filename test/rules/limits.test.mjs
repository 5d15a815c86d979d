// The limits of docs/reference/limits.md that are quick to reach and pass. The rest are in ../limits/.
import { statSync } from 'node:fs'
import {
  Channel,
  KeyedMutex,
  Once,
  Region,
  RWMutex,
  Semaphore,
  SharedValue,
  WaitGroup,
} from 'shmsync'
import { expect, test } from 'vitest'
import { accessOf } from '../support/internals.cjs'
import { afterTest, tempName, tempRegion, thrownBy } from '../support/index.mjs'

const MAX_COUNT = 2 ** 30 - 1

function expectPastLimit(action, limit) {
  const error = thrownBy(action)
  expect(error).toBeInstanceOf(RangeError)
  expect(error.message).toContain(String(limit))
}

test('an empty region takes 320 KiB', () => {
  expect(statSync(tempRegion().path).size).toBe(320 * 1024)
})

test("a region's name has 200 characters", () => {
  const name = tempName().padEnd(200, 'x')
  afterTest(() => Region.remove(name))
  expect(tempRegion(name).path).toContain(name)
  expectPastLimit(() => Region.open(`${name}x`), 200)
})

test("an object's name has 255 bytes", () => {
  const region = tempRegion()
  const name = '€'.repeat(85)
  region.mutex(name)
  expectPastLimit(() => region.mutex(`${name}x`), 255)
  expect(region.inspect().objects).toMatchObject([{ name }])
})

test('a key has 1,024 code units, all of which count', () => {
  const keys = new KeyedMutex()
  const stem = 'x'.repeat(1023)
  expect(['a', 'b', 'a'].map((last) => keys.tryLock(stem + last))).toEqual([true, true, false])
  expectPastLimit(() => keys.lock(`${stem}🔑`), 1024)
})

test('a semaphore has 2^30 - 1 permits', () => {
  const semaphore = new Semaphore(MAX_COUNT)
  semaphore.acquire(MAX_COUNT - 1)
  expect([semaphore.tryAcquire(), semaphore.tryAcquire()]).toEqual([true, false])
  semaphore.release(MAX_COUNT)
  expect(semaphore.available).toBe(MAX_COUNT)
  expectPastLimit(() => new Semaphore(MAX_COUNT + 1), MAX_COUNT)
})

test('a WaitGroup counts to 2^30 - 1', () => {
  const group = new WaitGroup()
  group.add(MAX_COUNT)
  expectPastLimit(() => group.add(), MAX_COUNT)
  expect(group.count).toBe(MAX_COUNT)
})

test('a thread reads one lock 2^30 - 1 times over', () => {
  const rw = new RWMutex()
  rw.rlock()
  // As a billion more calls would leave it.
  const { state } = accessOf(rw)
  state.lease.words[3] = 2 * (state.lease.held = state.bare = MAX_COUNT - 1)
  rw.rlock()
  expectPastLimit(() => rw.rlock(), MAX_COUNT)
  expect(rw.inspect().readers).toMatchObject([{ count: MAX_COUNT }])
})

test('maxBytes is at most 256 MiB', () => {
  expectPastLimit(() => new Channel({ capacity: 1, maxBytes: 2 ** 28 + 1 }), 2 ** 28)
  expectPastLimit(() => new SharedValue({ maxBytes: 2 ** 28 + 1 }), 2 ** 28)
})

test("a Once keeps 472 bytes of a failure's message, in whole characters", () => {
  const once = new Once()
  const fail = () => {
    throw new Error('€'.repeat(1000))
  }
  thrownBy(() => once.do(fail))
  expect(thrownBy(() => once.do(fail)).message).toMatch(/: €{157}$/)
})
