// What a Channel and a SharedValue must carry, and what they must refuse.

import * as fc from 'fast-check'

/** Any value that JSON leaves unchanged, lone surrogates among them. */
export const jsonValue = fc
  .jsonValue({ stringUnit: fc.nat(0xffff).map((unit) => String.fromCharCode(unit)) })
  .map((value) => JSON.parse(JSON.stringify(value)))

const cycle = {}
cycle.self = cycle

export const notJson = {
  undefined: undefined,
  NaN: NaN,
  Infinity: Infinity,
  'negative zero': -0,
  'a BigInt': 1n,
  'a symbol': Symbol('s'),
  'a function': () => {},
  'a Map': new Map([[1, 2]]),
  'a Date': new Date(0),
  'an Error': new Error('e'),
  'a Float64Array': new Float64Array(1),
  'a boxed string': Object('s'),
  'an instance of a class': new (class Point {
    x = 1
  })(),
  'an undefined property': { absent: undefined },
  'a symbol key': { [Symbol('s')]: 1 },
  'an object with toJSON': { toJSON: () => 1 },
  'an object with a hidden toJSON': Object.defineProperty({}, 'toJSON', { value: () => 1 }),
  'an array with holes': Array(2),
  'an array with named properties': Object.assign([1], { total: 1 }),
  'a cycle': cycle,
}
