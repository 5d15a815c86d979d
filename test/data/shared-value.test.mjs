import assert from 'node:assert/strict'
import { runInNewContext } from 'node:vm'
import * as fc from 'fast-check'
import { SharedValue } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { spaces, isWindows, processes, tempRegion, until } from '../support/index.mjs'
import { remote, remotes } from '../support/remote.mjs'
import { carriedValue, refused } from '../support/values.mjs'

const make = (space, options) =>
  space.make(
    (region) => region.value('value', options),
    () => new SharedValue(options),
  )

/** Stores values for ever, each one letter repeated a number of times that depends on the letter. */
function storeForEver({ state }) {
  for (let i = 0; ; i = (i + 1) % 26) state.it.store(String.fromCharCode(97 + i).repeat(30_000 + i))
}
const isWhole = (text) => text === text[0].repeat(30_000 + text.charCodeAt(0) - 97)

describe.for(spaces)('between $name', (space) => {
  test('a store is seen by every thread, and counted', async () => {
    const value = make(space, { initial: { level: 1 } })
    const peer = await remote(space, value)
    expect([await peer.call('load'), value.load(), value.version]).toEqual([
      { level: 1 },
      { level: 1 },
      0,
    ])
    await peer.call('store', ['two'])
    expect([value.load(), value.version]).toEqual([['two'], 1])
    value.store(null)
    expect([await peer.call('load'), value.version]).toEqual([null, 2])
  })

  test('any value comes back as it was', async () => {
    const value = make(space)
    const reader = SharedValue.from(value.handle)
    expect(reader.load()).toBe(null)
    const roundTrip = fc.property(carriedValue, (given) => {
      value.store(given)
      assert.deepEqual(reader.load(), given)
    })
    await fc.assert(roundTrip, { seed: 1, numRuns: 300 })
    value.store(runInNewContext('({ realm: ["another"] })'))
    expect(reader.load()).toEqual({ realm: ['another'] })
  })

  test('load returns a frozen copy, and the same one until a store', () => {
    const given = { list: [{ deep: 1 }] }
    const value = make(space, { initial: given })
    given.list[0].deep = 2
    const loaded = value.load()
    expect(loaded).toEqual({ list: [{ deep: 1 }] })
    expect([loaded, loaded.list, loaded.list[0]].every(Object.isFrozen)).toBe(true)
    expect(value.load()).toBe(loaded)
    value.store(given)
    expect(value.load()).toEqual({ list: [{ deep: 2 }] })
  })

  test('what freezing cannot protect is copied for each load', () => {
    const value = make(space, { initial: { at: new Date(1), bytes: Buffer.of(1) } })
    for (const given of [value.load(), value.update((old) => old)]) {
      given.at.setTime(2)
      given.bytes[0] = 2
    }
    expect(value.load()).toEqual({ at: new Date(1), bytes: Buffer.of(1) })
  })

  test.for(Object.keys(refused))('%s throws TypeError, and keeps the old value', (name) => {
    const value = make(space, { initial: 'old' })
    expect(() => value.store(refused[name])).toThrow(TypeError)
    expect(() => value.update(() => ({ nested: [refused[name]] }))).toThrow(TypeError)
    expect([value.load(), value.version]).toEqual(['old', 0])
  })

  test('the error says where the offending part is', () => {
    expect(() => make(space, { initial: { a: [1, Map] } })).toThrow(/\["a"\]\[1\] is a function/)
  })

  test('maxBytes counts the UTF-8 of a string, and more throws RangeError', () => {
    const value = make(space, { initial: '', maxBytes: 10 })
    for (const fits of ['1234567890', 'ééééé', '😀😀é']) {
      value.store(fits)
      expect(() => value.store(`${fits}x`)).toThrow(/maxBytes 10.*11 bytes/)
      expect(() => value.update((old) => old.repeat(100_000))).toThrow(RangeError)
      expect(value.load()).toBe(fits)
    }
    expect(() => make(space, { initial: 'too long', maxBytes: 4 })).toThrow(RangeError)
  })

  test('update returns the new value, and reruns its function if another writer gets in', () => {
    const value = make(space, { initial: { n: 1 } })
    const rival = SharedValue.from(value.handle)
    const seen = []
    const updated = value.update(({ n }) => {
      if (seen.push(n) === 1) rival.store({ n: 10 })
      return { n: n + 1 }
    })
    expect([seen, updated, rival.load(), value.version]).toEqual([[1, 10], { n: 11 }, { n: 11 }, 2])
    expect(Object.isFrozen(updated)).toBe(true)
  })

  test('an update that throws or is asynchronous changes nothing', () => {
    const value = make(space, { initial: 1 })
    expect(() => value.update(() => JSON.parse('{'))).toThrow(SyntaxError)
    expect(() => value.update(async () => 2)).toThrow(/synchronous/)
    expect(() => value.update(() => Promise.resolve(2))).toThrow(/synchronous/)
    expect(() => value.update(2)).toThrow(TypeError)
    expect([value.load(), value.version]).toEqual([1, 0])
  })

  test('concurrent updates each take effect once', async () => {
    const value = make(space, { initial: 0 })
    const peers = await remotes(4, space, value)
    const count = ({ state, block }) =>
      Array.from({ length: 2000 }, (_, round) => {
        let pauses = round % 100 === 0 ? 1 : 0
        return state.it.update((n) => (pauses-- > 0 && block(1), n + 1))
      })
    const results = await Promise.all(peers.map((peer) => peer.run(count)))
    expect([new Set(results.flat()).size, value.load(), value.version]).toEqual([8000, 8000, 8000])
  })

  test('a reader sees only whole values, while writers store and are killed', async () => {
    const value = make(space, { initial: 'a'.repeat(30_000) })
    for (let round = 0; round < 2; round++) {
      const writers = await remotes(3, space, value)
      for (const writer of writers) void writer.run(storeForEver)
      for (const writer of writers) {
        for (const enough = value.version + 500; value.version < enough;) {
          if (!isWhole(value.load())) expect.unreachable('a torn value')
        }
        await writer.kill()
      }
      expect(isWhole(value.load())).toBe(true)
    }
    expect(value.update(() => 'after')).toBe('after')
  })
})

test.skipIf(isWindows)('load never waits for writers that are stopped', async () => {
  const value = make(processes, { initial: 'a'.repeat(30_000) })
  const writers = await remotes(3, processes, value)
  for (const writer of writers) void writer.run(storeForEver)
  for (let round = 0; round < 20; round++) {
    const before = value.version
    await until(() => value.version > before + 10)
    for (const writer of writers) writer.stop()
    expect(isWhole(SharedValue.from(value.handle).load())).toBe(true)
    for (const writer of writers) writer.resume()
  }
})

test('in a region, the first initial value stands', () => {
  const region = tempRegion()
  region.value('value', { initial: 'first' })
  expect(region.value('value', { initial: 'second' }).load()).toBe('first')
})
