/// <reference lib="esnext.disposable" preserve="true" />
// The public methods that every lock has. The work is done in lock.ts.
import type {
  AsyncLockOptions,
  AsyncWaitOptions,
  LockOptions,
  RecoverOptions,
  Synchronous,
} from '../base/options'
import { ACCESS, Primitive } from '../space/primitive'
import type { Guard } from './guard'
import type { Lock } from './lock'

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
  withLock<T>(fn: () => Synchronous<T>, options?: LockOptions): T
}

/** What the locks of this package share. */
export class BaseLocker extends Primitive implements Locker {
  // A field that is set only once is cheaper to read.
  readonly #lock = this[ACCESS] as Lock

  lock(options?: LockOptions): void {
    this.#lock.take(false, options)
  }

  tryLock(options?: RecoverOptions): boolean {
    return this.#lock.tryTake(false, options)
  }

  unlock(): void {
    this.#lock.unlock()
  }

  guard(options?: LockOptions): Guard {
    return this.#lock.guard(options)
  }

  withLock<T>(fn: () => Synchronous<T>, options?: LockOptions): T {
    return this.#lock.withLock(fn, options)
  }

  lockAsync(options?: AsyncLockOptions): Promise<Guard> {
    return this.#lock.lockAsync(options)
  }

  withLockAsync<T>(fn: () => T | PromiseLike<T>, options?: AsyncLockOptions): Promise<T> {
    return this.#lock.withLockAsync(fn, options)
  }
}

/** @internal The lock behind a public object, if that is one of this package's locks. */
export function lockOf(locker: unknown): Lock | undefined {
  const access = (locker as Partial<BaseLocker> | null | undefined)?.[ACCESS]
  return access !== undefined && 'createWait' in access ? (access as Lock) : undefined
}
