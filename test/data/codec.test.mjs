// The codec by itself. The tests of each primitive show that it uses it.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { runInNewContext } from 'node:vm'
import * as fc from 'fast-check'
import { build } from 'rolldown'
import { describe, expect, test } from 'vitest'
import { packageRoot, thrownBy } from '../support/index.mjs'
import { jsonValue } from '../support/json.mjs'
import { carriedValue, refused } from '../support/values.mjs'

const require = createRequire(join(packageRoot, 'dist/index.js'))

async function bundle(file) {
  const input = join(packageRoot, 'lib/data', file)
  const options = { input, platform: 'node', external: ['./serializers'], write: false }
  return (await build({ ...options, output: { format: 'cjs' } })).output[0].code
}
const sources = {
  codec: await bundle('codec.ts'),
  freeze: await bundle('freeze.ts'),
}

/** Loads a module as Jest would, given the `Function` of the realm to load it in. */
function load(name, RealmFunction = Function) {
  const exports = {}
  const inRealm = (id) => (id.startsWith('./') ? load(id, RealmFunction) : require(id))
  const source = sources[name] ?? readFileSync(require.resolve(name), 'utf8')
  RealmFunction('exports', 'require', source)(exports, inRealm)
  return exports
}

const codec = load('codec')
const { freeze } = load('freeze')
const owner = { label: 'Channel "c"' }
const NUMBER = 4

function stored(value, maxBytes = 2 ** 24, { encode } = codec) {
  const { tag, payload } = encode(owner, value, maxBytes)
  return { tag, bytes: Buffer.from(tag === NUMBER ? Float64Array.of(payload).buffer : payload) }
}
const carry = (value, by = codec) => by.decode(owner, '', stored(value, undefined, by))
const nest = (depth, wrap, core) => Array.from({ length: depth }).reduce(wrap, core)

describe('a value arrives as what it was', () => {
  test('any value, in each of the forms', async () => {
    const tags = new Set()
    const arrives = fc.property(carriedValue, (value) => {
      tags.add(stored(value).tag)
      assert.deepEqual(carry(value), value)
    })
    await fc.assert(arrives, { seed: 16, numRuns: 3000 })
    expect(tags).toEqual(new Set([0, 1, 2, 3, 4, 5, 6]))
  })

  test('cycles and shared parts', () => {
    const error = new Error('e')
    const value = { map: new Map(), set: new Set(), error, twice: Array(2).fill({}) }
    value.map.set(value, value.set.add(value))
    error.cause = value
    const copy = carry(value)
    expect(copy.map.get(copy).has(copy)).toBe(true)
    expect(copy.error.cause).toBe(copy)
    const twice = carry(value.twice)
    expect(twice[0]).toBe(twice[1])
  })

  test('errors keep their name, message, stack, cause, code and other properties', () => {
    class QuotaError extends RangeError {
      get name() {
        return 'QuotaError'
      }
    }
    const errors = [
      thrownBy(() => readFileSync(join(packageRoot, 'absent'))),
      thrownBy(() => Buffer.alloc(-1)),
      new QuotaError('over', { cause: new TypeError('inner') }),
      new AggregateError([new Error('one')], 'many'),
      AbortSignal.abort().reason,
    ]
    for (const error of errors) {
      const copy = carry(error)
      for (const key of ['name', 'message', 'stack', 'cause', 'code', 'errors'])
        assert.deepEqual(copy[key], error[key])
      expect(Object.entries(copy)).toEqual(Object.entries(error))
      expect(copy instanceof RangeError).toBe(error instanceof RangeError)
    }
  })

  test('a view brings only its own bytes, in memory of its own', () => {
    const { tag, bytes } = stored([Buffer.from('secret, text').subarray(8), -0])
    expect(bytes.includes('secret')).toBe(false)
    for (const kept of [{ tag, bytes }, stored([Buffer.from('text'), Int8Array.of(1)])]) {
      const copy = codec.decode(owner, '', kept)
      kept.bytes.fill(0)
      expect(copy[0].toString()).toBe('text')
    }
  })

  test('an array keeps its holes and its named properties, however long it is', () => {
    for (const array of [Object.assign(Array(2 ** 31), { 7: 1 }), /a/.exec('a')])
      assert.deepEqual(Object.entries(carry(array)), Object.entries(array))
    assert.deepEqual(carry(Object.assign(Array(1), { a: 1 })), Object.assign(Array(1), { a: 1 }))
  })

  test("from another realm, and as objects of the reader's own", () => {
    const realm = runInNewContext('globalThis', { Buffer, TextDecoder, TextEncoder })
    const guest = load('codec', realm.Function)
    const sources = [
      '({ a: [1] })',
      'Uint8Array.of(1)',
      '({ a: [new Date(1), new Map([[1, new Set([{}])]]), Int16Array.of(1)] })',
      '[/a/, new ArrayBuffer(1), new TypeError("e", { cause: {} }), Object.create(null)]',
    ]
    for (const source of sources) {
      const [ours, theirs] = [globalThis, realm].map((each) => each.Function(`return ${source}`)())
      for (const value of [ours, theirs]) {
        assert.deepEqual(carry(value), ours)
        assert.deepEqual(carry(value, guest), theirs)
      }
    }
  })
})

