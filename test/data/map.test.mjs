// What each call of a SharedMap does.
import * as fc from 'fast-check'
import { SharedMap } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { spaces, tempPath, tempRegion, threads } from '../support/index.mjs'
import { coded } from '../support/stage.mjs'
import { carriedValue } from '../support/values.mjs'
import { KIB, makeMap, MIB, peerOf, randomFrom, stopClock } from './maps.mjs'

/** A Map with deadlines, written straight from the manual. */
class Model {
  #entries = new Map()
  #live(key) {
    const entry = this.#entries.get(key)
    return entry?.deadline > Date.now() ? entry : undefined
  }
  get = (key) => this.#live(key)?.value
  load = this.get
  has = (key) => this.#live(key) !== undefined
  expiresAt = (key) => this.#live(key)?.deadline
  set(key, value, { ttl = Infinity }) {
    this.#entries.set(key, { value, deadline: Date.now() + ttl })
  }
  delete(key) {
    const had = this.has(key)
    this.#entries.delete(key)
    return had
  }
  take(key) {
    const value = this.get(key)
    this.delete(key)
    return value
  }
  expire(key, ttl) {
    const entry = this.#live(key)
    if (entry) entry.deadline = Date.now() + ttl
    return entry !== undefined
  }
  getOrInsert(key, value, options) {
    if (this.has(key)) return this.get(key)
    this.set(key, value, options)
    return value
  }
  getOrCompute = (key, fn, options) => this.getOrInsert(key, fn(), options)
  update(key, fn, options) {
    const value = fn(this.get(key))
    if (value === undefined) this.delete(key)
    else if (this.has(key)) this.#live(key).value = value
    else this.set(key, value, options)
    return value
  }
  increment(key, by, options) {
    if (this.has(key) && typeof this.get(key) !== 'number') throw new TypeError('not a number')
    return this.update(key, (sum = 0) => sum + by, options)
  }
  clear = () => this.#entries.clear()
  entries = () => [...this.#entries.keys()].filter(this.has).map((key) => [key, this.get(key)])
}

function outcome(target, method, args) {
  try {
    const result = target[method](...args)
    return method === 'set' ? undefined : result
  } catch (error) {
    if (error instanceof TypeError) return 'TypeError'
    throw error
  }
}

describe.for(spaces)('between $name', (space) => {
  test.for([
    { maxBytes: 64 * KIB, keys: 30, longest: 1500 },
    { maxBytes: 2 * MIB, keys: 3000, longest: 1500 },
    { maxBytes: 64 * MIB, keys: 100, longest: 40_000 },
  ])('random calls agree with a Map, in $maxBytes bytes', ({ maxBytes, keys, longest }) => {
    const clock = stopClock()
    const [map, model] = [makeMap(space, { maxBytes }), new Model()]
    const random = randomFrom(maxBytes + keys)
    const pick = (...choices) => choices[random(choices.length)]
    for (let step = 0; step < 12_000; step++) {
      const index = random(keys)
      const key = `${index % 3 ? 'k' : 'ключ'}${index}`.padEnd(index % 19, '.')
      const text = () => `${step}`.padEnd(random(random(10) === 0 ? longest : 40), '-')
      const value = random(3) === 0 ? step : text()
      const options = { ttl: pick(undefined, undefined, random(50), random(5000)) }
      const [method, ...args] = pick(
        ...['get', 'load', 'load', 'has', 'expiresAt', 'delete', 'take'].map((name) => [name, key]),
        ['set', key, value, options],
        ['set', key, value, options],
        ['getOrInsert', key, value, options],
        ['getOrCompute', key, () => value, options],
        ['update', key, (old) => (old === undefined || step % 4 ? value : undefined), options],
        ['increment', key, random(5), options],
        ['expire', key, options.ttl ?? Infinity],
      )
      const [got, wanted] = [outcome(map, method, args), outcome(model, method, args)]
      if (got !== wanted) expect(got, `${method}(${key}) at step ${step}`).toBe(wanted)
      clock.now += random(2)
      if (step % 2000 !== 1999) continue
      expect(new Map(map)).toEqual(new Map(model.entries()))
      expect(map.size).toBeGreaterThanOrEqual(model.entries().length)
      expect(map.inspect().storedBytes).toBeLessThanOrEqual(maxBytes)
      if (random(3) === 0) for (const target of [map, model]) target.clear()
    }
  })

  test('another thread sees each write, by get and by load', async () => {
    const map = makeMap(space)
    const peer = await peerOf(space, map)
    const seen = () => peer.run(({ state }) => [state.map.get('k'), state.map.load('k')])
    for (const [write, value] of [
      [() => map.set('k', { a: 1 }), { a: 1 }],
      [() => map.set('k', 1), 1],
      [() => map.increment('k'), 2],
      [() => map.expire('k', 0), undefined],
      [() => map.set('k', null), null],
      [() => map.clear(), undefined],
      [() => map.set('k', 'again'), 'again'],
      [() => map.delete('k'), undefined],
    ]) {
      write()
      expect(await seen()).toEqual([value, value])
    }
  })

  test('grows through many tables, and shrinks again', () => {
    const map = makeMap(space, { maxBytes: 8 * MIB })
    const count = 80_000
    for (let i = 0; i < count; i++) map.set(`${i}`, i)
    expect(map.size).toBe(count)
    expect(map.inspect().storedBytes / count).toBeLessThan(48 + '12345'.length + 8)
    let sum = 0
    for (const [key, value] of map) sum += Number(key) === value ? map.take(key) : NaN
    expect([sum, map.size]).toEqual([(count * (count - 1)) / 2, 0])
    expect(map.inspect().storedBytes).toBeLessThan(MIB / 2)
  })
})

