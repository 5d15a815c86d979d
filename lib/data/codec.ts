// The one codec of Channel, SharedValue and SharedMap. A value arrives as what it was, or is refused.
// Each value takes the quickest form that gives it back exactly.
import { Buffer } from 'node:buffer'
import { regionError } from '../base/errors'
import { builtInOf } from './built-ins'
import { isJsonContent, isJsonTree } from './json-tree'
import type * as Serializers from './serializers'
import { Survey } from './survey'

/** What the bytes of a stored value are. The numbers are part of the region format. */
export const enum Tag {
  /** As UTF-8. */
  Json,
  Uint8Array,
  Buffer,
  /** A well-formed string, as UTF-8. */
  Text,
  /** A little-endian double. */
  Number,
  /** MessagePack, with msgpackr's records and its extensions for sets and typed arrays. */
  Packed,
  /** V8's structured clone, of the value and its supplements. */
  Cloned,
  /** The same, of a value nested so deeply that its reader must first make sure of much stack. */
  Deep,
}

export interface Encoded {
  readonly tag: Tag
  /** It may be the caller's own bytes. Staging replaces a long string with its UTF-8. */
  payload: string | number | Uint8Array
}

/** What messages call the primitive. */
export interface Labelled {
  readonly label: string
  /** For one whose limit on a value is not its `maxBytes`. */
  describeLimit?(bytes: number): string
}

export const DEFAULT_MAX_BYTES = 2 ** 24
export const MAX_VALUE_BYTES = 2 ** 28
export const NUMBER_BYTES = 8
/** A value up to this size is encoded even if it cannot fit, so that the error can give its size. */
const ALWAYS_MEASURED = 1 << 20

let loaded: typeof Serializers | undefined

function serializers(): typeof Serializers {
  return (loaded ??= require('./serializers') as typeof Serializers)
}

// Deno runs pending microtasks as it loads them, which must not happen half-way through a receive.
if ('Deno' in globalThis) serializers()

export function tooLarge(owner: Labelled, maxBytes: number, bytes: number | string): RangeError {
  const limit = owner.describeLimit?.(maxBytes) ?? `has maxBytes ${maxBytes}`
  return new RangeError(`${owner.label} ${limit}, too few for ${bytes} bytes`)
}

function asJson(value: unknown): Encoded {
  return { tag: Tag.Json, payload: JSON.stringify(value) }
}

/** Bun's engine is not V8, and its `node:v8` has no serialiser. */
function lacksV8(error: unknown): boolean {
  return (error as NodeJS.ErrnoException | undefined)?.code === 'ERR_NOT_IMPLEMENTED'
}

function encodeRich(owner: Labelled, value: unknown, maxBytes: number, limit: number): Encoded {
  const { refusal, leastBytes, isPackable, isDeep, supplements } = new Survey(value, limit)
  if (refusal !== undefined)
    throw new TypeError(`${owner.label} cannot carry this value: ${refusal.path} ${refusal.reason}`)
  if (leastBytes > limit) throw tooLarge(owner, maxBytes, `at least ${leastBytes}`)
  if (isPackable) return { tag: Tag.Packed, payload: serializers().pack(value) }

  const { serialize } = serializers()
  let payload
  try {
    payload = serialize(value, supplements)
  } catch (error) {
    if (lacksV8(error) && isJsonContent(value, limit)) return asJson(value)
    // Such as an `arguments` object, which only V8 can tell from a plain one.
    const isUnclonable = Error.isError(error) && error.message.endsWith('could not be cloned.')
    if (!isUnclonable && !lacksV8(error)) throw error
    throw new TypeError(`${owner.label} cannot carry this value: ${(error as Error).message}`)
  }
  const fitsOnlyAsJson = payload.length > maxBytes && isJsonContent(value, maxBytes)
  return fitsOnlyAsJson ? asJson(value) : { tag: isDeep ? Tag.Deep : Tag.Cloned, payload }
}

