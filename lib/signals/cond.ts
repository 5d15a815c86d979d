import { NotHeldError } from '../base/errors'
import { Accepts, checkOptions } from '../base/options'
import type { AsyncLockOptions, LockOptions } from '../base/options'
import type { NamedSnapshot, WaiterInfo } from '../base/snapshots'
import { show } from '../base/text'
import { Mode, Role, Status } from '../addon/native'
import { accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { allocate, NEVER_HELD, NO_PARAMETERS } from '../space/local'
import type { Access, Locate } from '../space/local'
import { checkOpen } from '../space/member'
import { inspectOpen, Primitive } from '../space/primitive'
import type { Kind, Local } from '../space/state'
import { native, thread } from '../space/thread'
import { mergeWaiters, recordsOf } from '../diagnostics/inspection'
import { modeFor, sleepOn } from '../wait/blocking'
import { enqueue } from '../wait/queue'
import { Wait } from '../wait/wait'
import type { Lock } from '../locks/lock'
import { lockOf } from '../locks/locker'
import type { Locker } from '../locks/locker'
import { trackerOf } from './suspension'
import type { Suspension, Tracker } from './suspension'

/** @internal */
declare module '../addon/native' {
  interface Native {
    condWait(...args: [...Begin, ref: number, ...lock: At]): number
    condExtend(wait: number): boolean
    condWithdraw(wait: number): boolean
    condFinishSignal(wait: number): void
    signal(...args: At): void
    broadcast(...args: At): void
  }
}

export interface CondSnapshot extends NamedSnapshot<'Cond'> {
  waiters: WaiterInfo[]
}

/** @internal */
export const COND: Kind<undefined, CondSnapshot> = {
  ...NEVER_HELD,
  id: 6,
  name: 'Cond',
  inspect: (local, view) => ({
    waiters: view.waiters
      ? mergeWaiters(recordsOf(local, Role.Cond), local.queues?.values() ?? [])
      : [],
  }),
}

/** Waiters of this thread that arrived with nobody between them, and so share a wait in the core. */
interface Run {
  readonly waitId: number
  /** Those that still wait, or are taking the lock again. */
  waiters: number
  /** The core's wait points into their cells. */
  readonly locals: readonly Local[]
}

class SignalWait extends Wait<boolean> {
  readonly run: Run
  isSignalled = false

  constructor(owner: Access, run: Run) {
    super(owner, run)
    this.run = run
    run.waiters++
  }

  begin(mode: Mode): number {
    const { waitId } = this.run
    if (mode === Mode.Try && native.condWithdraw(waitId)) return Status.TimedOut
    const status = native.poll(waitId)
    return status === Status.Pending ? waitId : status
  }

  complete(): boolean {
    return (this.isSignalled = true)
  }

  override withdraw(): boolean {
    return native.condWithdraw(this.run.waitId)
  }

  override abort(): void {}

  /** Until now the record has stood, so that a signal would not die with this thread. */
  leave(): void {
    const { run } = this
    if (--run.waiters === 0) {
      native.end(run.waitId)
      thread.pinned.delete(run)
    } else if (this.isSignalled && this.owner.local.member.index >= 0) {
      native.condFinishSignal(run.waitId)
    }
  }
}

/**
 * A condition variable: lets the holder of a lock wait, without it, until another thread signals.
 * Waiters wake in arrival order. Check the condition in a loop, since a death may wake them all.
 */
export class Cond extends Primitive {
  /** The lock that a waiter must hold. */
  readonly locker: Locker
  readonly #access: Access
  readonly #lock: Lock
  readonly #tracker: Tracker
  #lastRun: Run | undefined

  /** @param locker A Mutex, an RWMutex or its `rlocker()`. */
  constructor(locker: Locker)
  /** @internal */
  constructor(locker: Locker, locate: Locate)
  constructor(locker: Locker, locate: Locate = allocate) {
    const lock = lockOf(locker)
    const tracker = lock && trackerOf(lock)
    if (tracker === undefined) {
      throw new TypeError(`A Cond needs a Mutex, an RWMutex or its rlocker(), not ${show(locker)}`)
    }
    const access = locate(COND, NO_PARAMETERS)
    super(access)
    this.#access = access
    this.locker = locker
    this.#lock = lock!
    this.#tracker = tracker
  }

  /** The Cond that `handle` came from, with this thread's object for the same lock. */
  static from(handle: Handle<'Cond'>, locker: Locker): Cond {
    return new Cond(locker, () => accessOf(handle, COND))
  }

  /** What to send to a worker, for `Cond.from()`. */
  get handle(): Handle<'Cond'> {
    return handleOf(this.#access)
  }

  /**
   * Releases the lock and blocks the thread until it is signalled. Ends with the lock held again,
   * after a timeout too, unless taking it again is what fails.
   */
  wait(options?: LockOptions): void {
    if (options !== undefined) checkOptions(options, Accepts.Timeout | Accepts.Recover)
    const timeout = options?.timeout ?? Infinity
    const wait = this.#arrive(modeFor(timeout), true)
    const suspension = this.#tracker.suspend(this.#lock)
    try {
      sleepOn(wait, wait.run.waitId, timeout)
    } finally {
      try {
        this.#lock.take(suspension.guarded, options && { recover: options.recover })
      } catch (error) {
        this.#lose(wait, suspension, error)
      } finally {
        wait.leave()
      }
      this.#checkWanted(suspension.resume())
    }
  }

  /** As `wait()`, without blocking. It ends with the lock held again after an abort too. */
  async waitAsync(options?: AsyncLockOptions): Promise<void> {
    if (options !== undefined) checkOptions(options, Accepts.Async | Accepts.Recover)
    // A single try is not queued, so it cannot share a wait with those that are.
    const wait = this.#arrive(Mode.Async, options?.timeout === 0)
    const suspension = this.#tracker.suspend(this.#lock)
    try {
      await enqueue(wait, options)
    } finally {
      let isWanted = false
      try {
        const resume = (): boolean => (isWanted = suspension.resume())
        await this.#lock.waitAsync(suspension.guarded, { recover: options?.recover }, resume, false)
      } catch (error) {
        this.#lose(wait, suspension, error)
      } finally {
        wait.leave()
      }
      this.#checkWanted(isWanted)
    }
  }

  /** Wakes the longest waiter, if there is one. Never blocks, and does not need the lock. */
  signal(): void {
    checkOpen(this.#access.scope)
    native.signal(this.#access.local.member.index, this.#access.local.ref)
  }

  /** Wakes all the waiters. Never blocks, and does not need the lock. */
  broadcast(): void {
    checkOpen(this.#access.scope)
    native.broadcast(this.#access.local.member.index, this.#access.local.ref)
  }

  /** Who waits. Changes nothing and never waits. */
  inspect(): CondSnapshot {
    return inspectOpen(this.#access)
  }

  /** Takes a place in line, before the lock is released so that no signal can be missed. */
  #arrive(mode: Mode, isLone: boolean): SignalWait {
    const { local, scope } = this.#access
    const lock = this.#lock
    native.checkStack()
    checkOpen(scope)
    checkOpen(lock.scope)
    if (!this.#tracker.mayBeCallers(lock)) throw this.#notHeld()

    const last = this.#lastRun
    if (!isLone && last !== undefined && last.waiters > 0 && native.condExtend(last.waitId))
      return new SignalWait(this.#access, last)
    const lockAt = [lock.local.member.index, lock.local.ref] as const
    const waitId = native.condWait(local.member.index, mode, 0, local.ref, ...lockAt)
    const run = { waitId, waiters: 0, locals: [local, lock.local] }
    thread.pinned.add(run)
    this.#lastRun = isLone ? undefined : run
    return new SignalWait(this.#access, run)
  }

  #notHeld(): NotHeldError {
    const lock = this.#lock
    const needs =
      this.#tracker.countHolds(lock) === 0
        ? `this thread must hold ${lock.label}`
        : `the calling task must hold ${lock.label}, but another task of this thread does`
    return new NotHeldError(`To wait on ${this.#access.label}, ${needs}`)
  }

  #lose(wait: SignalWait, suspension: Suspension, error: unknown): never {
    const { member, ref } = this.#access.local
    // Without the lock it cannot act on its signal, so the next waiter gets that.
    if (wait.isSignalled && member.index >= 0) native.signal(member.index, ref)
    suspension.lose()
    throw error
  }

  #checkWanted(isWanted: boolean): void {
    if (isWanted) return
    throw new NotHeldError(
      `The hold of ${this.#lock.label} ended while it was waiting on ${this.#access.label}`,
    )
  }
}
