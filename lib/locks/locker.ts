/// <reference lib="esnext.disposable" preserve="true" />
// The interfaces that every lock has, and the ways of taking one, written once.
import { attempt, block } from '../wait/blocking'
import type { Place } from '../space/local'
import { OwnerDiedError } from '../base/errors'
import { Status } from '../addon/native'
import {
  Accepts,
  checkFunction,
  checkOptions,
  isAsyncFunction,
  isThenable,
  notSynchronous,
} from '../base/options'
import type {
  AsyncLockOptions,
  AsyncWaitOptions,
  DeadOwner,
  LockOptions,
  Recover,
  RecoverOptions,
} from '../base/options'
import { Primitive } from '../space/primitive'
import { enqueue } from '../wait/queue'
import type { Request } from '../wait/wait'
import { reportRecovery } from '../diagnostics/events'
import { nameThread } from '../base/text'

/** One hold of a lock or of permits. Nothing else can release that hold. */
export interface Guard {
  /** Releases the hold. A second call does nothing. */
  unlock(): void
  /** The same, for `using`. */
  [Symbol.dispose](): void
}

/** The guard of a lock that may live elsewhere, and so take time to release. */
export interface AsyncGuard {
  /** Releases the hold. A second call does nothing. */
  unlock(): void | Promise<void>
  /** Begins the release, for `using`. */
  [Symbol.dispose](): void
}

/** The half of a lock that never blocks, which a lock that lives elsewhere can have too. */
export interface AsyncLocker {
  /** Resolves, with the lock held, to the guard that releases it. */
  lockAsync(options?: AsyncWaitOptions): Promise<AsyncGuard>
  /** Holds the lock until `fn` has settled, and settles as it does. */
  withLockAsync<T>(fn: () => T | PromiseLike<T>, options?: AsyncWaitOptions): Promise<T>
}

/** The methods of every lock. */
export interface Locker extends AsyncLocker {
  /** Resolves, with the lock held, to the guard that releases it. Callers on one thread queue in order. */
  lockAsync(options?: AsyncLockOptions): Promise<Guard>
  /** Holds the lock until `fn` has settled, and settles as it does. */
  withLockAsync<T>(fn: () => T | PromiseLike<T>, options?: AsyncLockOptions): Promise<T>
  /** Blocks the thread until it has the lock. Pair it with `unlock()`. */
  lock(options?: LockOptions): void
  /** Takes the lock if that needs no waiting. Pair a `true` with `unlock()`. */
  tryLock(options?: RecoverOptions): boolean
  /** Releases this thread's `lock()` or `tryLock()`, or throws `NotHeldError`. */
  unlock(): void
  /** Blocks the thread until it has the lock, and returns the guard that releases it. */
  guard(options?: LockOptions): Guard
  /** Blocks the thread until it has the lock, and holds it while the synchronous `fn` runs. */
  withLock<T>(fn: () => T, options?: LockOptions): T
}

class HoldGuard implements Guard {
  private locker: BaseLocker | undefined
  private readonly hold: number

  constructor(locker: BaseLocker) {
    this.locker = locker
    this.hold = locker.nameHold()
  }

  unlock(): void {
    const { locker } = this
    if (locker === undefined) return
    this.locker = undefined
    locker.releaseHold(this.hold)
  }

  [Symbol.dispose](): void {
    this.unlock()
  }
}

/** @internal What is needed of a lock that has been taken, exclusively, while abandoned. */
export interface Abandoned {
  owner: DeadOwner
  /** Marks it sound, and leaves the caller with the hold that it asked for. */
  recovered(): void
  /** Releases it, still abandoned. */
  giveUp(): void
}

const BLOCKING = Accepts.Timeout | Accepts.Recover
const ASYNC = Accepts.Async | Accepts.Recover
const USE_ASYNC = 'use the async form'

/** What the locks of this package share. */
export abstract class BaseLocker extends Primitive implements Locker {
  /** @internal */
  readonly recover: Recover | undefined

  /** @internal */
  constructor(place: Place, recover: Recover | undefined) {
    super(place)
    this.recover = recover
  }

  /** @internal The fast path, which neither waits nor throws. */
  abstract grab(guarded: boolean, recover: Recover | undefined): boolean
  /** @internal The slow path. It ends as Done or Abandoned. */
  abstract request(
    guarded: boolean,
    recover: Recover | undefined,
    isAsync: boolean,
  ): Request<Status>
  /** @internal Throws if a blocking wait would be for this thread itself. */
  abstract checkNotHeld(): void
  /** @internal */
  abstract abandoned(guarded: boolean): Abandoned
  /** @internal Gives the guarded hold that has just been taken a number to be released by. */
  abstract nameHold(): number
  /** @internal */
  abstract releaseHold(hold: number): void
  abstract unlock(): void

  lock(options?: LockOptions): void {
    this.take(false, options)
  }

  tryLock(options?: RecoverOptions): boolean {
    if (options !== undefined) checkOptions(options, Accepts.Recover)
    return this.tryTake(false, options?.recover)
  }

  guard(options?: LockOptions): Guard {
    this.take(true, options)
    return new HoldGuard(this)
  }