/**
 * Throws `TypeError` for a value that cannot be carried. It may throw `RangeError` for one that is
 * far over `maxBytes`, and leaves the exact check to `stage()`.
 */
export function encode(owner: Labelled, value: unknown, maxBytes: number): Encoded {
  if (typeof value === 'string')
    return value.isWellFormed() ? { tag: Tag.Text, payload: value } : asJson(value)
  if (typeof value === 'number' && maxBytes >= NUMBER_BYTES)
    return { tag: Tag.Number, payload: value }
  if (value === undefined)
    throw new TypeError(`${owner.label} cannot carry this value: value is undefined. Use null`)
  if (ArrayBuffer.isView(value)) {
    const builtIn = builtInOf(value)
    if (builtIn === 'Buffer') return { tag: Tag.Buffer, payload: value as Buffer }
    if (builtIn === 'Uint8Array') return { tag: Tag.Uint8Array, payload: value as Uint8Array }
  }
  const limit = Math.max(maxBytes, ALWAYS_MEASURED)
  return isJsonTree(value, limit) ? asJson(value) : encodeRich(owner, value, maxBytes, limit)
}

/** Makes `encoded` safe from what its caller later does to the value. */
export function detach(encoded: Encoded): void {
  // Not into Node's pool, which the Buffers that callers are given can reach.
  if (encoded.tag === Tag.Buffer || encoded.tag === Tag.Uint8Array)
    encoded.payload = new Uint8Array(encoded.payload as Uint8Array)
}

function copyOf(bytes: Buffer, length: number): Buffer {
  const copy = Buffer.allocUnsafe(length)
  copy.set(new Uint8Array(bytes.buffer, bytes.byteOffset, length))
  return copy
}

function read(tag: Tag, bytes: Buffer, length: number): unknown {
  switch (tag) {
    case Tag.Json:
      return JSON.parse(bytes.toString('utf8', 0, length))
    case Tag.Uint8Array:
      return new Uint8Array(bytes.buffer, bytes.byteOffset, length).slice()
    case Tag.Buffer:
      return copyOf(bytes, length)
    case Tag.Text:
      return bytes.toString('utf8', 0, length)
    case Tag.Number:
      return length === NUMBER_BYTES ? bytes.readDoubleLE(0) : undefined
    case Tag.Packed:
      return length === 0 ? undefined : serializers().unpack(bytes, length)
    case Tag.Cloned:
    case Tag.Deep:
      return serializers().deserialize(bytes, length)
    default:
      return undefined
  }
}

/** The value in the first `length` of `bytes`. It shares no memory with them. */
export function decodeBytes(
  owner: Labelled,
  path: string,
  tag: Tag,
  bytes: Buffer,
  length: number,
): unknown {
  if (tag >= Tag.Packed) serializers() // a failure to load them is not damage
  let value
  try {
    value = read(tag, bytes, length)
  } catch (error) {
    if (lacksV8(error)) throw error
  }
  if (value !== undefined) return value
  throw regionError('DAMAGED', path, `the content of ${owner.label} is corrupt`)
}

/** A stored value that has been copied out, and can be decoded any number of times. */
export interface Kept {
  readonly tag: Tag
  readonly bytes: Buffer
}

/** A fresh copy of the value. `path` is the region's, for an error. */
export function decode(owner: Labelled, path: string, { tag, bytes }: Kept): unknown {
  return decodeBytes(owner, path, tag, bytes, bytes.length)
}

/** What a reader would get of a value that has just been encoded. */
export function revive(owner: Labelled, { tag, payload }: Encoded): unknown {
  if (typeof payload !== 'object') return tag === Tag.Json ? JSON.parse(payload as string) : payload
  const bytes = Buffer.from(payload.buffer, payload.byteOffset, payload.length)
  return decode(owner, '', { tag, bytes })
}
