import { OnceFailedError, TimeoutError } from '../base/errors'
import { Accepts, checkFlag, checkFunction, checkNames, checkOptions } from '../base/options'
import { isAsyncFunction, isThenable, notSynchronous } from '../base/options'
import type { AsyncWaitOptions, Synchronous, WaitOptions } from '../base/options'
import type { NamedSnapshot, ThreadInfo, WaiterInfo } from '../base/snapshots'
import { printable, show } from '../base/text'
import { accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { allocate, checkUsable, NO_PARAMETERS } from '../space/local'
import type { Locate } from '../space/local'
import { checkOpen, NO_WORDS, wordsAt } from '../space/member'
import { inspectOpen, Primitive } from '../space/primitive'
import type { Kind } from '../space/state'
import { native } from '../space/thread'
import { inspectWordLock, WORD_LOCKED, WordLock } from '../locks/word-lock'
import type { WordState } from '../locks/word-lock'
import { failureOf, Progress, progressOf, setFailure, setProgress } from './once-cell'

export interface OnceOptions {
  /** Whether a run that throws leaves the next caller to run, instead of counting as the run. */
  retry?: boolean | undefined
}

export interface OnceRun {
  /** Whether an earlier run began and did not succeed, and so may have left work half done. */
  interrupted: boolean
}

export interface OnceSnapshot extends NamedSnapshot<'Once'> {
  done: boolean
  /** Whether the run threw. */
  failed: boolean
  /** The thread that is running it. */
  owner: ThreadInfo | null
  waiters: WaiterInfo[]
}

/** @internal */
export const ONCE: Kind<WordState, OnceSnapshot> = {
  ...WORD_LOCKED,
  id: 5,
  name: 'Once',
  inspect(local, view) {
    const { owner, waiters } = inspectWordLock(local, view)
    // A region's Once may be one that this thread has never used, and so has no view of.
    const { member, ref } = local
    const isViewed = local.words !== NO_WORDS
    const progress = progressOf(
      isViewed ? local : { words: wordsAt(member, ref, native.cellSize(ONCE.id, 0, 0)), at: 0 },
    )
    return {
      done: progress >= Progress.Succeeded,
      failed: progress === Progress.Failed,
      owner,
      waiters,
    }
  },
}

/** Runs something once, among all threads. If the runner dies, the next caller runs. */
export class Once extends Primitive {
  readonly #lock: WordLock
  readonly #retry: boolean

  constructor(options?: OnceOptions)
  /** @internal */
  constructor(options: OnceOptions | undefined, locate: Locate<WordState>)
  constructor(options?: OnceOptions, locate: Locate<WordState> = allocate) {
    checkNames(options, ['retry'])
    checkFlag('retry', options?.retry)
    const lock = new WordLock(locate(ONCE, NO_PARAMETERS), 'ignore')
    super(lock)
    this.#lock = lock
    this.#retry = options?.retry ?? false
  }

  /** The Once that `handle` came from. It retries if that one does, unless `options` say otherwise. */
  static from(handle: Handle<'Once'>, options?: OnceOptions): Once {
    checkNames(options, ['retry'])
    const retry = options?.retry ?? (handle as OnceOptions | undefined)?.retry
    return new Once({ retry }, () => accessOf(handle, ONCE))
  }

  /** What to send to a worker, for `Once.from()`. */
  get handle(): Handle<'Once'> {
    return Object.assign(handleOf<'Once'>(this.#lock), { retry: this.#retry })
  }

  /** Whether the run is over, by returning or by throwing. */
  get done(): boolean {
    checkUsable(this.#lock)
    return progressOf(this.#lock.local) >= Progress.Succeeded
  }

  /**
   * Runs the synchronous `fn` if nobody has, or blocks the thread until the run is over. If the run
   * throws, its caller gets that error, and later callers `OnceFailedError`.
   */
  do<T>(fn: (run: OnceRun) => Synchronous<T>, options?: WaitOptions): void {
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
      setProgress(this.#lock.local, Progress.Succeeded)
    } finally {
      guard?.unlock()
    }
  }

  /** Whether it is done, who runs it and who waits. Changes nothing and never waits. */
  inspect(): OnceSnapshot {
    return inspectOpen(this.#lock)
  }

  #doSlowly(fn: (run: OnceRun) => unknown, options: WaitOptions | undefined): void {
    // To record how the run ended must not overflow the stack.
    native.checkStack()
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
      setProgress(this.#lock.local, Progress.Succeeded)
    } finally {
      guard?.unlock()
    }
  }

  #isOver(): boolean {
    checkOpen(this.#lock.scope)
    const progress = progressOf(this.#lock.local)
    if (progress !== Progress.Failed) return progress === Progress.Succeeded
    throw new OnceFailedError(
      `The run of ${this.#lock.label} failed: ${printable(failureOf(this.#lock.local))}`,
    )
  }

  /** The run may be over while other waiters are still passing through the lock. */
  #unlessOver(error: unknown): undefined {
    if (!(error instanceof TimeoutError && this.#isOver())) throw error
  }

  #begin(): OnceRun {
    const interrupted = progressOf(this.#lock.local) !== Progress.Fresh
    setProgress(this.#lock.local, Progress.Started)
    return { interrupted }
  }

  #fail(error: unknown): unknown {
    const message = (error as { message?: unknown } | null | undefined)?.message ?? error
    if (!this.#retry)
      setFailure(this.#lock.local, typeof message === 'string' ? message : show(error))
    return error
  }

  #notSynchronous(): TypeError {
    return notSynchronous(`The function of ${this.#lock.label}`, 'use doAsync()')
  }
}