  withLock<T>(fn: () => T, options?: LockOptions): T {
    if (typeof fn !== 'function' || isAsyncFunction(fn)) this.refuse(fn)
    this.take(true, options)
    const hold = this.nameHold()
    try {
      const result = fn()
      if (isThenable(result)) this.refuse(fn)
      return result
    } finally {
      this.releaseHold(hold)
    }
  }

  async lockAsync(options?: AsyncLockOptions): Promise<Guard> {
    if (!this.grabAsync(options)) {
      const status = this.queue(true, options)
      if (status !== Status.Done && (await status) === Status.Abandoned)
        await this.recoverAsync(true, options)
    }
    return new HoldGuard(this)
  }

  async withLockAsync<T>(fn: () => T | PromiseLike<T>, options?: AsyncLockOptions): Promise<T> {
    checkFunction(fn)
    if (!this.grabAsync(options)) {
      const status = this.queue(true, options)
      if (status !== Status.Done && (await status) === Status.Abandoned)
        await this.recoverAsync(true, options)
    }
    const hold = this.nameHold()
    try {
      const result = fn()
      return isThenable(result) ? ((await result) as T) : result
    } finally {
      this.releaseHold(hold)
    }
  }

  /** @internal */
  take(guarded: boolean, options: LockOptions | undefined): void {
    if (options !== undefined) this.takeAs(guarded, options)
    else if (!this.grab(guarded, undefined)) this.takeSlowly(guarded, undefined)
  }

  /** @internal */
  tryTake(guarded: boolean, recover: Recover | undefined): boolean {
    if (this.grab(guarded, recover)) return true
    const status = attempt(this.request(guarded, recover, false))
    if (status === Status.Abandoned) this.recoverNow(guarded, recover)
    return status !== undefined
  }

  /** @internal A guard, if that needs no waiting. */
  tryGuard(recover: Recover | undefined): Guard | undefined {
    return this.tryTake(true, recover) ? new HoldGuard(this) : undefined
  }

  /** @internal The same for an async caller: a promise only if there is recovering to do. */
  tryGuardAsync(options: RecoverOptions | undefined): Guard | Promise<Guard> | undefined {
    if (this.grab(true, options?.recover)) return new HoldGuard(this)
    const status = attempt(this.request(true, options?.recover, true))
    if (status !== Status.Abandoned) return status === undefined ? undefined : new HoldGuard(this)
    return this.recoverAsync(true, options).then(() => new HoldGuard(this))
  }

  /** @internal */
  queue(guarded: boolean, options: AsyncLockOptions | undefined): Status | Promise<Status> {
    return enqueue(this.request(guarded, options?.recover, true), options)
  }

  /** @internal Runs in its caller's async context, because the caller awaits it. */
  async recoverAsync(guarded: boolean, options: RecoverOptions | undefined): Promise<void> {
    const lock = this.abandoned(guarded)
    try {
      await this.repair(lock, options?.recover ?? this.recover)
      lock.recovered()
    } catch (error) {
      lock.giveUp()
      throw error
    }
    reportRecovery(this, lock.owner)
  }

  /** @internal */
  private grabAsync(options: AsyncLockOptions | undefined): boolean {
    if (options !== undefined) checkOptions(options, ASYNC)
    return this.cell.queues === undefined && this.grab(true, options?.recover)
  }

  /** @internal Apart from `take`, which stays small enough to inline. */
  private takeAs(guarded: boolean, options: LockOptions): void {
    checkOptions(options, BLOCKING)
    if (!this.grab(guarded, options.recover)) this.takeSlowly(guarded, options)
  }

  /** @internal */
  private refuse(callback: unknown): never {
    checkFunction(callback)
    throw notSynchronous(`A callback under ${this.label}`, USE_ASYNC)
  }

  /** @internal For a caller whose `grab` has just failed. */
  takeSlowly(guarded: boolean, options: LockOptions | undefined): void {
    if (!this.scope.closed) this.checkNotHeld()
    const status = block(this.request(guarded, options?.recover, false), options?.timeout)
    if (status === Status.Abandoned) this.recoverNow(guarded, options?.recover)
  }

  /** @internal */
  private recoverNow(guarded: boolean, recover = this.recover): void {
    const lock = this.abandoned(guarded)
    try {
      if (
        (recover !== undefined && isAsyncFunction(recover)) ||
        isThenable(this.repair(lock, recover))
      ) {
        throw notSynchronous(`recover, in a blocking call on ${this.label},`, USE_ASYNC)
      }
      lock.recovered()
    } catch (error) {
      lock.giveUp()
      throw error
    }
    reportRecovery(this, lock.owner)
  }

  /** @internal */
  private repair({ owner }: Abandoned, recover: Recover | undefined): unknown {
    if (recover !== undefined) return recover === 'ignore' ? undefined : recover({ ...owner })
    throw new OwnerDiedError(
      `${this.label} was abandoned: ${nameThread(owner)} died holding it, so its data may be half ` +
        "written. Pass { recover: () => { /* repair it */ } }, or { recover: 'ignore' } if there is nothing to repair",
      owner,
    )
  }
}