test('any value that can be carried comes back as it was', async () => {
  const map = new SharedMap()
  const roundTrip = fc.property(carriedValue, (value) => {
    map.set('key', value)
    expect([map.get('key'), map.load('key'), map.load('key')]).toEqual([value, value, value])
  })
  await fc.assert(roundTrip, { seed: 1, numRuns: 200 })
})

test('keys are compared exactly', () => {
  const map = new SharedMap()
  const keys = ['', '\0', '\0\0', 'a', '\0a', 'a\0', 'A', 'é', 'e\u0301', '\u0100', '\0\x01']
  keys.push('\x01\0', '\ud800', '\udc00', '\ufffd', '\ufeff', '__proto__')
  keys.push('x'.repeat(1024), `${'x'.repeat(1023)}y`, '語'.repeat(1024))
  keys.forEach((key, index) => map.set(key, index))
  expect(new Map(map)).toEqual(new Map(keys.map((key, index) => [key, index])))
})

test('bad arguments throw, and change nothing', async () => {
  const map = new SharedMap({ maxBytes: MIB }).set('k', 'old')
  for (const method of ['get', 'load', 'has', 'expiresAt', 'set', 'delete', 'take', 'increment']) {
    expect(() => map[method](1, 1)).toThrow(/key must be a string/)
    expect(() => map[method]('x'.repeat(1025), 1)).toThrow(/at most 1024 UTF-16 code units/)
  }
  for (const [call, error] of [
    [() => map.set('k', undefined), TypeError],
    [() => map.set('k', { f() {} }), TypeError],
    [() => map.set('k', Buffer.alloc(MIB / 8 + 1)), /an eighth of its maxBytes/],
    [() => map.set('k', 1, { ttl: -1 }), RangeError],
    [() => map.set('k', 1, { ttl: NaN }), RangeError],
    [() => map.set('k', 1, { ttl: '5' }), TypeError],
    [() => map.set('k', 1, { tll: 5 }), /Unknown option 'tll'/],
    [() => map.delete('k', { ttl: 5 }), TypeError],
    [() => map.expire('k'), TypeError],
    [() => map.increment('k'), /'k' .* is not a number/],
    [() => map.increment('n', NaN), RangeError],
    [() => map.increment('n', 1n), TypeError],
    [() => map.update('k', async () => 1), /must be synchronous/],
    [() => map.update('k', () => Promise.resolve(1)), /must be synchronous/],
    [() => map.getOrCompute('n', () => Promise.resolve(1)), /getOrComputeAsync/],
    [() => map.getOrCompute('n', () => undefined), TypeError],
    [() => new SharedMap({ maxBytes: 1000 }), RangeError],
    [() => new SharedMap({ evict: 1 }), TypeError],
  ]) {
    expect(call).toThrow(error)
  }
  await expect(map.getOrComputeAsync('n', 5)).rejects.toThrow(TypeError)
  expect([[...map], map.size]).toEqual([[['k', 'old']], 1])
})

test('get gives a fresh copy, and load one frozen object for as long as the entry is unchanged', () => {
  const map = new SharedMap({ maxBytes: 64 * KIB }).set('k', { list: [1] })
  map.get('k').list.push(2)
  const loaded = map.load('k')
  expect([loaded, Object.isFrozen(loaded.list)]).toEqual([{ list: [1] }, true])
  // These move the entry, and change every stamp.
  for (let i = 0; i < 5000; i++) map.set(`other-${i % 300}`, `${i}`)
  map.expire('k', 1e6)
  expect(map.load('k')).toBe(loaded)

  map.set('k', { when: new Date(5) })
  map.load('k').when.setTime(6)
  expect(map.load('k')).toEqual({ when: new Date(5) })
})

