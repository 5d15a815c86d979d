// A region's typed arrays.
import { types } from 'node:util'
import { regionError } from '../base/errors'
import { checkInteger } from '../base/options'
import type { NamedSnapshot } from '../base/snapshots'
import { show } from '../base/text'
import type { Parameters } from '../addon/native'
import { NEVER_HELD } from '../space/local'
import type { Kind, Member } from '../space/state'
import { native } from '../space/thread'

/** `Float64Array`, `Int32Array` and the like. */
export interface TypedArrayClass {
  readonly prototype: ArrayBufferView
  readonly BYTES_PER_ELEMENT: number
  new (buffer: SharedArrayBuffer): ArrayBufferView
}

export interface ArraySnapshot extends NamedSnapshot<'array'> {
  type: string
  length: number
}

const MAX_ARRAY_BYTES = 2 ** 31

/** A type's place in this list is part of the region format. */
const TYPES = [
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
  Float16Array,
]

/** @internal */
export const ARRAY: Kind<undefined, ArraySnapshot> = {
  ...NEVER_HELD,
  id: 1,
  name: 'array',
  size: ([type, length]) => length * (TYPES[type]?.BYTES_PER_ELEMENT ?? NaN),
  describe: ([type, length]) => `${TYPES[type]?.name} of length ${length}`,
  inspect: ({ parameters: [type, length] }) => ({ type: TYPES[type]!.name, length }),
}

/** @internal */
export function arrayParameters(type: TypedArrayClass, length: number): Parameters {
  // By name, since the class may come from another realm.
  const index = TYPES.findIndex((known) => typeof type === 'function' && known.name === type.name)
  if (index < 0)
    throw new TypeError(`type must be a typed array class such as Float64Array, not ${show(type)}`)
  checkInteger('length', length, 0, MAX_ARRAY_BYTES / type.BYTES_PER_ELEMENT)
  return [index, length]
}

/** @internal */
export function arrayAt(
  member: Member,
  ref: number,
  size: number,
  type: TypedArrayClass,
): ArrayBufferView {
  const buffer = native.share(member.index, ref, size, true)
  if (types.isSharedArrayBuffer(buffer)) return new type(buffer)
  throw regionError(
    'UNSAFE',
    member.path,
    'this runtime cannot put a file in a SharedArrayBuffer, so a worker would get a copy of the ' +
      'array; use region.value() or region.channel(), or run on Node or Bun',
  )
}
