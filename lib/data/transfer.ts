// How an encoded value crosses to the core and back. A small one goes through one fixed buffer, which
// costs no call. A large one is read from, or written to, memory of its own, which saves a copy.
// native/binding/transfer.h is the other side.
import { Buffer } from 'node:buffer'
import { native } from '../space/thread'
import { decodeBytes, NUMBER_BYTES, Tag, tooLarge } from './codec'
import type { Encoded, Kept, Labelled } from './codec'

/** The words before the bytes in the fixed buffer. */
export const enum Head {
  Length,
  Tag,
  /** Whether the bytes are in memory of their own. */
  IsApart,
  /** For a message: which of the channels it came from, what holds it, and its attempt. */
  Source,
  Delivery,
  Attempt,
  Words = 16,
}

/** From this size, a call to lend the caller's bytes costs less than a copy of them. */
const LEND_FROM = 8192
/** Writing a string stops short of a character that does not fit. */
const LONGEST_CHARACTER = 4

let head: Uint32Array = new Uint32Array(0)
let body: Buffer = Buffer.alloc(0)

function open(): void {
  const buffer = native.transferBuffer()
  body = Buffer.from(buffer, Head.Words * 4)
  head = new Uint32Array(buffer, 0, Head.Words)
}

function describe(tag: Tag, length: number, isApart: boolean): number {
  head[Head.Length] = length
  head[Head.Tag] = tag
  head[Head.IsApart] = isApart ? 1 : 0
  return length
}

function place(encoded: Encoded, maxBytes: number): number {
  const { tag, payload } = encoded
  if (typeof payload === 'number') {
    body.writeDoubleLE(payload, 0)
    return describe(tag, NUMBER_BYTES, false)
  }
  if (typeof payload === 'string') {
    const written = payload.length < body.length ? body.write(payload) : Infinity
    if (written <= body.length - LONGEST_CHARACTER) return describe(tag, written, false)
    if (payload.length > maxBytes) return Buffer.byteLength(payload)
    encoded.payload = Buffer.from(payload)
    return place(encoded, maxBytes)
  }
  const isApart = payload.length >= LEND_FROM
  if (isApart) native.lend(payload)
  else body.set(payload)
  return describe(tag, payload.length, isApart)
}

/**
 * Puts a value where the next native call will find it, and returns its size, or throws if that is
 * over `maxBytes`. `encoded` must stay reachable until that call has returned.
 */
export function stage(owner: Labelled, encoded: Encoded, maxBytes: number): number {
  if (head.length === 0) open()
  const length = place(encoded, maxBytes)
  if (length > maxBytes) throw tooLarge(owner, maxBytes, length)
  return length
}

/** What the core says of the value that it has just copied out. */
export function receipt(word: Head): number {
  if (head.length === 0) open()
  return head[word]!
}

/** The size of the value that the core has just copied out. */
export function stagedLength(): number {
  return receipt(Head.Length)
}

/** Whether that value is sure to hold nothing but what JSON can. */
export function isStagedPlain(): boolean {
  const tag: Tag = head[Head.Tag]!
  return tag === Tag.Json || tag === Tag.Text
}

/** The value that the core has just copied out. `path` is the region's, for an error. */
export function unstage(owner: Labelled, path: string): unknown {
  const length = stagedLength()
  const tag: Tag = head[Head.Tag]!
  if (head[Head.IsApart] === 0) return decodeBytes(owner, path, tag, body, length)
  const bytes = native.takeApart()
  if (tag === Tag.Buffer) return bytes
  if (tag === Tag.Uint8Array) return new Uint8Array(bytes.buffer, bytes.byteOffset, length)
  return decodeBytes(owner, path, tag, bytes, length)
}

/** In place of `unstage()`: the same value, still encoded, for `decode()`. */
export function keep(): Kept {
  const length = stagedLength()
  const tag: Tag = head[Head.Tag]!
  if (head[Head.IsApart] !== 0) return { tag, bytes: native.takeApart() }
  // Not from the pool, which the Buffers that callers are given can reach.
  const bytes = Buffer.allocUnsafeSlow(length)
  body.copy(bytes, 0, 0, length)
  return { tag, bytes }
}