describe('or is refused', () => {
  test.for(Object.entries(refused))('%s, with where it is', ([, part]) => {
    expect(() => stored(part)).toThrow(TypeError)
    const value = { list: [0, new Map([['k', new Set([part])]])] }
    expect(() => stored(value)).toThrow(TypeError)
    expect(() => stored(value)).toThrow(`value["list"][1].get('k').values()[0]`)
  })

  test('undefined as the whole value', () => {
    expect(() => stored(undefined)).toThrow(/value is undefined/)
  })

  test.for([(inner) => [inner], (inner) => ({ inner }), (inner) => new Map([[1, inner]])])(
    'nesting past 1,000 levels',
    (wrap) => {
      expect(stored(carry(nest(1000, wrap, 1)))).toEqual(stored(nest(1000, wrap, 1)))
      for (const depth of [1001, 100_000]) {
        const error = thrownBy(() => stored(nest(depth, wrap, 1)))
        expect(error).toBeInstanceOf(TypeError)
        expect(error.message).toMatch(/^.{0,200}… is nested more than 1000 deep$/)
      }
    },
  )

  test('a value far over maxBytes, before it is encoded', () => {
    expect(() => stored(Array(1e5).fill('x'.repeat(1e6)))).toThrow(/too few for at least/)
    expect(stored(nest(100, (inner) => [inner, inner], 1)).bytes.length).toBeLessThan(2000)
  })
})

test('what fits as JSON fits', async () => {
  const shared = {}
  const value = fc.oneof(jsonValue, fc.constantFrom([shared, shared], Object.create(null)))
  const fits = fc.property(value, (json) => {
    const size = Buffer.byteLength(JSON.stringify(json))
    expect(stored(json, size).bytes.length).toBeLessThanOrEqual(size)
  })
  await fc.assert(fits, { seed: 16, numRuns: 500 })
})

test('a damaged value gives some value or a coded error', async () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 })
  let refusals = 0
  const survives = fc.property(carriedValue, damage, fc.nat(), (value, changes, cut) => {
    const { tag, bytes } = stored(value)
    for (const [at, byte] of changes) bytes[at % bytes.length] = byte
    const kept = { tag: cut % 7 ? tag : cut % 9, bytes: bytes.subarray(0, cut) }
    try {
      freeze(codec.decode(owner, '/r', kept))
    } catch (error) {
      refusals++
      expect(error.code).toBe('ERR_SYNC_REGION_DAMAGED')
    }
  })
  await fc.assert(survives, { seed: 16, numRuns: 2000 })
  expect(refusals).toBeGreaterThan(500)
})

// Regions hold these bytes, so every later release and every later serialiser must read them.
test.for([
  [
    5,
    '1HJAlKJhdKR0YWdzpG5vbmWkZGF0Ydf/dzWUAAAAAAGBoWHUcwCR0wAAAAAAAAAB1AAAk8QBAccDdAMCAMt/+AAAAAAAAA==',
    {
      at: new Date(1500),
      tags: new Map([['a', new Set([1n])]]),
      none: undefined,
      data: [Buffer.of(1), Int16Array.of(2), NaN],
    },
  ],
  [
    6,
    '/w9BAkEHTgAAAAAAAACAAGMCANhSIgFhAVwAAQFcCQIAQG97AHJUbSIBZXMiAXMuJAAHQQNBA14CIglsYXN0SW5kZXhJAiQAA0ECXgUiBGJhcmUkAAJBA14GIglUeXBlRXJyb3JBAkEDIgRjb2RlIgFFVCQAA0EDIgdtZXNzYWdlIgFlRiQAAyQAAiQAAyQAAyQAAg==',
    [
      -0,
      '\ud800',
      Object.assign(/a/g, { lastIndex: 1 }),
      Buffer.of(1),
      Float16Array.of(2),
      Object.create(null),
      Object.assign(new TypeError('e'), { code: 'E', stack: 's' }),
    ],
  ],
])('bytes stored with tag %i stay readable', ([tag, base64, value]) => {
  assert.deepEqual(codec.decode(owner, '', { tag, bytes: Buffer.from(base64, 'base64') }), value)
})

describe('freezing', () => {
  test('reaches every part, and says whether that makes the value immutable', () => {
    const plain = carry(((value) => Object.assign(value, { value }))({ list: [{ n: 1n }] }))
    expect(freeze(plain)).toBe(true)
    expect([plain, plain.list, plain.list[0]].every(Object.isFrozen)).toBe(true)

    const mixed = carry({ map: new Map([[1, {}]]) })
    expect(freeze(mixed)).toBe(false)
    expect([mixed, mixed.map.get(1)].every(Object.isFrozen)).toBe(true)
    for (const part of [new Date(0), /a/, new Set(), new Error('e'), Buffer.of(1)])
      expect(freeze(carry([[part]]))).toBe(false)
  })
})
