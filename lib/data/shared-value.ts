import { block } from '../wait/blocking'
import { allocate } from '../space/local'
import type { Locate } from '../space/local'
import { handleOf, placeOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { checkOpen } from '../space/member'
import { SHARED_VALUE } from '../kinds'
import { MAX_MESSAGE_BYTES, scratchFor, stage, toJson, unstage } from './message'
import { Lane, Status } from '../addon/native'
import type { Mode } from '../addon/native'
import {
  Accepts,
  checkFunction,
  checkInteger,
  checkNames,
  checkOptions,
  isAsyncFunction,
  isThenable,
  notSynchronous,
} from '../base/options'
import type { WaitOptions } from '../base/options'
import { Primitive } from '../space/primitive'
import { Request } from '../wait/wait'
import type { SharedValueSnapshot } from '../base/snapshots'
import { layout, native } from '../space/thread'

export interface SharedValueOptions<T> {
  /** The value until the first store. Whoever makes it first decides. The default is `null`. */
  initial?: T | undefined
  /** The largest value, as UTF-8 JSON. The default is 65,536. */
  maxBytes?: number | undefined
}

const CURRENT = layout.valueOffset >> 2
const PER_STORE = 2 ** layout.valueVersionShift
const ANY_COUNT = -1
const UNMADE = { label: 'A SharedValue' }

function deepFreeze<T>(value: T): T {
  const pending: unknown[] = [value]
  for (const part of pending) {
    if (typeof part !== 'object' || part === null) continue
    for (const child of Object.values(Object.freeze(part)))
      if (typeof child === 'object') pending.push(child)
  }
  return value
}

class StoreRequest extends Request<boolean> {
  readonly expectedStores: number

  constructor(owner: Primitive, json: string, expectedStores: number) {
    super(owner, Lane.Store)
    this.expectedStores = expectedStores
    stage(owner, json, owner.cell.parameters[0])
  }

  begin(mode: Mode, since: number): number {
    const { home, ref, parameters } = this.owner.cell
    return native.storeValue(home.index, mode, since, ref, parameters[0], this.expectedStores)
  }

  complete(status: Status): boolean {
    return status === Status.Done
  }
}

/**
 * A JSON value that any thread can replace, and that is read without waiting: Go's `atomic.Value`.
 * A writer that is killed leaves the old value or the new.
 */
export class SharedValue<T = unknown> extends Primitive {
  #value: T | undefined
  /** The core's word for `#value`, and its low half, which is enough to see a change by. */
  #current = 0
  #check: number | undefined

  constructor(options?: SharedValueOptions<T>)
  /** @internal */
  constructor(options: SharedValueOptions<T> | undefined, locate: Locate)
  constructor(options?: SharedValueOptions<T>, locate = allocate) {
    checkNames(options, ['initial', 'maxBytes'])
    const { initial = null, maxBytes = 65536 } = options ?? {}
    checkInteger('maxBytes', maxBytes, 1, MAX_MESSAGE_BYTES)
    const json = toJson(UNMADE, initial)
    stage(UNMADE, json, maxBytes)
    super(locate(SHARED_VALUE, [maxBytes, 0]))
    const { home, ref } = this.cell
    if (native.currentValue(home.index, ref, maxBytes) === 0) block(new StoreRequest(this, json, 0))
  }

  /** The value that `handle` came from. */
  static from<T = unknown>(handle: Handle<'SharedValue'>): SharedValue<T> {
    const place = placeOf(handle, SHARED_VALUE)
    // A handle comes from an object that has stored its initial value, so this one is never used.
    return new SharedValue<T>({ initial: 0 as T, maxBytes: place.cell.parameters[0] }, () => place)
  }

  /** What to send to a worker, for `SharedValue.from()`. */
  get handle(): Handle<'SharedValue'> {
    return handleOf(this)
  }

  /** How many times it has been stored or updated. */
  get version(): number {
    return this.inspect().version
  }

  /** The current value, deeply frozen. Never waits, and is one check if nothing has changed. */
  load(): Readonly<T> {
    const { words, at } = this.cell
    if (Atomics.load(words, at + CURRENT) !== this.#check || this.scope.closed) this.#reload()
    return this.#value as T
  }

  /** Replaces the value. It waits only while two other writers are both in the middle of a copy. */
  store(value: T, options?: WaitOptions): void {
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    block(new StoreRequest(this, toJson(this, value), ANY_COUNT), options?.timeout)
  }

  /**
   * Replaces the value with `fn(value)`, atomically, and returns the new one, frozen. `fn` must be
   * synchronous, and runs again if another writer gets in first.
   */
  update(fn: (value: Readonly<T>) => T, options?: WaitOptions): Readonly<T> {
    checkFunction(fn)
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    for (;;) {
      const before = this.load()
      const stores = Math.floor(this.#current / PER_STORE)
      const after = isAsyncFunction(fn) ? undefined : fn(before)
      if (isAsyncFunction(fn) || isThenable(after)) {
        throw notSynchronous(
          `An update of ${this.label}`,
          'await first, or hold a Mutex around load() and store()',
        )
      }
      const json = toJson(this, after)
      if (block(new StoreRequest(this, json, stores), options?.timeout))
        return deepFreeze(JSON.parse(json) as T)
    }
  }

  /** Its version and size. Changes nothing and never waits. */
  inspect(): SharedValueSnapshot {
    return this.snapshot()
  }

  #reload(): void {
    checkOpen(this.scope)
    const { cell } = this
    const [maxBytes] = cell.parameters
    scratchFor(maxBytes)
    const current = native.loadValue(cell.home.index, cell.ref, maxBytes)
    this.#value = deepFreeze(unstage(this, maxBytes, true) as T)
    this.#current = current
    this.#check = current | 0
  }
}