test('however often a key is read, get gives the present value, and shares no part of it', () => {
  const map = new SharedMap()
  const text = (i, round) => `{"__proto__":{"i":${i}},"list":[[${round}],{"a":null}]}`
  for (let round = 0; round < 2; round++) {
    // More keys than a thread keeps templates for.
    for (let i = 0; i < 9000; i++) map.set(`${i}`, JSON.parse(text(i, round)))
    for (let read = 0; read < 3 * 9000; read++) {
      const i = read % 2 ? read % 9000 : Math.floor(read / 3)
      const value = map.get(`${i}`)
      if (JSON.stringify(value) !== text(i, round)) expect.fail(`key ${i} at read ${read}`)
      value.list[0].push(value.list[1].a++, value['__proto__'].i++)
    }
  }
})

test("load's cache is bounded", () => {
  const map = new SharedMap({ maxBytes: 128 * MIB })
  const keys = Array.from({ length: 40 }, (_, i) => `${i}`)
  const first = keys.map((key) => map.set(key, ['x'.repeat(MIB)]).load(key))
  const kept = keys.toReversed().filter((key) => map.load(key) === first[key])
  expect(kept.length).toBeGreaterThan(20)
  expect(kept.length).toBeLessThanOrEqual(32)
})

test('a full cache is not flushed by keys that are loaded once, and takes one that comes again', () => {
  const map = new SharedMap({ maxBytes: 128 * MIB })
  const loadNew = (key) => map.set(`${key}`, ['x'.repeat(MIB)]).load(`${key}`)
  const loaded = Array.from({ length: 80 }, (_, key) => loadNew(key))
  expect(loaded.every(Object.isFrozen)).toBe(true)
  expect(map.load('0')).toBe(loaded[0])
  const again = map.load('79')
  expect([again === loaded[79], again === map.load('79')]).toEqual([false, true])
})

test("the map's ttl is the default of that object alone", () => {
  const { now } = stopClock()
  const map = new SharedMap({ ttl: 500 }).set('a', 1).set('b', 1, { ttl: Infinity })
  SharedMap.from(map.handle).set('c', 1)
  SharedMap.from(map.handle, { ttl: 7 }).increment('d')
  const deadlines = ['a', 'b', 'c', 'd'].map((key) => map.expiresAt(key))
  expect(deadlines).toEqual([now + 500, Infinity, Infinity, now + 7])
})

test('update runs again after another write, and not for a NaN that is unchanged', () => {
  const map = makeMap(threads).set('n', 1)
  const seen = []
  map.update('n', (n) => {
    if (seen.push(n) === 1) map.increment('n')
    return n * 10
  })
  expect([seen, map.get('n')]).toEqual([[1, 2], 20])
  map.set('n', Infinity - Infinity)
  expect(map.update('n', String)).toBe('NaN')
})

test('a ttl of 0 ends an entry even for a call that read the clock earlier', () => {
  const clock = stopClock()
  const map = new SharedMap().set('k', 1)
  map.expire('k', 0)
  clock.now--
  expect([map.expire('k', 1000), map.has('k')]).toEqual([false, false])
})

test('one timeout covers all the runs of an update', () => {
  const map = new SharedMap().set('n', 0)
  const overtaken = () => -map.increment('n')
  expect(() => map.update('n', overtaken, { timeout: 5 })).toThrow(coded('TIMEOUT'))
  expect(map.get('n')).toBeGreaterThan(0)
})

describe('in a region', () => {
  test('entries and deadlines outlast a restart, which may change the settings', () => {
    const path = tempPath()
    const before = tempRegion(path)
    const deadline = before.map('m', { maxBytes: MIB }).set('k', 1, { ttl: 1e6 }).expiresAt('k')
    expect(() => before.map('m', { evict: true })).toThrow(coded('REGION_MISMATCH'))
    before.close()
    const map = tempRegion(path).map('m', { maxBytes: 2 * MIB, evict: true })
    expect([map.get('k'), map.expiresAt('k')]).toEqual([1, deadline])
    expect(map.inspect()).toMatchObject({ entries: 1, maxBytes: 2 * MIB, evict: true })
  })

  test.for([
    ['closed', (region) => region.close(), 'REGION_CLOSED'],
    ['deleted', (region) => region.delete('m'), 'REGION_REMOVED'],
  ])('every call throws once it is %s', ([, end, code]) => {
    const region = tempRegion()
    const map = region.map('m').set('k', 1)
    map.load('k')
    end(region)
    for (const method of ['get', 'load', 'has', 'delete', 'take', 'increment'])
      expect(() => map[method]('k')).toThrow(coded(code))
    for (const call of [() => map.set('k', 1), () => map.size, () => [...map], () => map.clear()])
      expect(call).toThrow(coded(code))
  })
})
