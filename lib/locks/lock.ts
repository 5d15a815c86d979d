// The ways of taking a lock, written once. A kind of lock supplies a fast path, a wait and a release.
// What a fast path seldom does is in a method of its own, since V8 inlines only so much code.
import { DeadlockError, NotHeldError } from '../base/errors'
import { Accepts, checkFunction, checkOptions, isAsyncFunction } from '../base/options'
import { isThenable, notSynchronous } from '../base/options'
import type { AsyncLockOptions, LockOptions, Recover, RecoverOptions } from '../base/options'
import { Release } from '../addon/native'
import type { Status } from '../addon/native'
import { Access } from '../space/local'
import type { QueueKey } from '../space/state'
import { native } from '../space/thread'
import { block, tryOnce } from '../wait/blocking'
import { owed, releaseOwed } from '../wait/owed'
import { enqueue } from '../wait/queue'
import { Wait } from '../wait/wait'
import { HoldGuard } from './guard'
import type { Guard, Releasable } from './guard'
import { recoverAsync, recoverNow } from './recover'
import type { Abandoned } from './recover'

/** Stands for a bare hold, where a guarded one has a number. */
export const BARE = -1

const GUARDS_PER_CHECK = 32
let guardsUntilCheck = GUARDS_PER_CHECK

/**
 * A release may take more stack than the taking did, by as much as the engine pleases. Checking now
 * and then is enough to end a recursion while there is still room for that.
 */
function countGuard(): void {
  if (--guardsUntilCheck <= 0) checkStack()
}

function checkStack(): void {
  native.checkStack()
  guardsUntilCheck = GUARDS_PER_CHECK
}

function isPlainFunction(fn: unknown): boolean {
  return typeof fn === 'function' && !isAsyncFunction(fn)
}

const settled = Promise.resolve()

/** A callback's hold, whose release overflowed the stack. */
interface Debt {
  lock: Releasable
  hold: number
  unlock(): void
}

function releaseHold(this: Debt): void {
  this.lock.release(this.hold)
}

/** What a Cond keeps on its lock, since its waits release holds and take them again. */
export interface HoldTracker {
  /** The number that guarded holds go by. It changes when one is suspended, to tell that one apart. */
  readonly hold: number
  /** The async waits that have been given the lock, and whose callers have yet to resume. */
  readonly granted: Set<object>
  /** Whether the release of a hold is to do nothing, because a wait has released it already. */
  excuses(hold: number): boolean
  /**
   * Marks the task that an async callback is about to start as the owner of the current hold. `end`
   * comes just before that hold's release.
   */
  beginCallback(): { run<T>(fn: () => T): T; end(): void }
}

export function notHeld(label: string, release: Release): NotHeldError {
  return new NotHeldError(
    release === Release.NotHeld
      ? `${label} is not held by this thread`
      : `${label} is held by a guard or a callback, which alone can release it: call guard.unlock(), or let the callback end`,
  )
}

export function releasedInRecover(label: string): NotHeldError {
  return new NotHeldError(
    `${label} cannot be released while recover runs: return from recover, or throw to give up`,
  )
}

export function selfDeadlock(label: string, how = 'held'): DeadlockError {
  return new DeadlockError(
    `${label} is already ${how} by this thread, so a blocking wait would never end. ` +
      'Locks are not re-entrant; to queue behind another task, use lockAsync() or withLockAsync()',
  )
}

/** A wait for a lock or for permits. Its result is null unless the lock needs recovering. */
export abstract class HoldWait<Owner extends Access = Access> extends Wait<
  Abandoned | null,
  Owner
> {
  /** Whether the hold will belong to a guard or a callback. */
  readonly guarded: boolean
  tracker: HoldTracker | undefined = undefined

  constructor(owner: Owner, queueKey: QueueKey, guarded: boolean) {
    super(owner, queueKey)
    this.guarded = guarded
  }

  /** Counts the hold that the core has just given. */
  abstract enter(status: Status): Abandoned | null

  complete(status: Status): Abandoned | null {
    this.tracker?.granted.add(this)
    return this.enter(status)
  }
}

export abstract class Lock<State = unknown> extends Access<State> implements Releasable {
  readonly recover: Recover | undefined

  constructor(access: Access<State>, recover: Recover | undefined) {
    super(access)
    this.recover = recover
  }

  /** Never waits. Once it has the lock it calls nothing, lest the stack overflow with the lock held. */
  abstract tryFast(guarded: boolean, recover: Recover | undefined): boolean
  abstract createWait(guarded: boolean, recover: Recover | undefined, isAsync: boolean): HoldWait
  /** Throws if a blocking wait would be for this thread itself. */
  abstract checkNotHeld(): void
  /** Releases a guarded hold. Once that has taken effect it calls nothing, so it can be tried again. */
  abstract release(hold: number): void
  /** Releases a bare hold. */
  abstract unlock(): void

  /** Undefined unless the lock has a Cond. */
  get tracker(): HoldTracker | undefined {
    return undefined
  }

  /** The options that it takes beside those of every wait. */
  get accepts(): number {
    return Accepts.Recover
  }

  nameHold(): number {
    return this.tracker?.hold ?? 0
  }

  take(guarded: boolean, options: LockOptions | undefined): void {
    if (!this.tryChecked(guarded, options)) this.takeSlowly(guarded, options)
  }

