import { allocate } from '../space/local'
import type { Locate } from '../space/local'
import { handleOf, placeOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { NO_PARAMETERS, RW_MUTEX } from '../kinds'
import type { Guard, Locker } from './locker'
import { recoverOf } from '../base/options'
import type { AsyncLockOptions, LockOptions, RecoverOptions } from '../base/options'
import { ReadLock } from './read-lock'
import type { RWMutexSnapshot } from '../base/snapshots'
import { selfDeadlock, WordLock } from './word-lock'

/**
 * A lock for one writer or many readers. A waiting writer holds back new readers, and when it
 * unlocks, the readers then waiting go before the next writer. A Mutex's methods are the writer's.
 */
export class RWMutex extends WordLock {
  readonly #reader: ReadLock = new ReadLock(this)

  constructor(options?: RecoverOptions)
  /** @internal */
  constructor(options: RecoverOptions | undefined, locate: Locate)
  constructor(options?: RecoverOptions, locate = allocate) {
    const recover = recoverOf(options)
    super(locate(RW_MUTEX, NO_PARAMETERS), recover)
  }

  /** The lock that `handle` came from. */
  static from(handle: Handle<'RWMutex'>, options?: RecoverOptions): RWMutex {
    return new RWMutex(options, () => placeOf(handle, RW_MUTEX))
  }

  /** What to send to a worker, for `RWMutex.from()`. */
  get handle(): Handle<'RWMutex'> {
    return handleOf(this)
  }

  /** Blocks the thread until it may read. A thread that reads already never waits. */
  rlock(options?: LockOptions): void {
    this.#reader.lock(options)
  }

  /** Takes a read hold if that needs no waiting. Pair a `true` with `runlock()`. */
  tryRLock(options?: RecoverOptions): boolean {
    return this.#reader.tryLock(options)
  }

  /** Releases one `rlock()` or `tryRLock()` of this thread, or throws `NotHeldError`. */
  runlock(): void {
    this.#reader.unlock()
  }

  /** Resolves to the guard of a read hold. It queues behind a waiting writer. */
  rlockAsync(options?: AsyncLockOptions): Promise<Guard> {
    return this.#reader.lockAsync(options)
  }

  /** Blocks the thread until it may read, and reads while the synchronous `fn` runs. */
  withRLock<T>(fn: () => T, options?: LockOptions): T {
    return this.#reader.withLock(fn, options)
  }

  /** Keeps a read hold until `fn` has settled, and settles as it does. */
  withRLockAsync<T>(fn: () => T | PromiseLike<T>, options?: AsyncLockOptions): Promise<T> {
    return this.#reader.withLockAsync(fn, options)
  }

  /** The read side, with a Mutex's methods. */
  rlocker(): Locker {
    return this.#reader
  }

  /** Who holds it and who waits. Changes nothing and never waits. */
  inspect(): RWMutexSnapshot {
    return this.snapshot()
  }

  /** @internal */
  override checkNotHeld(): void {
    super.checkNotHeld()
    if (this.#reader.isHeld()) throw selfDeadlock(this.label, 'read-locked')
  }
}
