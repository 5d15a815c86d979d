import { modeFor, sleepOn } from '../wait/blocking'
import { allocate } from '../space/local'
import type { Cell, Locate } from '../space/local'
import { NotHeldError } from '../base/errors'
import { handleOf, placeOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { checkOpen } from '../space/member'
import { COND, NO_PARAMETERS } from '../kinds'
import type { Locker } from '../locks/locker'
import { Mode, Status } from '../addon/native'
import { Accepts, checkOptions } from '../base/options'
import type { AsyncLockOptions, LockOptions } from '../base/options'
import { Primitive } from '../space/primitive'
import { enqueue } from '../wait/queue'
import type { ReadLock } from '../locks/read-lock'
import { Request } from '../wait/wait'
import type { CondSnapshot } from '../base/snapshots'
import { show } from '../base/text'
import { native, thread } from '../space/thread'
import type { Suspension, WordLock } from '../locks/word-lock'

/** Waiters of this thread that arrived with nobody between them, and so share a wait in the core. */
interface Run {
  readonly wait: number
  /** Those that still wait, or are taking the lock again. */
  members: number
  /** The cells that the core's wait points into. */
  readonly cells: readonly Cell[]
}

class SignalRequest extends Request<boolean, Cond> {
  readonly run: Run
  isSignalled = false

  constructor(owner: Cond, run: Run) {
    super(owner, run)
    this.run = run
    run.members++
  }

  begin(mode: Mode): number {
    const { wait } = this.run
    if (mode === Mode.Try && native.condWithdraw(wait)) return Status.TimedOut
    const status = native.poll(wait)
    return status === Status.Pending ? wait : status
  }

  complete(): boolean {
    return (this.isSignalled = true)
  }

  override withdraw(): boolean {
    return native.condWithdraw(this.run.wait)
  }

  override abort(): void {}

  /** Until now the record has stood, so that a signal would not die with this thread. */
  leave(): void {
    const { run } = this
    if (--run.members === 0) {
      native.end(run.wait)
      thread.pinned.delete(run)
    } else if (this.isSignalled && this.owner.cell.home.index >= 0) {
      native.condFinishSignal(run.wait)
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
  readonly #lock: WordLock | ReadLock
  #lastRun: Run | undefined

  /** @param locker A Mutex, an RWMutex or its `rlocker()`. */
  constructor(locker: Locker)
  /** @internal */
  constructor(locker: Locker, locate: Locate)
  constructor(locker: Locker, locate = allocate) {
    if (typeof (locker as Partial<WordLock> | undefined)?.suspend !== 'function') {
      throw new TypeError(`A Cond needs a Mutex, an RWMutex or its rlocker(), not ${show(locker)}`)
    }
    super(locate(COND, NO_PARAMETERS))
    this.locker = this.#lock = locker as WordLock | ReadLock
  }

  /** The Cond that `handle` came from, with this thread's object for the same lock. */
  static from(handle: Handle<'Cond'>, locker: Locker): Cond {
    return new Cond(locker, () => placeOf(handle, COND))
  }

  /** What to send to a worker, for `Cond.from()`. */
  get handle(): Handle<'Cond'> {
    return handleOf(this)
  }

  /**
   * Releases the lock and blocks the thread until it is signalled. Ends with the lock held again,
   * after a timeout too, unless taking it again is what fails.
   */
  wait(options?: LockOptions): void {
    if (options !== undefined) checkOptions(options, Accepts.Timeout | Accepts.Recover)
    const timeout = options?.timeout ?? Infinity
    const request = this.#arrive(modeFor(timeout), true)
    const suspension = this.#lock.suspend()
    try {
      sleepOn(request, request.run.wait, timeout)
    } finally {
      try {
        this.#lock.take(suspension.guarded, options && { recover: options.recover })
      } catch (error) {
        this.#lose(request, suspension, error)
      } finally {
        request.leave()
      }
      this.#resume(suspension)
    }
  }

  /** As `wait()`, without blocking. It ends with the lock held again after an abort too. */
  async waitAsync(options?: AsyncLockOptions): Promise<void> {
    if (options !== undefined) checkOptions(options, Accepts.Async | Accepts.Recover)
    // A single try is not queued, so it cannot share a wait with those that are.
    const request = this.#arrive(Mode.Async, options?.timeout === 0)
    const suspension = this.#lock.suspend()
    try {
      await enqueue(request, options)
    } finally {
      try {
        const retaking = { recover: options?.recover }
        const status = await this.#lock.queue(suspension.guarded, retaking)
        if (status === Status.Abandoned) await this.#lock.recoverAsync(suspension.guarded, retaking)
      } catch (error) {
        this.#lose(request, suspension, error)
      } finally {
        request.leave()
      }
      this.#resume(suspension)
    }
  }

  /** Wakes the longest waiter, if there is one. Never blocks, and does not need the lock. */
  signal(): void {
    checkOpen(this.scope)
    native.signal(this.cell.home.index, this.cell.ref)
  }

  /** Wakes all the waiters. Never blocks, and does not need the lock. */
  broadcast(): void {
    checkOpen(this.scope)
    native.broadcast(this.cell.home.index, this.cell.ref)
  }

  /** Who waits. Changes nothing and never waits. */
  inspect(): CondSnapshot {
    return this.snapshot()
  }

  /** Takes a place in line, before the lock is released so that no signal can be missed. */
  #arrive(mode: Mode, isLone: boolean): SignalRequest {
    const { cell } = this
    const lock = this.#lock
    checkOpen(this.scope)
    checkOpen(lock.scope)
    if (!lock.isHeld())
      throw new NotHeldError(`To wait on ${this.label}, this thread must hold ${lock.label}`)

    const last = this.#lastRun
    if (!isLone && last !== undefined && last.members > 0 && native.condExtend(last.wait)) {
      return new SignalRequest(this, last)
    }
    const wait = native.condWait(
      cell.home.index,
      mode,
      0,
      cell.ref,
      lock.cell.home.index,
      lock.cell.ref,
    )
    const run = { wait, members: 0, cells: [cell, lock.cell] }
    thread.pinned.add(run)
    this.#lastRun = isLone ? undefined : run
    return new SignalRequest(this, run)
  }

  #lose(request: SignalRequest, suspension: Suspension, error: unknown): never {
    const { home, ref } = this.cell
    // Without the lock it cannot act on its signal, so the next waiter gets that.
    if (request.isSignalled && home.index >= 0) native.signal(home.index, ref)
    suspension.lose()
    throw error
  }

  #resume(suspension: Suspension): void {
    if (suspension.resume()) return
    throw new NotHeldError(
      `The hold of ${this.#lock.label} ended while it was waiting on ${this.label}`,
    )
  }
}
