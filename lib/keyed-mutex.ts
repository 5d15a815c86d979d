import { allocate, labelOf } from './cell'
import type { Locate } from './cell'
import { handleOf, placeOf } from './handle'
import type { Handle } from './handle'
import { checkOpen } from './home'
import { tableOf } from './inspection'
import { KEYED_MUTEX, NO_PARAMETERS } from './kinds'
import { BaseLocker } from './locker'
import type { Abandoned, Guard, Locker } from './locker'
import { Release } from './native'
import type { Mode, Status } from './native'
import { recoverOf, rejecting } from './options'
import type { AsyncLockOptions, LockOptions, Recover, RecoverOptions } from './options'
import { Primitive } from './primitive'
import { HoldRequest } from './request'
import type { Request } from './request'
import type { KeyedMutexSnapshot, ThreadInfo } from './snapshots'
import { quote, show } from './text'
import { layout, native } from './thread'
import { notHeld, selfDeadlock } from './word-lock'

class KeyRequest extends HoldRequest<KeyLock> {
  readonly disposable: boolean

  constructor(owner: KeyLock, guarded: boolean, disposable: boolean) {
    super(owner, owner.text, guarded)
    this.disposable = disposable
  }

  begin(mode: Mode, since: number): number {
    const { cell, table, text } = this.owner
    return native.lockKey(cell.home.index, mode, since, table, text, this.guarded, this.disposable)
  }

  complete(status: Status): Status {
    this.owner.count(1)
    return status
  }
}

/** The lock of one key. */
class KeyLock extends BaseLocker {
  readonly table: number
  readonly text: string

  constructor(keyed: KeyedMutex, text: string) {
    if (typeof text !== 'string') throw new TypeError(`A key must be a string, not ${show(text)}`)
    if (text.length > layout.maxKeyLength) {
      throw new RangeError(
        `A key of ${keyed.label} has at most ${layout.maxKeyLength} characters, not ${text.length}`,
      )
    }
    super(keyed, keyed.recover)
    this.table = tableOf(keyed.cell)
    this.text = text
  }

  override get key(): string {
    return this.text
  }

  override get label(): string {
    return `key ${quote(this.text)} of ${labelOf(this.cell)}`
  }

  override holders(): ThreadInfo[] {
    const { owner } = native.inspectKey(this.cell.home.index, this.table, this.text)
    return owner === null ? [] : [owner]
  }

  count(delta: number): void {
    this.cell.heldKeys += delta
    this.scope.holds += delta
  }

  grab(guarded: boolean, recover = this.recover): boolean {
    const { cell, table, text } = this
    if (this.scope.closed) return false
    const claim = native.lockIdleKey(cell.home.index, table, text, guarded, recover === 'ignore')
    if (claim === 0) return false
    cell.lastKey = text
    cell.lastClaim = claim
    this.count(1)
    return true
  }

  request(guarded: boolean, recover = this.recover): Request<Status> {
    return new KeyRequest(this, guarded, recover === 'ignore')
  }

  checkNotHeld(): void {
    if (native.holdsKey(this.cell.home.index, this.table, this.text)) throw selfDeadlock(this.label)
  }

  abandoned(guarded: boolean): Abandoned {
    const { cell, table, text } = this
    return {
      owner: { ...native.inspectKey(cell.home.index, table, text).deadOwner!, key: text },
      recovered: () => native.markKeyRecovered(cell.home.index, table, text),
      giveUp: () => this.release(guarded),
    }
  }

  nameHold(): number {
    return 0
  }

  releaseHold(): void {
    this.release(true)
  }

  unlock(): void {
    checkOpen(this.scope)
    this.release(false)
  }

  private release(guarded: boolean): void {
    const { cell, table, text } = this
    const isLast = cell.lastKey === text
    if (isLast) cell.lastKey = undefined
    const release = isLast
      ? native.unlockClaim(cell.home.index, cell.lastClaim, guarded)
      : native.unlockKey(cell.home.index, table, text, guarded)
    if (release !== Release.Released) throw notHeld(this.label, release)
    this.count(-1)
  }
}

/**
 * A mutex for every string. Different keys never block each other, and a key takes memory only
 * while it is held, awaited or abandoned. The methods are a Mutex's, with the key first.
 */
export class KeyedMutex extends Primitive {
  /** @internal */
  readonly recover: Recover | undefined
  /** Kept because the next call is usually its release. */
  #last: KeyLock | undefined

  constructor(options?: RecoverOptions)
  /** @internal */
  constructor(options: RecoverOptions | undefined, locate: Locate)
  constructor(options?: RecoverOptions, locate = allocate) {
    const recover = recoverOf(options)
    super(locate(KEYED_MUTEX, locate === allocate ? [native.uniqueNumber(), 0] : NO_PARAMETERS))
    this.recover = recover
  }

  /** The locks that `handle` came from. */
  static from(handle: Handle<'KeyedMutex'>, options?: RecoverOptions): KeyedMutex {
    return new KeyedMutex(options, () => placeOf(handle, KEYED_MUTEX))
  }

  /** What to send to a worker, for `KeyedMutex.from()`. */
  get handle(): Handle<'KeyedMutex'> {
    return handleOf(this)
  }

  /** The lock of one key, with a Mutex's methods. */
  locker(key: string): Locker {
    return this.#last !== undefined && this.#last.text === key
      ? this.#last
      : (this.#last = new KeyLock(this, key))
  }

  /** Blocks the thread until it has the key. Pair it with `unlock(key)`. */
  lock(key: string, options?: LockOptions): void {
    this.locker(key).lock(options)
  }

  /** Takes the key if that needs no waiting. Pair a `true` with `unlock(key)`. */
  tryLock(key: string, options?: RecoverOptions): boolean {
    return this.locker(key).tryLock(options)
  }

  /** Releases this thread's `lock(key)` or `tryLock(key)`, or throws `NotHeldError`. */
  unlock(key: string): void {
    this.locker(key).unlock()
  }

  /** Blocks the thread until it has the key, and returns the guard that releases it. */
  guard(key: string, options?: LockOptions): Guard {
    return this.locker(key).guard(options)
  }

  /** Blocks the thread until it has the key, and holds it while the synchronous `fn` runs. */
  withLock<T>(key: string, fn: () => T, options?: LockOptions): T {
    return this.locker(key).withLock(fn, options)
  }

  /** Resolves, with the key held, to the guard that releases it. */
  lockAsync(key: string, options?: AsyncLockOptions): Promise<Guard> {
    return rejecting(() => this.locker(key).lockAsync(options))
  }

  /** Holds the key until `fn` has settled, and settles as it does. */
  withLockAsync<T>(
    key: string,
    fn: () => T | PromiseLike<T>,
    options?: AsyncLockOptions,
  ): Promise<T> {
    return rejecting(() => this.locker(key).withLockAsync(fn, options))
  }

  /** The keys that are held or abandoned, and who waits for them. Changes nothing and never waits. */
  inspect(): KeyedMutexSnapshot {
    return this.snapshot()
  }
}