  /** The fast path of a blocking call. */
  private tryChecked(guarded: boolean, options: LockOptions | undefined): boolean {
    return this.tryFast(guarded, options === undefined ? options : this.recoverIn(options))
  }

  private recoverIn(options: LockOptions): Recover | undefined {
    checkOptions(options, Accepts.Timeout | this.accepts)
    return options.recover
  }

  /** For a caller whose fast path has just failed. */
  takeSlowly(guarded: boolean, options: LockOptions | undefined): void {
    releaseOwed()
    if (!this.scope.closed) this.checkNotHeld()
    const recover = options?.recover ?? this.recover
    const abandoned = block(this.createWait(guarded, recover, false), options?.timeout)
    if (abandoned !== null) recoverNow(this, abandoned, recover)
  }

  tryTake(guarded: boolean, options: RecoverOptions | undefined): boolean {
    if (options !== undefined) checkOptions(options, this.accepts)
    const recover = options?.recover ?? this.recover
    if (this.tryFast(guarded, recover)) return true
    releaseOwed()
    const abandoned = tryOnce(this.createWait(guarded, recover, false))
    if (abandoned) recoverNow(this, abandoned, recover)
    return abandoned !== undefined
  }

  guard(options: LockOptions | undefined): Guard {
    countGuard()
    const guard = new HoldGuard(this)
    return this.tryChecked(true, options) ? guard : this.guardSlowly(options)
  }

  private guardSlowly(options: LockOptions | undefined): Guard {
    this.takeSlowly(true, options)
    return new HoldGuard(this)
  }

  /** The core checks that there is stack to spare, and the hold may go by another number after a wait. */
  private holdSlowly(options: LockOptions | undefined): number {
    this.takeSlowly(true, options)
    return this.nameHold()
  }

  withLock<T>(fn: () => T, options: LockOptions | undefined): T {
    if (!isPlainFunction(fn)) this.refuse(fn)
    countGuard()
    let hold = this.nameHold()
    if (!this.tryChecked(true, options)) hold = this.holdSlowly(options)
    let isReleased = false
    try {
      const result = fn()
      if (isThenable(result)) this.refuse(fn)
      return result
    } finally {
      // What a guard's `unlock()` does. A guard would add a third to the cost of this call.
      try {
        this.release(hold)
        isReleased = true
        if (owed.size > 0) releaseOwed()
      } catch (error) {
        // oxlint-disable-next-line no-unsafe-finally -- as a call that threw here would
        if ((error as Error).name !== 'RangeError') throw error
        if (!isReleased) {
          owed.add({ lock: this, hold, unlock: releaseHold } as Debt)
          void settled.then(releaseOwed)
        }
      }
    }
  }

  lockAsync(options: AsyncLockOptions | undefined): Promise<Guard> {
    let guard
    try {
      guard = this.tryFastAsync(options)
      if (guard !== undefined) return Promise.resolve(guard)
      return this.waitAsync(true, options, undefined, false) as Promise<Guard>
    } catch (error) {
      guard?.unlock()
      return Promise.reject(error as Error)
    }
  }

  withLockAsync<T>(
    fn: () => T | PromiseLike<T>,
    options: AsyncLockOptions | undefined,
  ): Promise<T> {
    let guard
    try {
      checkFunction(fn)
      guard = this.tryFastAsync(options)
      if (guard === undefined) return this.waitAsync(true, options, fn, true) as Promise<T>
      return this.callHolding(guard, fn)
    } catch (error) {
      guard?.unlock()
      return Promise.reject(error as Error)
    }
  }

  private tryFastAsync(options: AsyncLockOptions | undefined): Guard | undefined {
    if (options !== undefined) checkOptions(options, Accepts.Async | this.accepts)
    countGuard()
    if (this.local.queues !== undefined) return undefined
    const guard = new HoldGuard(this)
    return this.tryFast(true, options?.recover) ? guard : undefined
  }

  private async callHolding<T>(guard: Guard, fn: () => T | PromiseLike<T>): Promise<T> {
    let callback
    try {
      callback = this.tracker?.beginCallback()
      const result = callback === undefined ? fn() : callback.run(fn)
      return isThenable(result) ? ((await result) as T) : result
    } finally {
      try {
        callback?.end()
      } finally {
        guard.unlock()
      }
    }
  }

  /**
   * Waits for the lock, and calls `fn` before any other task can run. If `isCallback`, the hold lasts
   * until `fn` has settled. If not, the result is the hold's guard.
   */
  async waitAsync(
    guarded: boolean,
    options: AsyncLockOptions | undefined,
    fn: (() => unknown) | undefined,
    isCallback: boolean,
  ): Promise<unknown> {
    const recover = options?.recover ?? this.recover
    const { tracker } = this
    const wait = this.createWait(guarded, recover, true)
    wait.tracker = tracker
    try {
      const result = enqueue(wait, options)
      const abandoned = isThenable(result) ? await result : result
      if (abandoned !== null) await recoverAsync(this, abandoned, recover)
    } finally {
      tracker?.granted.delete(wait)
    }
    const guard = new HoldGuard(this)
    if (isCallback) return await this.callHolding(guard, fn!)
    fn?.()
    return guard
  }

  private refuse(callback: unknown): never {
    checkFunction(callback)
    throw notSynchronous(`A callback under ${this.label}`, 'use the async form')
  }
}
