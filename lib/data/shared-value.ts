import { Accepts, checkFunction, checkInteger, checkNames, checkOptions } from '../base/options'
import { isAsyncFunction, isThenable, notSynchronous } from '../base/options'
import type { WaitOptions } from '../base/options'
import type { NamedSnapshot, WaiterInfo } from '../base/snapshots'
import { Role, Status } from '../addon/native'
import type { Mode } from '../addon/native'
import { accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { allocate, NEVER_HELD } from '../space/local'
import type { Access, Locate } from '../space/local'
import { checkOpen } from '../space/member'
import { inspectOpen, Primitive } from '../space/primitive'
import type { Kind } from '../space/state'
import { layout, native } from '../space/thread'
import { waitersIn } from '../diagnostics/inspection'
import { block } from '../wait/blocking'
import { Wait } from '../wait/wait'
import { MAX_MESSAGE_BYTES, scratchFor, stage, toJson, unstage } from './message'

/** @internal */
declare module '../addon/native' {
  interface Native {
    currentValue(...args: [...At, maxBytes: number]): number
    loadValue(...args: [...At, maxBytes: number]): number
    /** An `expectedVersion` of -1 accepts any. */
    storeValue(...args: [...Begin, ref: number, maxBytes: number, expectedVersion: number]): number
  }
}

export interface SharedValueOptions<T> {
  /** The value until the first store. Whoever makes it first decides. The default is `null`. */
  initial?: T | undefined
  /** The largest value, as UTF-8 JSON. The default is 65,536. */
  maxBytes?: number | undefined
}

export interface SharedValueSnapshot extends NamedSnapshot<'SharedValue'> {
  version: number
  maxBytes: number
  waiters: WaiterInfo[]
}

const CURRENT = layout.valueOffset >> 2
const PER_STORE = 2 ** layout.valueVersionShift
const ANY_COUNT = -1
const UNMADE = { label: 'A SharedValue' }

/** @internal */
export const SHARED_VALUE: Kind<undefined, SharedValueSnapshot> = {
  ...NEVER_HELD,
  id: 8,
  name: 'SharedValue',
  describe: ([maxBytes]) => `SharedValue with maxBytes ${maxBytes}`,
  inspect(local, view) {
    const [maxBytes] = local.parameters
    const stores = Math.floor(
      native.currentValue(local.member.index, local.ref, maxBytes) / PER_STORE,
    )
    return {
      version: Math.max(0, stores - 1),
      maxBytes,
      waiters: waitersIn(local, view, Role.Store),
    }
  },
}

function deepFreeze<T>(value: T): T {
  const pending: unknown[] = [value]
  for (const part of pending) {
    if (typeof part !== 'object' || part === null) continue
    for (const child of Object.values(Object.freeze(part)))
      if (typeof child === 'object') pending.push(child)
  }
  return value
}

class StoreWait extends Wait<boolean> {
  readonly expectedStores: number

  constructor(owner: Access, json: string, expectedStores: number) {
    super(owner, Role.Store)
    this.expectedStores = expectedStores
    stage(owner, json, owner.local.parameters[0])
  }

  begin(mode: Mode, since: number): number {
    const { member, ref, parameters } = this.owner.local
    return native.storeValue(member.index, mode, since, ref, parameters[0], this.expectedStores)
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
  readonly #access: Access
  #value: T | undefined
  /** The core's word for `#value`, and its low half, which is enough to see a change by. */
  #current = 0
  #check: number | undefined

  constructor(options?: SharedValueOptions<T>)
  /** @internal */
  constructor(options: SharedValueOptions<T> | undefined, locate: Locate)
  constructor(options?: SharedValueOptions<T>, locate: Locate = allocate) {
    checkNames(options, ['initial', 'maxBytes'])
    const { initial = null, maxBytes = 65536 } = options ?? {}
    checkInteger('maxBytes', maxBytes, 1, MAX_MESSAGE_BYTES)
    const json = toJson(UNMADE, initial)
    stage(UNMADE, json, maxBytes)
    const access = locate(SHARED_VALUE, [maxBytes, 0])
    super(access)
    this.#access = access
    const { member, ref } = this.#access.local
    if (native.currentValue(member.index, ref, maxBytes) === 0)
      block(new StoreWait(this.#access, json, 0))
  }

  /** The value that `handle` came from. */
  static from<T = unknown>(handle: Handle<'SharedValue'>): SharedValue<T> {
    const access = accessOf(handle, SHARED_VALUE)
    // A handle comes from an object that has stored its initial value, so this one is never used.
    return new SharedValue<T>(
      { initial: 0 as T, maxBytes: access.local.parameters[0] },
      () => access,
    )
  }

  /** What to send to a worker, for `SharedValue.from()`. */
  get handle(): Handle<'SharedValue'> {
    return handleOf(this.#access)
  }

  /** How many times it has been stored or updated. */
  get version(): number {
    return inspectOpen<SharedValueSnapshot>(this.#access, { waiters: false }).version
  }

  /** The current value, deeply frozen. Never waits, and is one check if nothing has changed. */
  load(): Readonly<T> {
    const { words, at } = this.#access.local
    if (Atomics.load(words, at + CURRENT) !== this.#check || this.#access.scope.closed)
      this.#reload()
    return this.#value as T
  }

  /** Replaces the value. It waits only while two other writers are both in the middle of a copy. */
  store(value: T, options?: WaitOptions): void {
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    block(new StoreWait(this.#access, toJson(this.#access, value), ANY_COUNT), options?.timeout)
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
          `An update of ${this.#access.label}`,
          'await first, or hold a Mutex around load() and store()',
        )
      }
      const json = toJson(this.#access, after)
      if (block(new StoreWait(this.#access, json, stores), options?.timeout))
        return deepFreeze(JSON.parse(json) as T)
    }
  }

  /** Its version and size. Changes nothing and never waits. */
  inspect(): SharedValueSnapshot {
    return inspectOpen(this.#access)
  }

  #reload(): void {
    checkOpen(this.#access.scope)
    const { local } = this.#access
    const [maxBytes] = local.parameters
    scratchFor(maxBytes)
    const current = native.loadValue(local.member.index, local.ref, maxBytes)
    this.#value = deepFreeze(unstage(this.#access, maxBytes, true) as T)
    this.#current = current
    this.#check = current | 0
  }
}
