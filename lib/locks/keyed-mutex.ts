import { recoverOf, rejecting } from '../base/options'
import type { AsyncLockOptions, LockOptions, Recover, RecoverOptions } from '../base/options'
import type { Synchronous } from '../base/options'
import type { LockState, NamedSnapshot, WaiterInfo } from '../base/snapshots'
import type { NativeLock, NativeRecord } from '../addon/native'
import { accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { isCharged } from '../space/lease'
import { allocate, NO_PARAMETERS } from '../space/local'
import type { Access, Locate } from '../space/local'
import { inspectOpen, Primitive } from '../space/primitive'
import type { Kind, Local, View } from '../space/state'
import { native } from '../space/thread'
import { lockState, longestFirst, mergeWaiters, ownerOf } from '../diagnostics/inspection'
import type { Guard } from './guard'
import { checkKey, KeyLock, tableOf, tryFastKey, unlockKey } from './key-lock'
import type { KeysState } from './key-lock'
import { BaseLocker } from './locker'
import type { Locker } from './locker'

interface NativeKey extends NativeLock {
  table: number
  key: string
  records: NativeRecord[]
}

/** @internal */
declare module '../addon/native' {
  interface Native {
    /** A `table` of 0 means all. */
    inspectKeys(member: number, table: number): NativeKey[]
  }
}

export interface KeyedMutexSnapshot extends NamedSnapshot<'KeyedMutex'> {
  /** The keys that are held or abandoned. */
  keys: (LockState & { key: string })[]
  /** The waiters for all of them. */
  waiters: (WaiterInfo & { key: string })[]
}

const keysByView = new WeakMap<View, Map<number, NativeKey[]>>()

/** A whole region's keys are read in one pass, since a pass costs as much for one KeyedMutex. */
function keysOf(local: Local, view: View): NativeKey[] {
  const { index } = local.member
  const table = tableOf(local)
  const { key } = view
  if (key !== undefined)
    return [{ ...native.inspectKey(index, table, key), table, key, records: [] }]
  if (!view.wholeRegion) return native.inspectKeys(index, table)
  const readAll = (): Map<number, NativeKey[]> =>
    Map.groupBy(native.inspectKeys(index, 0), (found) => found.table)
  return keysByView.getOrInsertComputed(view, readAll).get(table) ?? []
}

/** @internal */
export const KEYED_MUTEX: Kind<KeysState, KeyedMutexSnapshot> = {
  id: 10,
  name: 'KeyedMutex',
  identify: tableOf,
  createState: () => ({
    held: 0,
    lastKey: undefined,
    lastClaim: 0,
    taker: undefined,
    takenElsewhere: undefined,
    recovering: undefined,
  }),
  isHeld: ({ state }, tally) => state.held > 0 && isCharged(tally),
  inspect(local, view) {
    const keys = keysOf(local, view).map(({ key, records, ...lock }) => ({
      key,
      ...lockState(lock, view.waiters ? mergeWaiters(records, [local.queues?.get(key)]) : []),
    }))
    const waiters = keys.flatMap(({ key, waiters }) =>
      waiters.map((waiter) => ({ ...waiter, key })),
    )
    return { keys, waiters: longestFirst(waiters) }
  },
  holders: ({ keys }) => keys.flatMap(ownerOf),
  obstacles: ({ keys }) =>
    keys.map((lock) => ({ key: lock.key, waiters: lock.waiters, blockers: ownerOf(lock) })),
}

/**
 * A mutex for every string. Different keys never block each other, and a key takes memory only
 * while it is held, awaited or abandoned. The methods are a Mutex's, with the key first.
 */
export class KeyedMutex extends Primitive {
  readonly #keys: Access<KeysState>
  readonly #recover: Recover | undefined

  constructor(options?: RecoverOptions)
  /** @internal */
  constructor(options: RecoverOptions | undefined, locate: Locate<KeysState>)
  constructor(options?: RecoverOptions, locate: Locate<KeysState> = allocate) {
    const recover = recoverOf(options)
    const keys = locate(
      KEYED_MUTEX,
      locate === allocate ? [native.uniqueNumber(), 0] : NO_PARAMETERS,
    )
    super(keys)
    this.#keys = keys
    this.#recover = recover
  }

  /** The locks that `handle` came from. */
  static from(handle: Handle<'KeyedMutex'>, options?: RecoverOptions): KeyedMutex {
    return new KeyedMutex(options, () => accessOf(handle, KEYED_MUTEX))
  }

  /** What to send to a worker, for `KeyedMutex.from()`. */
  get handle(): Handle<'KeyedMutex'> {
    return handleOf(this.#keys)
  }

  /** The lock of one key, with a Mutex's methods. */
  locker(key: string): Locker {
    return new BaseLocker(this.#lockOf(key))
  }

  /** Blocks the thread until it has the key. Pair it with `unlock(key)`. */
  lock(key: string, options?: LockOptions): void {
    checkKey(this.#keys, key)
    if (options !== undefined) this.#lockOf(key).take(false, options)
    else if (!tryFastKey(this.#keys, key, false, this.#recover))
      this.#lockOf(key).takeSlowly(false, undefined)
  }

  /** Takes the key if that needs no waiting. Pair a `true` with `unlock(key)`. */
  tryLock(key: string, options?: RecoverOptions): boolean {
    return this.#lockOf(key).tryTake(false, options)
  }

  /** Releases this thread's `lock(key)` or `tryLock(key)`, or throws `NotHeldError`. */
  unlock(key: string): void {
    unlockKey(this.#keys, key)
  }

  /** Blocks the thread until it has the key, and returns the guard that releases it. */
  guard(key: string, options?: LockOptions): Guard {
    return this.#lockOf(key).guard(options)
  }

  /** Blocks the thread until it has the key, and holds it while the synchronous `fn` runs. */
  withLock<T>(key: string, fn: () => Synchronous<T>, options?: LockOptions): T {
    return this.#lockOf(key).withLock(fn, options)
  }

  /** Resolves, with the key held, to the guard that releases it. */
  lockAsync(key: string, options?: AsyncLockOptions): Promise<Guard> {
    return rejecting(() => this.#lockOf(key).lockAsync(options))
  }

  /** Holds the key until `fn` has settled, and settles as it does. */
  withLockAsync<T>(
    key: string,
    fn: () => T | PromiseLike<T>,
    options?: AsyncLockOptions,
  ): Promise<T> {
    return rejecting(() => this.#lockOf(key).withLockAsync(fn, options))
  }

  /** The keys that are held or abandoned, and who waits for them. Changes nothing and never waits. */
  inspect(): KeyedMutexSnapshot {
    return inspectOpen(this.#keys)
  }

  #lockOf(key: string): KeyLock {
    return new KeyLock(this.#keys, key, this.#recover)
  }
}
