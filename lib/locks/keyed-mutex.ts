import { allocate, labelOf } from '../space/local'
import type { Locate, Place } from '../space/local'
import { handleOf, placeOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { checkOpen } from '../space/member'
import { tableOf } from '../diagnostics/inspection'
import { KEYED_MUTEX, NO_PARAMETERS } from '../kinds'
import { BaseLocker } from './locker'
import type { Abandoned, Guard, Locker } from './locker'
import { Release } from '../addon/native'
import type { Mode, Status } from '../addon/native'
import { recoverOf, rejecting } from '../base/options'
import type { AsyncLockOptions, LockOptions, Recover, RecoverOptions } from '../base/options'
import { Primitive } from '../space/primitive'
import { HoldRequest } from '../wait/wait'
import type { Request } from '../wait/wait'
import type { KeyedMutexSnapshot, ThreadInfo } from '../base/snapshots'
import { quote, show } from '../base/text'
import { layout, native } from '../space/thread'
import { notHeld, selfDeadlock } from './word-lock'

const MAX_KEY_LENGTH = layout.maxKeyLength

function isKey(text: unknown): boolean {
  return typeof text === 'string' && text.length <= MAX_KEY_LENGTH
}

function badKey({ label }: KeyedMutex, text: unknown): Error {
  return typeof text === 'string'
    ? new RangeError(
        `A key of ${label} has at most ${MAX_KEY_LENGTH} UTF-16 code units, not ${text.length}`,
      )
    : new TypeError(`A key must be a string, not ${show(text)}`)
}

function countHolds({ cell, scope }: Place, delta: number): void {
  cell.heldKeys += delta
  scope.holds += delta
}

function grabKey(
  keyed: KeyedMutex,
  text: string,
  guarded: boolean,
  recover = keyed.recover,
): boolean {
  const { cell } = keyed
  if (keyed.scope.closed) return false
  const claim = native.lockIdleKey(
    cell.home.index,
    keyed.table,
    text,
    guarded,
    recover === 'ignore',
  )
  if (claim === 0) return false
  cell.lastKey = text
  cell.lastClaim = claim
  countHolds(keyed, 1)
  return true
}

function releaseKey(keyed: KeyedMutex, text: string, guarded: boolean): void {
  const { cell } = keyed
  const isLast = cell.lastKey === text
  if (isLast) cell.lastKey = undefined
  const release = isLast
    ? native.unlockClaim(cell.home.index, cell.lastClaim, guarded)
    : native.unlockKey(cell.home.index, keyed.table, text, guarded)
  if (release !== Release.Released) throw notHeld(new KeyLock(keyed, text).label, release)
  countHolds(keyed, -1)
}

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
    countHolds(this.owner, 1)
    return status
  }
}

/** The lock of one key. */
class KeyLock extends BaseLocker {
  readonly keyed: KeyedMutex
  readonly text: string

  constructor(keyed: KeyedMutex, text: string) {
    if (!isKey(text)) throw badKey(keyed, text)
    super(keyed, keyed.recover)
    this.keyed = keyed
    this.text = text
  }

  get table(): number {
    return this.keyed.table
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

  grab(guarded: boolean, recover: Recover | undefined): boolean {
    return grabKey(this.keyed, this.text, guarded, recover)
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
      giveUp: () => releaseKey(this.keyed, text, guarded),
    }
  }

  nameHold(): number {
    return 0
  }

  releaseHold(): void {
    releaseKey(this.keyed, this.text, true)
  }

  unlock(): void {
    this.keyed.unlock(this.text)
  }
}

/**
 * A mutex for every string. Different keys never block each other, and a key takes memory only
 * while it is held, awaited or abandoned. The methods are a Mutex's, with the key first.
 */
export class KeyedMutex extends Primitive {
  /** @internal */
  readonly recover: Recover | undefined
  /** @internal */
  readonly table: number

  constructor(options?: RecoverOptions)
  /** @internal */
  constructor(options: RecoverOptions | undefined, locate: Locate)
  constructor(options?: RecoverOptions, locate = allocate) {
    const recover = recoverOf(options)
    super(locate(KEYED_MUTEX, locate === allocate ? [native.uniqueNumber(), 0] : NO_PARAMETERS))
    this.recover = recover
    this.table = tableOf(this.cell)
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
    return new KeyLock(this, key)
  }

  /** Blocks the thread until it has the key. Pair it with `unlock(key)`. */
  lock(key: string, options?: LockOptions): void {
    if (options !== undefined || !isKey(key)) this.locker(key).lock(options)
    else if (!grabKey(this, key, false)) new KeyLock(this, key).takeSlowly(false, undefined)
  }

  /** Takes the key if that needs no waiting. Pair a `true` with `unlock(key)`. */
  tryLock(key: string, options?: RecoverOptions): boolean {
    return this.locker(key).tryLock(options)
  }

  /** Releases this thread's `lock(key)` or `tryLock(key)`, or throws `NotHeldError`. */
  unlock(key: string): void {
    if (!isKey(key)) throw badKey(this, key)
    checkOpen(this.scope)
    releaseKey(this, key, false)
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
