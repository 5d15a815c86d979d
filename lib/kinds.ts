// The kinds of object that a region or a handle can name. The numbers are part of the region format.
import type { Parameters } from './addon/native'
import { layout, native } from './space/thread'

export interface Kind {
  readonly id: number
  readonly name: string
  /** The bytes of shared memory that one takes. */
  size(parameters: Parameters): number
  /** Its parameters, for a message. */
  describe(parameters: Parameters): string
}

export const NO_PARAMETERS: Parameters = [0, 0]

function fixed(id: number, name: string, bytes = layout.blockSize): Kind {
  return { id, name, size: () => bytes, describe: () => name }
}

export const ARRAY_TYPES = [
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
] as const

export const ARRAY: Kind = {
  id: 1,
  name: 'array',
  size: ([type, length]) => length * (ARRAY_TYPES[type]?.BYTES_PER_ELEMENT ?? NaN),
  describe: ([type, length]) => `${ARRAY_TYPES[type]?.name} of length ${length}`,
}
export const MUTEX = fixed(2, 'Mutex', layout.mutexBytes)
export const RW_MUTEX = fixed(3, 'RWMutex', layout.mutexBytes)
export const WAIT_GROUP = fixed(4, 'WaitGroup')
export const ONCE = fixed(5, 'Once', 512)
export const COND = fixed(6, 'Cond')
export const SEMAPHORE: Kind = {
  ...fixed(7, 'Semaphore'),
  describe: ([permits]) => `Semaphore of ${permits} permits`,
}
export const SHARED_VALUE: Kind = {
  id: 8,
  name: 'SharedValue',
  size: ([maxBytes]) => native.valueSize(maxBytes),
  describe: ([maxBytes]) => `SharedValue with maxBytes ${maxBytes}`,
}
export const CHANNEL: Kind = {
  id: 9,
  name: 'Channel',
  size: ([capacity, maxBytes]) => native.channelSize(capacity, maxBytes),
  describe: ([capacity, maxBytes]) => `Channel with capacity ${capacity} and maxBytes ${maxBytes}`,
}
export const KEYED_MUTEX = fixed(10, 'KeyedMutex')

const KINDS = [
  ARRAY,
  MUTEX,
  RW_MUTEX,
  WAIT_GROUP,
  ONCE,
  COND,
  SEMAPHORE,
  SHARED_VALUE,
  CHANNEL,
  KEYED_MUTEX,
]

export function kindById(id: number): Kind | undefined {
  return KINDS[id - 1]
}
