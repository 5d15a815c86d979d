import { allocate } from '../space/local'
import type { Locate } from '../space/local'
import { OnceFailedError, TimeoutError } from '../base/errors'
import { handleOf, placeOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { checkOpen } from '../space/member'
import { NO_PARAMETERS, ONCE } from '../kinds'
import { failureOf, Progress, progressOf, setFailure, setProgress } from './once-state'
import {
  Accepts,
  checkFlag,
  checkFunction,
  checkNames,
  checkOptions,
  isAsyncFunction,
  isThenable,
  notSynchronous,
} from '../base/options'
import type { AsyncWaitOptions, WaitOptions } from '../base/options'
import { Primitive } from '../space/primitive'
import type { OnceSnapshot } from '../base/snapshots'
import { printable, show } from '../base/text'
import { WordLock } from '../locks/word-lock'

export interface OnceOptions {
  /** Whether a run that throws leaves the next caller to run, instead of counting as the run. */
  retry?: boolean | undefined
}

export interface OnceRun {
  /** Whether an earlier run began and did not succeed, and so may have left work half done. */
  interrupted: boolean
}

/** Runs something once, among all threads. If the runner dies, the next caller runs. */
export class Once extends Primitive {
  readonly #lock: WordLock = new WordLock(this, 'ignore')
  readonly #retry: boolean

  constructor(options?: OnceOptions)
  /** @internal */
  constructor(options: OnceOptions | undefined, locate: Locate)
  constructor(options?: OnceOptions, locate = allocate) {
    checkNames(options, ['retry'])
    checkFlag('retry', options?.retry)
    super(locate(ONCE, NO_PARAMETERS))
    this.#retry = options?.retry ?? false
  }

  /** The Once that `handle` came from. It retries if that one does, unless `options` say otherwise. */
  static from(handle: Handle<'Once'>, options?: OnceOptions): Once {
    checkNames(options, ['retry'])
    const retry = options?.retry ?? (handle as OnceOptions | undefined)?.retry
    return new Once({ retry }, () => placeOf(handle, ONCE))
  }

  /** What to send to a worker, for `Once.from()`. */
  get handle(): Handle<'Once'> {
    return Object.assign(handleOf<'Once'>(this), { retry: this.#retry })
  }

  /** Whether the run is over, by returning or by throwing. */
  get done(): boolean {
    checkOpen(this.scope)
    return progressOf(this.cell) >= Progress.Succeeded
  }

  /**
   * Runs the synchronous `fn` if nobody has, or blocks the thread until the run is over. If the run
   * throws, its caller gets that error, and later callers `OnceFailedError`.
   */
  do(fn: (run: OnceRun) => unknown, options?: WaitOptions): void {
    checkFunction(fn)
    if (isAsyncFunction(fn)) throw this.#notSynchronous()
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    if (!this.#isOver()) this.#doSlowly(fn, options)
  }

  /** As `do()`, without blocking. The run lasts until `fn` has settled. */
  async doAsync(fn: (run: OnceRun) => unknown, options?: AsyncWaitOptions): Promise<void> {
    checkFunction(fn)
    if (options !== undefined) checkOptions(options, Accepts.Async)
    if (this.#isOver()) return
    const guard = await this.#lock.lockAsync(options).catch((error) => this.#unlessOver(error))
    try {
      if (this.#isOver()) return
      try {
        await fn(this.#begin())
      } catch (error) {
        throw this.#fail(error)
      }
      setProgress(this.cell, Progress.Succeeded)
    } finally {
      guard?.unlock()
    }
  }

  /** Whether it is done, who runs it and who waits. Changes nothing and never waits. */
  inspect(): OnceSnapshot {
    return this.snapshot()
  }

  #doSlowly(fn: (run: OnceRun) => unknown, options: WaitOptions | undefined): void {
    let guard, result
    try {
      guard = this.#lock.guard(options)
    } catch (error) {
      this.#unlessOver(error)
    }
    try {
      if (this.#isOver()) return
      try {
        result = fn(this.#begin())
      } catch (error) {
        throw this.#fail(error)
      }
      if (isThenable(result)) throw this.#notSynchronous()
      setProgress(this.cell, Progress.Succeeded)
    } finally {
      guard?.unlock()
    }
  }

  #isOver(): boolean {
    checkOpen(this.scope)
    const progress = progressOf(this.cell)
    if (progress !== Progress.Failed) return progress === Progress.Succeeded
    throw new OnceFailedError(`The run of ${this.label} failed: ${printable(failureOf(this.cell))}`)
  }

  /** The run may be over while other waiters are still passing through the lock. */
  #unlessOver(error: unknown): undefined {
    if (!(error instanceof TimeoutError && this.#isOver())) throw error
  }

  #begin(): OnceRun {
    const interrupted = progressOf(this.cell) !== Progress.Fresh
    setProgress(this.cell, Progress.Started)
    return { interrupted }
  }

  #fail(error: unknown): unknown {
    const message = (error as { message?: unknown } | null | undefined)?.message ?? error
    if (!this.#retry) setFailure(this.cell, typeof message === 'string' ? message : show(error))
    return error
  }

  #notSynchronous(): TypeError {
    return notSynchronous(`The function of ${this.label}`, 'use doAsync()')
  }
}
