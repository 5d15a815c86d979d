import { Accepts, checkFlag, checkFunction, checkInteger, checkNames } from '../base/options'
import { checkOptions, isAsyncFunction, isThenable, notSynchronous } from '../base/options'
import type { AsyncWaitOptions, Synchronous, WaitOptions } from '../base/options'
import { show } from '../base/text'
import { accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { Access, allocate } from '../space/local'
import type { Locate } from '../space/local'
import { checkOpen } from '../space/member'
import { inspectOpen, Primitive } from '../space/primitive'
import { layout, native } from '../space/thread'
import { timeoutError } from '../wait/wait'
import { checkKey } from '../locks/key-lock'
import type { DeepReadonly } from './freeze'
import { load, tryFastLoad } from './map-cache'
import type { LoadCache } from './map-cache'
import { compute, computeAsync, notSynchronousCompute } from './map-compute'
import { ABSENT, ANY_VERSION, encodeFor, Field, Found, frame, listKeys } from './map-core'
import { LEAST_MAX_BYTES, Operation, Purpose, read, Result, startOf } from './map-core'
import { valueFound, write } from './map-core'
import { SHARED_MAP } from './map-kind'
import type { MapState, SharedMapSnapshot } from './map-kind'
import { freshValue } from './map-templates'

export interface ExpiryOptions {
  /** Milliseconds until an entry expires. `Infinity` is never. */
  ttl?: number | undefined
}

/** Its `ttl` is the default of this object's writes, and is not shared. */
export interface SharedMapOptions extends ExpiryOptions {
  /** The most memory that the map may take. The default is 64 MiB. One value may be an eighth of it. */
  maxBytes?: number | undefined
  /** Whether a full map drops the entries that were not read lately, where it would otherwise throw. */
  evict?: boolean | undefined
  /** Whether to change `maxBytes` and `evict` for everyone, if others are using the map. */
  resize?: boolean | undefined
}

export interface MapWriteOptions extends ExpiryOptions, WaitOptions {}
export interface AsyncMapWriteOptions extends ExpiryOptions, AsyncWaitOptions {}

const MOST_MAX_BYTES = 2 ** 35
const WRITE = Accepts.Timeout | Accepts.Ttl

class MapAccess extends Access<MapState> {
  describeLimit(bytes: number): string {
    return `takes values of up to ${bytes} bytes (an eighth of its maxBytes, or 256 MiB)`
  }
}

function checkTtl(ttl: unknown): number {
  if (typeof ttl === 'number' && ttl >= 0) return ttl
  const Kind = typeof ttl === 'number' ? RangeError : TypeError
  throw new Kind(`ttl must be a number of milliseconds, 0 or more, not ${show(ttl)}`)
}

function timeoutOf(options: WaitOptions | undefined): number | undefined {
  if (options !== undefined) checkOptions(options, Accepts.Timeout)
  return options?.timeout
}

/**
 * A map from strings to values, with expiry: Go's `sync.Map`. Each call on one key is atomic, reads
 * never wait, and a writer that is killed leaves each entry old or new.
 */
export class SharedMap<T = unknown> extends Primitive implements Iterable<[string, T]> {
  readonly #map: Access<MapState>
  readonly #cache: LoadCache
  readonly #ttl: number

  constructor(options?: SharedMapOptions)
  /** @internal */
  constructor(options: SharedMapOptions | undefined, locate: Locate<MapState>)
  constructor(options?: SharedMapOptions, locate: Locate<MapState> = allocate) {
    checkNames(options, ['ttl', 'maxBytes', 'evict', 'resize'])
    const { ttl = Infinity, maxBytes, evict, resize } = options ?? {}
    checkTtl(ttl)
    if (maxBytes !== undefined) checkInteger('maxBytes', maxBytes, LEAST_MAX_BYTES, MOST_MAX_BYTES)
    checkFlag('evict', evict)
    checkFlag('resize', resize)
    const map = new MapAccess(locate(SHARED_MAP, { values: [maxBytes, evict], resize }))
    super(map)
    this.#map = map
    this.#cache = map.state.cache
    this.#ttl = ttl
  }

  /** The map that `handle` came from. `ttl` does not travel with a handle. */
  static from<T = unknown>(handle: Handle<'SharedMap'>, options?: ExpiryOptions): SharedMap<T> {
    checkNames(options, ['ttl'])
    return new SharedMap<T>(options, () => accessOf(handle, SHARED_MAP))
  }

  /** What to send to a worker, for `SharedMap.from()`. */
  get handle(): Handle<'SharedMap'> {
    return handleOf(this.#map)
  }

  /** How many entries it has. It may count some that have expired. */
  get size(): number {
    const { local, scope } = this.#map
    checkOpen(scope)
    return native.mapSize(local.member.index, local.ref)
  }

  /** A fresh copy of the value, or `undefined`. */
  get(key: string): T | undefined {
    const map = this.#map
    const found = this.#read(key, Purpose.Get)
    return (found === Found.Value ? freshValue(map) : valueFound(map, found)) as T | undefined
  }

  /** The current value, deeply frozen, or `undefined`. It is decoded again only if it has changed. */
  load(key: string): DeepReadonly<T> | undefined {
    let value = tryFastLoad(this.#map, this.#cache, key)
    if (value === undefined) {
      checkKey(this.#map, key)
      value = load(this.#map, this.#cache, key)
    }
    return value as DeepReadonly<T> | undefined
  }

  has(key: string): boolean {
    return this.#read(key, Purpose.Has) !== Found.Nothing
  }

  /** The deadline as `Date.now()` counts, `Infinity` if there is none, or `undefined` if the key is absent. */
  expiresAt(key: string): number | undefined {
    return this.#read(key, Purpose.Has) === Found.Nothing ? undefined : frame[Field.Deadline]
  }

  /** Stores a copy of the value, and starts its time again. */
  set(key: string, value: T, options?: MapWriteOptions): this {
    const map = this.#map
    const ttl = this.#checkWrite(key, options)
    const encoded = encodeFor(map, value)
    write(
      map,
      { operation: Operation.Set, key, value: encoded, ttl, version: ANY_VERSION, number: 0 },
      options?.timeout,
    )
    return this
  }

  /** Says whether the key was there. */
  delete(key: string, options?: WaitOptions): boolean {
    checkKey(this.#map, key)
    return this.#change(Operation.Delete, key, 0, 0, timeoutOf(options)) === Result.Done
  }

  /** Deletes every entry, though not all at one instant. */
  clear(options?: WaitOptions): void {
    const timeout = timeoutOf(options)
    const start = startOf(timeout)
    for (let shard = 0; shard < layout.mapShards; shard++)
      this.#change(Operation.Clear, '', 0, shard, timeout, start)
  }

  /** Sets the time that the entry has left, and says whether the key was there. */
  expire(key: string, ttl: number, options?: WaitOptions): boolean {
    checkKey(this.#map, key)
    return this.#change(Operation.Expire, key, checkTtl(ttl), 0, timeoutOf(options)) === Result.Done
  }

  /** Adds to a number, from 0 if the key is absent, and returns the sum. Only a new entry takes `ttl`. */
  increment(key: string, by = 1, options?: MapWriteOptions): number {
    const ttl = this.#checkWrite(key, options)
    if (!Number.isFinite(by)) {
      const Kind = typeof by === 'number' ? RangeError : TypeError
      throw new Kind(`by must be a finite number, not ${show(by)}`)
    }
    if (this.#change(Operation.Increment, key, ttl, by, options?.timeout) === Result.Done)
      return frame[Field.Value]!
    throw new TypeError(`The value of ${show(key)} in ${this.#map.label} is not a number`)
  }

  /** The value that is there. If there is none, it stores this one and returns it. */
  getOrInsert(key: string, value: T, options?: MapWriteOptions): T {
    const map = this.#map
    const ttl = this.#checkWrite(key, options)
    for (const start = startOf(options?.timeout); ;) {
      const present = this.get(key)
      if (present !== undefined) return present
      const encoded = encodeFor(map, value)
      const change = {
        operation: Operation.Set,
        key,
        value: encoded,
        ttl,
        version: ABSENT,
        number: 0,
      }
      if (write(map, change, options?.timeout, start) === Result.Done) return value
    }
  }

  /** Deletes the key and returns its value. Of many callers, one gets it. */
  take(key: string, options?: WaitOptions): T | undefined {
    checkKey(this.#map, key)
    let taken: T | undefined
    this.#replace(key, (value) => void (taken = value), 0, timeoutOf(options))
    return taken
  }

  /**
   * Replaces the value with `fn(value)`, atomically, and returns the new one. `undefined` stands for an
   * absent key, either way. `fn` must be synchronous, and runs again if another writer gets in first.
   * One `timeout` covers all the runs. Only a new entry takes `ttl`.
   */
  update<Next extends T | undefined>(
    key: string,
    fn: (value: T | undefined) => Next,
    options?: MapWriteOptions,
  ): Next {
    const ttl = this.#checkWrite(key, options)
    checkFunction(fn)
    return this.#replace(key, fn, ttl, options?.timeout)
  }

  /**
   * The value that is there. If there is none, one caller among all threads runs the synchronous `fn`
   * and stores its result, and the others block until then.
   */
  getOrCompute(key: string, fn: (key: string) => Synchronous<T>, options?: MapWriteOptions): T {
    const ttl = this.#checkWrite(key, options)
    checkFunction(fn)
    if (isAsyncFunction(fn)) throw notSynchronousCompute(this.#map)
    const present = this.get(key)
    if (present !== undefined) return present
    return compute(this.#map, key, () => fn(key), ttl, options) as T
  }

  /** The same for any `fn`, and the others wait without blocking. */
  async getOrComputeAsync(
    key: string,
    fn: (key: string) => T | PromiseLike<T>,
    options?: AsyncMapWriteOptions,
  ): Promise<T> {
    const ttl = this.#checkWrite(key, options, WRITE | Accepts.Signal)
    checkFunction(fn)
    const present = this.get(key)
    if (present !== undefined) return present
    return (await computeAsync(this.#map, key, () => fn(key), ttl, options)) as T
  }

  /** In no order. It gives every key that stays meanwhile, and none twice. Anyone may write meanwhile. */
  *keys(): Generator<string, undefined> {
    for (const key of listKeys(this.#map)) if (this.has(key)) yield key
  }

  /** Fresh copies, as `keys()` would find them. */
  *values(): Generator<T, undefined> {
    for (const [, value] of this.entries()) yield value
  }

  /** Each key, as `keys()` would find it, with a fresh copy of its value. */
  *entries(): Generator<[string, T], undefined> {
    for (const key of listKeys(this.#map)) {
      const value = valueFound(this.#map, this.#read(key, Purpose.Peek))
      if (value !== undefined) yield [key, value as T]
    }
  }

  [Symbol.iterator](): Generator<[string, T], undefined> {
    return this.entries()
  }

  /** Calls `fn` for each of `entries()`. */
  forEach(fn: (value: T, key: string, map: this) => void): void {
    checkFunction(fn)
    for (const [key, value] of this.entries()) fn(value, key, this)
  }

  /** Its size and settings, and who is writing, computing or waiting. Changes nothing and never waits. */
  inspect(): SharedMapSnapshot {
    return inspectOpen(this.#map)
  }

  #read(key: string, purpose: Purpose): Found {
    checkKey(this.#map, key)
    return read(this.#map, key, purpose)
  }

  /** Returns the `ttl` that applies. */
  #checkWrite(key: string, options: MapWriteOptions | undefined, accepts = WRITE): number {
    checkKey(this.#map, key)
    if (options === undefined) return this.#ttl
    checkOptions(options, accepts)
    const { ttl = this.#ttl } = options
    return checkTtl(ttl)
  }

  #change(
    operation: Operation,
    key: string,
    ttl: number,
    number: number,
    timeout?: number,
    start?: number,
  ): Result {
    const change = { operation, key, value: undefined, ttl, version: ANY_VERSION, number }
    return write(this.#map, change, timeout, start)
  }

  #replace<Next>(
    key: string,
    fn: (value: T | undefined) => Next,
    ttl: number,
    timeout?: number,
  ): Next {
    const map = this.#map
    for (const start = startOf(timeout); ;) {
      const found = this.#read(key, Purpose.Get)
      const version = found === Found.Nothing ? ABSENT : frame[Field.Version]!
      const number = frame[Field.Number]!
      const next = isAsyncFunction(fn) ? undefined : fn(valueFound(map, found) as T | undefined)
      if (isAsyncFunction(fn) || isThenable(next))
        throw notSynchronous(`An update of ${map.label}`, 'await first, or use a KeyedMutex')
      const value = next === undefined ? undefined : encodeFor(map, next)
      const operation = next === undefined ? Operation.Delete : Operation.Update
      const result = write(map, { operation, key, value, ttl, version, number }, timeout, start)
      if (result !== Result.Conflict) return next as Next
      if (timeout !== undefined && native.now() - start >= timeout) throw timeoutError(map, timeout)
    }
  }
}
