import { Accepts, checkFlag, checkFunction, checkInteger, checkNames } from '../base/options'
import { checkOptions, isAsyncFunction, isThenable, notSynchronous } from '../base/options'
import type { IterationOptions, ResizeOptions, WaitOptions } from '../base/options'
import type { NamedSnapshot, WaiterInfo } from '../base/snapshots'
import { Role } from '../addon/native'
import { accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { allocate, checkUsable, NEVER_HELD } from '../space/local'
import type { Access, Locate } from '../space/local'
import { checkOpen } from '../space/member'
import { inspectOpen, Primitive } from '../space/primitive'
import { settingOf } from '../space/settings'
import type { Kind } from '../space/state'
import { layout, native } from '../space/thread'
import { waitersByMode } from '../diagnostics/inspection'
import { block, timeLeft } from '../wait/blocking'
import { iterate } from '../wait/iterate'
import { timeoutError } from '../wait/wait'
import { DEFAULT_MAX_BYTES, encode, MAX_VALUE_BYTES, revive } from './codec'
import { freeze } from './freeze'
import type { DeepReadonly } from './freeze'
import { stage, unstage } from './transfer'
import { ANY_STORES, MAX_BYTES, reserve, storesIn, storesOf, StoreWait } from './value-waits'
import { unreserve, WatchWait } from './value-waits'
import type { Watcher } from './value-waits'

export interface SharedValueOptions<T> extends ResizeOptions {
  /** The value until the first store. Whoever makes it first decides. The default is `null`. */
  initial?: T | undefined
  /** The largest value, once encoded. It reserves nothing. The default is 16 MiB. */
  maxBytes?: number | undefined
}

export interface SharedValueSnapshot extends NamedSnapshot<'SharedValue'> {
  version: number
  maxBytes: number
  waiters: (WaiterInfo & { mode: 'store' | 'watch' })[]
}

const CURRENT = layout.valueOffset >> 2
const UNMADE = { label: 'A SharedValue' }
/** An update that has lost this often, for this long, makes other writers wait for its next run. */
const CONFLICTS_TO_RESERVE = 3
const MS_TO_RESERVE = 1
/** What a reservation allows, beyond twice the last run, for the updater to be scheduled. */
const RESERVE_SLACK_MS = 20

/** @internal */
export const SHARED_VALUE: Kind<undefined, SharedValueSnapshot> = {
  ...NEVER_HELD,
  id: 8,
  name: 'SharedValue',
  hasStorage: true,
  settings: [{ name: 'maxBytes', default: DEFAULT_MAX_BYTES }],
  inspect: (local, view) => ({
    version: Math.max(0, storesOf(local) - 1),
    maxBytes: settingOf(local, MAX_BYTES),
    waiters: waitersByMode(local, view, ['store', Role.Store], ['watch', Role.Watch]),
  }),
}

/**
 * A value that any thread can replace, and that is read without waiting: Go's `atomic.Value`.
 * A writer that is killed leaves the old value or the new.
 */
export class SharedValue<T = unknown> extends Primitive {
  readonly #access: Access
  #value: unknown
  /** The number of stores at the last load. */
  #stores = 0
  /** The low half of the core's word for `#value`. Undefined if the next load must decode afresh. */
  #check: number | undefined

  constructor(options: SharedValueOptions<T> & { initial: T })
  /** With no `initial` it begins as `null`, which `T` must include. */
  constructor(...options: null extends T ? [options?: SharedValueOptions<T>] : never)
  /** @internal */
  constructor(options: SharedValueOptions<T> | undefined, locate: Locate)
  constructor(options?: SharedValueOptions<T>, locate: Locate = allocate) {
    checkNames(options, ['initial', 'maxBytes', 'resize'])
    const { initial, maxBytes, resize } = options ?? {}
    if (maxBytes !== undefined) checkInteger('maxBytes', maxBytes, 1, MAX_VALUE_BYTES)
    checkFlag('resize', resize)
    // Tried first, so that one that cannot be carried makes no object.
    const limit = maxBytes ?? MAX_VALUE_BYTES
    if (initial !== undefined) stage(UNMADE, encode(UNMADE, initial, limit), limit)
    const access = locate(SHARED_VALUE, { values: [maxBytes], resize })
    super(access)
    this.#access = access
    if (storesOf(access.local) === 0) block(new StoreWait(access, initial ?? null, 0))
  }

  /** The value that `handle` came from. */
  static from<T = unknown>(handle: Handle<'SharedValue'>): SharedValue<T> {
    return new SharedValue<T>(undefined, () => accessOf(handle, SHARED_VALUE))
  }

  /** What to send to a worker, for `SharedValue.from()`. */
  get handle(): Handle<'SharedValue'> {
    return handleOf(this.#access)
  }

  /** How many times it has been stored or updated. */
  get version(): number {
    checkUsable(this.#access)
    return storesOf(this.#access.local) - 1
  }

  /** The current value, deeply frozen. Never waits, and is one check if nothing has changed. */
  load(): DeepReadonly<T> {
    const { words, at } = this.#access.local
    const isKept = Atomics.load(words, at + CURRENT) === this.#check && !this.#access.scope.closed
    return (isKept ? this.#value : this.#reload()) as DeepReadonly<T>
  }

  /** Replaces the value with a copy of this one. */
  store(value: T | DeepReadonly<T>, options?: WaitOptions): void {
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    block(new StoreWait(this.#access, value, ANY_STORES), options?.timeout)
  }

  /**
   * Replaces the value with `fn(value)`, atomically, and returns the new one, frozen. `fn` must be
   * synchronous, and runs again if another writer gets in first. One `timeout` covers all its runs.
   */
  update(
    fn: (value: DeepReadonly<T>) => T | DeepReadonly<T>,
    options?: WaitOptions,
  ): DeepReadonly<T> {
    checkFunction(fn)
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    const access = this.#access
    const timeout = options?.timeout ?? Infinity
    const start = native.now()
    let hasReserved = false
    try {
      for (let conflicts = 0, runStart = start; ; runStart = native.now()) {
        const stored = this.#tryUpdate(fn, start, timeout)
        if (stored !== undefined) return stored
        const now = native.now()
        if (now - start >= timeout) throw timeoutError(access, timeout)
        if (++conflicts < CONFLICTS_TO_RESERVE || now - start < MS_TO_RESERVE) continue
        reserve(access, 2 * (now - runStart) + RESERVE_SLACK_MS, timeLeft(start, timeout), timeout)
        hasReserved = true
      }
    } finally {
      if (hasReserved) unreserve(access)
    }
  }

  /** The present value, and then each later one. A slow watcher skips to the latest. */
  watch(options?: IterationOptions): AsyncIterableIterator<DeepReadonly<T>> {
    const watcher: Watcher<DeepReadonly<T>> = {
      seenStores: ANY_STORES,
      load: () => {
        const value = this.load()
        watcher.seenStores = this.#stores
        return value
      },
    }
    return iterate(() => new WatchWait(this.#access, watcher), options)
  }

  /** Its version and who waits. Changes nothing and never waits. */
  inspect(): SharedValueSnapshot {
    return inspectOpen(this.#access)
  }

  /** Undefined if another writer got in first. */
  #tryUpdate(
    fn: (value: DeepReadonly<T>) => unknown,
    start: number,
    timeout: number,
  ): DeepReadonly<T> | undefined {
    const access = this.#access
    const before = this.load()
    const stores = this.#stores
    const after = isAsyncFunction(fn) ? undefined : fn(before)
    if (isAsyncFunction(fn) || isThenable(after)) {
      throw notSynchronous(
        `An update of ${access.label}`,
        'await first, or hold a Mutex around load() and store()',
      )
    }
    const wait = new StoreWait(access, after, stores)
    if (!block(wait, timeLeft(start, timeout), timeout)) return undefined
    const stored = revive(access, wait.encoded)
    freeze(stored)
    return stored as DeepReadonly<T>
  }

  #reload(): unknown {
    const access = this.#access
    checkOpen(access.scope)
    const { member, ref } = access.local
    const current = native.loadValue(member.index, ref)
    const value = unstage(access, member.path)
    const isShareable = freeze(value)
    this.#value = isShareable ? value : undefined
    this.#check = isShareable ? current | 0 : undefined
    this.#stores = storesIn(current)
    return value
  }
}
