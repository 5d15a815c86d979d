// Turning the payload of a Channel or a SharedValue into bytes, in the buffer that the core copies
// from and to. It holds a header of 8 bytes, which is the length above the format, then the bytes.
import { Buffer } from 'node:buffer'
import { types } from 'node:util'
import { regionError } from '../base/errors'
import type { Access } from '../space/local'
import { quote, show } from '../base/text'
import { native, perThread } from '../space/thread'

/** A JSON text, or bytes. */
export type Payload = string | Uint8Array

type Labelled = Pick<Access, 'label'>

const enum Format {
  Json,
  Bytes,
  Buffer,
}

const HEADER = 8
/** The core copies whole words. */
const SLACK = 8
const FORMAT_BITS = 2
export const MAX_MESSAGE_BYTES = 2 ** 28

/** Three views of one buffer. */
export interface Scratch {
  header: Uint32Array
  text: Buffer
  bytes: Uint8Array
}

const shared = perThread<{ scratch?: Scratch }>('messages', () => ({}))

export function scratchFor(maxBytes: number): Scratch {
  if (shared.scratch === undefined || shared.scratch.bytes.length < maxBytes + SLACK) {
    const buffer = new ArrayBuffer(HEADER + maxBytes + SLACK)
    const header = new Uint32Array(buffer, 0, 2)
    native.useScratch(header)
    shared.scratch = {
      header,
      text: Buffer.from(buffer, HEADER),
      bytes: new Uint8Array(buffer, HEADER),
    }
  }
  return shared.scratch
}

/** The path to the first part of `value` that JSON would alter, and that part. */
function findAltered(value: unknown): [path: string, part: unknown] | undefined {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return undefined
  if (typeof value === 'number' && Number.isFinite(value) && !Object.is(value, -0)) return undefined
  if (typeof value !== 'object' || typeof (value as { toJSON?: unknown }).toJSON === 'function')
    return ['', value]

  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      const found = findAltered(value[index])
      if (found) return [`[${index}]${found[0]}`, found[1]]
    }
    return Object.values(value).length === value.length ? undefined : ['', value]
  }
  // A plain object of any realm has a prototype with none of its own.
  const prototype = Object.getPrototypeOf(value) as object | null
  const isPlain =
    prototype === Object.prototype ||
    prototype === null ||
    Object.getPrototypeOf(prototype) === null
  if (!isPlain || Object.getOwnPropertySymbols(value).length > 0) return ['', value]
  for (const key in value) {
    const found = findAltered((value as Record<string, unknown>)[key])
    if (found) return [`[${quote(key)}]${found[0]}`, found[1]]
  }
  return undefined
}

/** Passes over a BigInt, so that `findAltered` can say where it is. */
function stringify(value: unknown): string {
  try {
    return JSON.stringify(value)
  } catch {
    return JSON.stringify(value, (_, part: unknown) => (typeof part === 'bigint' ? null : part))
  }
}

export function toJson(owner: Labelled, value: unknown): string {
  // First, because it is what refuses a cycle.
  const json = stringify(value)
  const altered = findAltered(value)
  if (altered === undefined) return json
  throw new TypeError(
    `${owner.label} takes only what JSON leaves unchanged, and value${altered[0]} is ${show(altered[1])}`,
  )
}

export function toPayload(owner: Labelled, message: unknown): Payload {
  return ArrayBuffer.isView(message) && types.isUint8Array(message)
    ? message
    : toJson(owner, message)
}

/** Puts a payload where the core will find it, or throws if it is too large. */
export function stage(owner: Labelled, payload: Payload, maxBytes: number): void {
  const scratch = scratchFor(maxBytes)
  const isJson = typeof payload === 'string'
  // A write stops short of a character that does not fit, and the buffer has room for one more.
  const length = isJson ? scratch.text.write(payload) : payload.length
  if (length > maxBytes) {
    throw new RangeError(
      `${owner.label} has maxBytes ${maxBytes}, too few for ${Buffer.byteLength(payload)} bytes`,
    )
  }
  if (!isJson) scratch.bytes.set(payload)
  const format = isJson ? Format.Json : Buffer.isBuffer(payload) ? Format.Buffer : Format.Bytes
  scratch.header[0] = (length << FORMAT_BITS) | format
  scratch.header[1] = 0
}

/** A copy that the caller's later changes do not reach. */
export function copyOf(payload: Payload): Payload {
  return typeof payload === 'string'
    ? payload
    : Buffer.isBuffer(payload)
      ? Buffer.from(payload)
      : new Uint8Array(payload)
}

/** The message that the core has just copied out. */
export function unstage(owner: Access, maxBytes: number, mustBeJson = false): unknown {
  const scratch = shared.scratch!
  const header = scratch.header[0]!
  const length = header >>> FORMAT_BITS
  const format: Format = header & ((1 << FORMAT_BITS) - 1)
  try {
    if (length > maxBytes) throw new RangeError('it is too long')
    if (mustBeJson && format !== Format.Json) throw new TypeError('it is not JSON')
    if (format === Format.Json) return JSON.parse(scratch.text.toString('utf8', 0, length))
  } catch {
    throw regionError(
      'DAMAGED',
      owner.local.member.path,
      `the content of ${owner.label} is corrupt`,
    )
  }
  return format === Format.Buffer
    ? Buffer.from(scratch.bytes.subarray(0, length))
    : scratch.bytes.slice(0, length)
}
