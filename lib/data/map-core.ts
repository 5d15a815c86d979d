// The calls from a SharedMap to its core. native/binding/map.cc is the other side.
import type { Mode } from '../addon/native'
import type { Access } from '../space/local'
import { checkUsable } from '../space/local'
import { checkOpen } from '../space/member'
import { settingOf } from '../space/settings'
import { native, perThread } from '../space/thread'
import { block, timeLeft } from '../wait/blocking'
import { Wait } from '../wait/wait'
import { encode, MAX_VALUE_BYTES } from './codec'
import type { Encoded } from './codec'
import { stage, unstage } from './transfer'

declare module '../addon/native' {
  interface Native {
    useMapFrame(frame: Float64Array): void
    mapRead(member: number, key: string, purpose: Purpose): Found
    /** `next` is 0 after the last batch. */
    mapKeys(member: number, ref: number, cursor: number): { keys: string[]; next: number }
    mapWrite(member: number, key: string, operation: Operation): void
    mapWait(...args: [...Begin, key: string, operation: Operation]): number
    mapSize(member: number, ref: number): number
  }
}

/** The numbers that go into and out of a call. Any call to a map overwrites them. */
export const enum Field {
  Ref,
  Now,
  Deadline,
  Version,
  Number,
  StampIndex,
  Stamp,
  Step,
  Result,
  Value,
  Count,
}

export const enum Purpose {
  Get,
  /** Reads the key's stamp too, and does not copy the version that the caller has. */
  Load,
  /** Does not count as a use, for eviction. */
  Peek,
  /** The same, and copies nothing. */
  Has,
}

export const enum Found {
  Nothing,
  Number,
  Value,
  Uncopied,
}

export const enum Operation {
  Set,
  /** Keeps the deadline of an entry that is there. */
  Update,
  Delete,
  Increment,
  Expire,
  /** Sets the placeholder of a `getOrCompute`. */
  Reserve,
  Clear,
}

export const enum Result {
  Done,
  Absent,
  Conflict,
  NotANumber,
  Blocked,
}

export const LEAST_MAX_BYTES = 2 ** 16

/** Versions that no entry has. */
export const ABSENT = 0
export const ANY_VERSION = 2

export const frame = perThread('map frame', () => {
  const numbers = new Float64Array(new ArrayBuffer(Field.Count * 8))
  native.useMapFrame(numbers)
  return numbers
})

/** An entry whose deadline has passed is reported as nothing. */
export function read(map: Access, key: string, purpose: Purpose, known = ABSENT): Found {
  const { local, scope } = map
  if (scope.closed) checkOpen(scope)
  // A deadline may be put off between the read and the look at the clock. So an entry counts as
  // expired only if a read that began after the look still finds it so.
  for (let now = -Infinity; ;) {
    frame[Field.Ref] = local.ref
    frame[Field.Version] = known
    const found = native.mapRead(local.member.index, key, purpose)
    const deadline = frame[Field.Deadline]!
    if (deadline === Infinity) return found
    if (!(deadline > now)) return Found.Nothing
    if (deadline > (now = Date.now())) return found
  }
}

const STAMPS = 256
const SHARDS = 16

/** A number for the version of the entry that `read()` has just found. No other in the map has it. */
export function idFound(): number {
  return frame[Field.Version]! * STAMPS + frame[Field.StampIndex]!
}

/** That version's place in a table whose length is a power of two. */
export function placeFound(length: number): number {
  // A shard's versions are the odd numbers in turn, and a stamp's number implies its shard.
  const shard = frame[Field.StampIndex]! & (SHARDS - 1)
  return ((frame[Field.Version]! >>> 1) * SHARDS + shard) & (length - 1)
}

/** The value that `read()` has just found. */
export function valueFound(map: Access, found: Found): unknown {
  if (found === Found.Value) return unstage(map, map.local.member.path)
  return found === Found.Number ? frame[Field.Number] : undefined
}

/** One write. It is made only if the key has that `version` and, if it is a number, that value. */
export interface Write {
  readonly operation: Operation
  readonly key: string
  readonly value: Encoded | undefined
  readonly ttl: number
  readonly version: number
  /** Or what to add, or the shard to clear. */
  readonly number: number
}

/** The least `maxBytes` allows a value of this size. */
const ALWAYS_FITS = LEAST_MAX_BYTES / 8

function maxValueBytes(map: Access): number {
  checkUsable(map)
  return Math.min(Math.floor(settingOf(map.local, 0) / 8), MAX_VALUE_BYTES)
}

export function encodeFor(map: Access, value: unknown): Encoded {
  return encode(map, value, maxValueBytes(map))
}

/** Spares a short value the cost of reading the setting. UTF-8 takes 3 bytes a code unit at most. */
function limitFor(map: Access, { payload }: Encoded): number {
  const isShort = typeof payload === 'number' || payload.length * 3 <= ALWAYS_FITS
  return isShort ? ALWAYS_FITS : maxValueBytes(map)
}

function prepare(map: Access, { value, ttl, version, number }: Write, step: number): void {
  if (map.scope.closed) checkOpen(map.scope)
  const now = Date.now()
  if (value !== undefined) stage(map, value, limitFor(map, value))
  frame[Field.Ref] = map.local.ref
  frame[Field.Now] = now
  // A write that read the clock before this one must find the entry expired too.
  frame[Field.Deadline] = ttl === 0 ? 0 : now + ttl
  frame[Field.Version] = version
  frame[Field.Number] = number
  frame[Field.Step] = step
}

/** Waits for the latch that a step of a write needs. The core then goes on with the write. */
class WriteWait extends Wait<[Result, number]> {
  readonly write: Write
  readonly step: number

  constructor(map: Access, change: Write, step: number) {
    super(map, 0)
    this.write = change
    this.step = step
  }

  begin(mode: Mode, since: number): number {
    const { owner, write: change } = this
    prepare(owner, change, this.step)
    return native.mapWait(owner.local.member.index, mode, since, change.key, change.operation)
  }

  complete(): [Result, number] {
    return [frame[Field.Result]!, frame[Field.Value]!]
  }
}

// A write that has to clean other shards may wait for several latches, one after another.
function writeSlowly(map: Access, change: Write, timeout: number, since?: number): Result {
  let [result, value] = [Result.Blocked, frame[Field.Value]!]
  const start = since ?? native.now()
  while (result === Result.Blocked)
    [result, value] = block(new WriteWait(map, change, value), timeLeft(start, timeout), timeout)
  frame[Field.Value] = value
  return result
}

/** When a call that may write several times begins. One with no timeout need not read the clock. */
export function startOf(timeout: number | undefined): number {
  return timeout === undefined ? 0 : native.now()
}

/** Leaves a sum, or a placeholder's version, in `Field.Value`. `timeout` runs from `start`. */
export function write(map: Access, change: Write, timeout = Infinity, start?: number): Result {
  prepare(map, change, change.number)
  native.mapWrite(map.local.member.index, change.key, change.operation)
  const result: Result = frame[Field.Result]!
  return result === Result.Blocked ? writeSlowly(map, change, timeout, start) : result
}

/** Every key that stays meanwhile, once, among others that may have gone or expired. */
export function* listKeys({ local, scope }: Access): Generator<string, undefined> {
  let cursor = 0
  do {
    checkOpen(scope)
    const { keys, next } = native.mapKeys(local.member.index, local.ref, cursor)
    yield* new Set(keys)
    cursor = next
  } while (cursor !== 0)
}
