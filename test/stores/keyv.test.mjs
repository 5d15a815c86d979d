import { createCache } from 'cache-manager'
import { Keyv } from 'keyv'
import { KeyvStore } from 'shmsync/keyv'
import { describe, expect, test, vi } from 'vitest'
import { until } from '../support/index.mjs'
import { fill, SMALL, tempMap } from './support.mjs'

const HOUR = 3_600_000
const hoursLeft = (map) =>
  [...map.keys()]
    .map((key) => Math.round((map.expiresAt(key) - Date.now()) / HOUR))
    .sort((a, b) => a - b)
const entriesOf = async (keyv) => new Map(await Array.fromAsync(keyv.iterator()))

describe('under Keyv', () => {
  const keyvOn = (map = tempMap(), options = {}, prefix = 'keyv:') =>
    new Keyv(new KeyvStore(map, { prefix }), options)

  test('values are shared, until they are deleted', async () => {
    const map = tempMap()
    const [one, other] = [keyvOn(map), keyvOn(map)]
    for (const value of [{ a: [1, null] }, '', 0, false, null, Buffer.from('é'), ':base64:']) {
      expect(await one.set('a', value)).toBe(true)
      expect(await other.get('a')).toEqual(value)
    }
    expect([await other.has('a'), await other.has('b')]).toEqual([true, false])
    expect([await other.delete('a'), await one.delete('a')]).toEqual([true, false])
    await one.disconnect()
    expect(await other.get('a')).toBeUndefined()
  })

  test('the map enforces each time to live, and its own where there is none', async () => {
    const map = tempMap({ ttl: 9 * HOUR })
    const keyv = keyvOn(map)
    await keyv.set('brief', 0, 20)
    await keyv.set('a', 0, HOUR)
    await keyv.setMany([
      { key: 'b', value: 0, ttl: 2 * HOUR },
      { key: 'c', value: 0 },
    ])
    await until(() => hoursLeft(map).length === 3)
    expect(hoursLeft(map)).toEqual([1, 2, 9])
    expect(await keyv.delete('brief')).toBe(false)
  })

  test('the calls on many keys answer for each', async () => {
    const keyv = keyvOn()
    const entries = ['a', 'b', 'c'].map((key) => ({ key, value: key }))
    expect(await keyv.setMany(entries)).toEqual([true, true, true])
    expect(await keyv.getMany(['b', 'x', 'a'])).toEqual(['b', undefined, 'a'])
    expect(await keyv.deleteMany(['a', 'x'])).toEqual([true, false])
    expect(await keyv.deleteMany(['b'])).toEqual([true])
    expect(await keyv.hasMany(['a', 'b', 'c'])).toEqual([false, false, true])
  })

  test('clear touches one namespace of one prefix', async () => {
    const map = tempMap()
    const namespaces = [undefined, 'a', 'a:', 'a\0', 'ab']
    const all = [
      ...namespaces.map((namespace) => keyvOn(map, namespace && { namespace })),
      keyvOn(map, { namespace: 'a' }, 'keyv:a'),
    ]
    for (const [index, keyv] of all.entries()) await keyv.set('key', index)
    for (const [index, keyv] of all.entries()) {
      expect(await keyv.get('key')).toBe(index)
      await keyv.clear()
      expect(map.size).toBe(all.length - index - 1)
    }
  })

  test("iteration gives a namespace's entries, with keys of any length", async () => {
    const map = tempMap()
    const [plain, named] = [{}, { namespace: 'n' }].map((it) => new Keyv(new KeyvStore(map), it))
    const lengths = [1, 1012, 1013, 1014, 1015, 1016, 5000]
    const entries = new Map(lengths.map((length) => ['k'.repeat(length), length]))
    for (const [key, value] of entries) await named.set(key, value)
    await plain.set('other', 0)
    expect(await entriesOf(named)).toEqual(entries)
    expect(await named.getMany([...entries.keys()])).toEqual(lengths)
    expect(await entriesOf(plain)).toEqual(new Map([['other', 0]]))
  })

  test('a full map is reported once, and loses nothing', async () => {
    const map = tempMap(SMALL)
    const keyv = keyvOn(map)
    const errors = []
    keyv.on('error', ({ code }) => errors.push(code))
    await keyv.set('a', 1)
    fill(map)
    expect(await keyv.set('b', 2)).toBe(false)
    expect([errors, await keyv.get('a')]).toEqual([['ERR_SYNC_REGION_FULL'], 1])
  })
})

test('Keyv uses the store directly, and a deadline that has passed deletes', async () => {
  const store = new KeyvStore(tempMap())
  expect(new Keyv(store).store).toBe(store)
  expect(store.capabilities).toMatchObject({ compatible: true, expires: true })
  await store.set('a', 'value', Date.now() + HOUR)
  expect([await store.has('a'), await store.hasMany(['a', 'b'])]).toEqual([true, [true, false]])
  await store.set('a', 'value', Date.now())
  expect(await store.get('a')).toBeUndefined()
})

test('with no serialisation, values keep their types', async () => {
  const keyv = new Keyv(new KeyvStore(tempMap()), { serialization: false })
  const value = new Map([[1n, new Date()]])
  await keyv.set('a', value, HOUR)
  expect(await keyv.get('a')).toEqual(value)
})

test('cache-manager works on top', async () => {
  const map = tempMap()
  const [one, other] = [0, 1].map(() => createCache({ stores: [new Keyv(new KeyvStore(map))] }))
  const compute = vi.fn(() => ({ price: 42 }))
  for (const cache of [one, other]) {
    expect(await cache.wrap('a', compute, HOUR)).toEqual({ price: 42 })
  }
  expect(compute).toHaveBeenCalledOnce()
  expect(((await other.ttl('a')) - Date.now()) / HOUR).toBeCloseTo(1, 1)
  await one.mset([{ key: 'b', value: 2, ttl: 2 * HOUR }])
  expect(hoursLeft(map)).toEqual([1, 2])
  await other.mdel(['a'])
  expect(await one.mget(['a', 'b'])).toEqual([undefined, 2])
  await other.clear()
  expect(map.size).toBe(0)
})
