// What a Channel, a SharedValue and a SharedMap must carry, and what they must refuse.

import * as fc from 'fast-check'

const anyUnit = fc.nat(0xffff).map((unit) => String.fromCharCode(unit))
const text = fc.oneof(
  { arbitrary: fc.string(), weight: 8 },
  fc.string({ unit: 'binary', maxLength: 100, size: 'max' }),
  fc.string({ unit: anyUnit }),
  fc.string({ minLength: 70, maxLength: 80 }).map((rest) => `\ufeff${rest}\0`),
)
const key = fc.oneof(
  { arbitrary: fc.string({ maxLength: 3 }), weight: 12 },
  text,
  fc.constantFrom('__proto__', 'constructor', 'toJSON', 'hasOwnProperty', 'length', 'then', '0'),
)

const views = fc.oneof(
  fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  fc.uint8Array(),
  fc.uint8ClampedArray(),
  fc.int8Array(),
  fc.int16Array().map((array) => array.subarray(1)),
  fc.uint16Array(),
  fc.int32Array(),
  fc.uint32Array(),
  fc.float32Array({ noNaN: true }).map((array) => new Float16Array(array)),
  fc.float32Array(),
  fc.float64Array(),
  fc.bigInt64Array(),
  fc.bigUint64Array(),
  fc.uint8Array().map(({ buffer }) => new DataView(buffer)),
  fc.uint8Array().map(({ buffer }) => buffer),
)

const leaf = fc.oneof(
  fc.constantFrom(null, undefined, true, false, NaN, -0, Infinity, -Infinity),
  fc.integer(),
  fc.maxSafeInteger(),
  fc.double(),
  fc.bigInt(),
  fc.bigInt({ min: -(2n ** 64n), max: 2n ** 64n }),
  text,
  fc.date(),
  fc.date({ min: new Date(-5), max: new Date(2 ** 32 * 1000 + 5) }),
  fc.nat(3).map((lastIndex) => Object.assign(/a\/(?<b>.)/giu, { lastIndex })),
  views,
)

const { value } = fc.letrec((tie) => {
  const few = { maxLength: 4 }
  const entries = fc.array(fc.tuple(key, tie('value')), few)
  const errorClass = fc.constantFrom(Error, TypeError, RangeError, SyntaxError)
  return {
    value: fc.oneof(
      { maxDepth: 3 },
      { arbitrary: leaf, weight: 12 },
      { arbitrary: entries.map((pairs) => Object.fromEntries(pairs)), weight: 8 },
      { arbitrary: fc.array(tie('value'), few), weight: 4 },
      {
        arbitrary: fc.array(fc.tuple(tie('value'), tie('value')), few).map((all) => new Map(all)),
        weight: 2,
      },
      fc.array(tie('value'), few).map((all) => new Set(all)),
      entries.map((pairs) => Object.setPrototypeOf(Object.fromEntries(pairs), null)),
      fc.sparseArray(tie('value'), { maxLength: 8 }),
      fc
        .tuple(errorClass, text, tie('value'), text)
        .map(([Class, message, cause, code]) =>
          Object.assign(new Class(message, { cause }), { code }),
        ),
    ),
  }
})

/** Any value that must be carried, apart from cycles. */
export const carriedValue = value.filter((whole) => whole !== undefined)

class Point {
  x = 1
}

/** Parts that no value may hold. */
export const refused = {
  'a symbol': Symbol('s'),
  'a function': () => {},
  'a symbol key': { [Symbol('s')]: 1 },
  'an object with toJSON': { toJSON: () => 1 },
  'an instance of a class': new Point(),
  'an object that inherits': Object.create({ x: 1 }),
  'a subclass of Array': new (class List extends Array {})(),
  'a subclass of Map': new (class Map extends globalThis.Map {})(),
  'a subclass of Uint8Array': new (class Hash extends Uint8Array {})(1),
  'a Date with a property': Object.assign(new Date(0), { zone: 'UTC' }),
  'an imitation of a Date': Object.create(Date.prototype),
  'an error that holds a function': Object.assign(new Error('e'), { retry() {} }),
  'a boxed string': Object('s'),
  'a URL': new URL('https://example.com'),
  'a promise': Promise.resolve(),
  'a WeakMap': new WeakMap(),
  'a Proxy of a Map': new Proxy(new Map(), {}),
  'a SharedArrayBuffer': new SharedArrayBuffer(1),
  'a detached ArrayBuffer': ((buffer) => (buffer.transfer(), buffer))(new ArrayBuffer(1)),
}
