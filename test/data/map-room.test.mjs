// What a SharedMap does about maxBytes: refusing, cleaning, expiring and evicting.
import { statSync } from 'node:fs'
import { SharedMap } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { tempRegion } from '../support/index.mjs'
import { coded } from '../support/stage.mjs'
import { fill, KIB, MIB, randomFrom, stopClock } from './maps.mjs'

const TEXT = 'x'.repeat(100)

test('a map starts small', () => {
  const region = tempRegion()
  const map = region.map('map')
  for (let i = 0; i < 100; i++) map.set(`key-${i}`, TEXT)
  expect(map.inspect().storedBytes).toBeLessThan(56 * KIB)
})

describe.for([64 * KIB, 2 * MIB])('with maxBytes %d', (maxBytes) => {
  test('a full map refuses a new key, loses nothing, and goes on with the keys that it has', () => {
    const map = new SharedMap({ maxBytes })
    const count = fill(map, TEXT)
    expect(count * (TEXT.length + 9 + 48)).toBeGreaterThan(maxBytes * 0.8)
    expect(() => map.set('one key more', TEXT)).toThrow(/reached its maxBytes of \d+/)
    const random = randomFrom(1)
    for (let i = 0; i < 2 * count; i++) map.set(`key-${random(count)}`, TEXT)
    expect(map.inspect().storedBytes).toBeLessThanOrEqual(maxBytes)
    expect(map.values().reduce((whole, value) => whole + (value === TEXT), 0)).toBe(count)
    for (let i = 1; i <= 3; i++) map.delete(`key-${count - i}`)
    expect(map.set('another', TEXT).size).toBe(count - 2)
  })

  test.for([false, true])('half full, it never refuses or evicts (evict: %s)', (evict) => {
    const map = new SharedMap({ maxBytes, evict })
    const random = randomFrom(2)
    const live = []
    let bytes = 0
    let made = 0
    let most = 0
    for (const longest of [8, maxBytes / 8, 300, maxBytes / 100, 1, maxBytes / 8, 5000, 50]) {
      for (let written = 0; written < maxBytes;) {
        const entry = { key: `${made++}`, length: Math.floor(longest) - random(longest / 2) }
        const cost = entry.key.length + entry.length + 48
        // Deleting at random leaves a few old entries in every segment.
        while (bytes + cost > maxBytes / 2) {
          const index = random(live.length)
          map.delete(live[index].key)
          bytes -= live[index].cost
          live[index] = live.at(-1)
          live.pop()
        }
        map.set(entry.key, 'x'.repeat(entry.length))
        live.push({ ...entry, cost })
        bytes += cost
        written += cost
        if (made % 64 === 0 || cost > 1000) most = Math.max(most, map.inspect().storedBytes)
      }
    }
    expect(live.filter(({ key, length }) => map.get(key)?.length !== length)).toEqual([])
    expect(most).toBeLessThanOrEqual(maxBytes)
  })

  test.for([false, true])('expired entries give way, unasked (evict: %s)', (evict) => {
    const clock = stopClock()
    const map = new SharedMap({ maxBytes, evict })
    const count = Math.floor((maxBytes * 0.4) / 150)
    for (let i = 0; i < count; i++) map.set(`stays-${i}`, TEXT).set(`goes-${i}`, TEXT, { ttl: 10 })
    for (let round = 0; round < 4; round++) {
      clock.now += 10
      if (round % 2) for (let i = 0; i < count; i++) map.set(`${round}-${i}`, TEXT, { ttl: 10 })
      else for (const key of 'abc') map.set(key + round, Buffer.alloc(maxBytes / 8), { ttl: 10 })
    }
    expect([map.keys().toArray().length, map.inspect().evictions]).toEqual([2 * count, 0])
  })

  test.for(['get', 'load'])('a scan does not flush the keys that %s has read', (method) => {
    const map = new SharedMap({ maxBytes, evict: true })
    const capacity = Math.floor(maxBytes / 150)
    const hot = Array.from({ length: capacity / 3 }, (_, i) => `hot-${i}`)
    for (const key of hot) map.set(key, TEXT)[method](key)
    for (let i = 0; i < 4 * capacity; i++) map.set(`cold-${i}`, TEXT)
    expect(hot.filter((key) => !map.has(key))).toEqual([])
    const { entries, evictions, storedBytes } = map.inspect()
    expect(entries + evictions).toBe(hot.length + 4 * capacity)
    expect(storedBytes).toBeLessThanOrEqual(maxBytes)
  })

  test('an evicting map takes the largest value, and gives up old hot keys for new ones', () => {
    const map = new SharedMap({ maxBytes, evict: true })
    const count = Math.floor(maxBytes / 2 / 150)
    let hits = 0
    for (const era of ['old', 'new']) {
      for (let round = 0; round < 8; round++) {
        hits = 0
        for (let i = 0; i < count; i++)
          if (map.get(`${era}-${i}`)) hits++
          else map.set(`${era}-${i}`, TEXT)
      }
    }
    expect(hits / count).toBeGreaterThan(0.9)
    for (let i = 0; i < 20; i++)
      expect(map.set(`large-${i}`, Buffer.alloc(maxBytes / 8)).has(`large-${i}`)).toBe(true)
    expect(map.inspect().storedBytes).toBeLessThanOrEqual(maxBytes)
  })
})

test('the room of expired entries comes back long before the map is full', () => {
  const clock = stopClock()
  const map = new SharedMap()
  for (let i = 0; i < 200_000; i++, clock.now++) map.increment(`ip-${i}`, 1, { ttl: 1000 })
  expect(map.inspect().storedBytes).toBeLessThan(3 * MIB)
})

test('lowering maxBytes takes nothing away, and raising it makes room', () => {
  const region = tempRegion()
  const map = region.map('map', { maxBytes: 4 * MIB })
  for (let i = 0; i < 10_000; i++) map.set(`key-${i}`, TEXT)
  region.map('map', { maxBytes: 256 * KIB, resize: true })
  expect(() => map.set('new', TEXT)).toThrow(coded('REGION_FULL'))
  for (let i = 0; i < 10_000; i++) map.set(`key-${i}`, TEXT)
  expect(map.size).toBe(10_000)
  region.map('map', { maxBytes: 2 * MIB, resize: true })
  expect(map.set('new', TEXT).size).toBe(10_001)
})

test('the file stays the same size while the sizes of values change', () => {
  const region = tempRegion()
  const map = region.map('map', { maxBytes: 4 * MIB, evict: true })
  const random = randomFrom(3)
  for (let round = 0; round < 30; round++) {
    const longest = 2 ** (4 + random(16))
    for (let written = 0, length; written < MIB; written += length + 100)
      map.set(`${random(50_000)}`, 'x'.repeat((length = random(longest))))
  }
  expect(statSync(region.path).size).toBeLessThan(8 * MIB)
})

test('clear and region.delete give the storage to other objects', () => {
  const region = tempRegion()
  const sizes = ['a', 'b', 'c', 'd'].map((name, index) => {
    const map = region.map(name, { maxBytes: 2 * MIB })
    fill(map, TEXT)
    if (index % 2) map.clear()
    else region.delete(name)
    return statSync(region.path).size
  })
  expect(sizes.at(-1)).toBeLessThan(sizes[0] + MIB)
})

// A set of keys can collide only under a hash that its maker knows.
test('each map has a hash of its own', () => {
  const orders = [new SharedMap(), new SharedMap()].map((map) => {
    for (let i = 0; i < 50; i++) map.set(`${i}`, i)
    return [...map.keys()]
  })
  expect(orders[0]).not.toEqual(orders[1])
})
