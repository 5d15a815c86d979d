/// <reference lib="esnext.disposable" preserve="true" />
// Guards, which release their holds even when the stack has overflowed.
import { owed, releaseOwed } from '../wait/owed'

/** One hold of a lock or of permits. Nothing else can release that hold. */
export interface Guard {
  /** Releases the hold. A second call does nothing. */
  unlock(): void
  /** The same, for `using`. */
  [Symbol.dispose](): void
}

/** @internal What a guard needs of its lock. */
export interface Releasable {
  /** The number that a hold taken now goes by. */
  nameHold(): number
  /** If the stack overflows in this, nothing has changed. */
  release(hold: number): void
}

const settled = Promise.resolve()

/** @internal It is made before a fast path takes the lock, since any call after that could overflow. */
export class HoldGuard implements Guard {
  #lock: Releasable | undefined
  readonly #hold: number;
  declare [Symbol.dispose]: () => void

  static {
    // oxlint-disable-next-line typescript/unbound-method -- it stays a method of the same class
    this.prototype[Symbol.dispose] = this.prototype.unlock
  }

  constructor(lock: Releasable) {
    // Does nothing yet. It proves that unlock() can be entered this deep, which the first time takes
    // enough stack to compile it.
    this.unlock()
    this.#hold = lock.nameHold()
    this.#lock = lock
  }

  unlock(): void {
    const lock = this.#lock
    if (lock === undefined) return
    this.#lock = undefined
    let isReleased = false
    try {
      lock.release(this.#hold)
      isReleased = true
      if (owed.size > 0) releaseOwed()
    } catch (error) {
      // No function of ours is called here: there may be no stack for one.
      if ((error as Error).name !== 'RangeError') throw error
      if (isReleased) return
      this.#lock = lock
      owed.add(this)
      void settled.then(releaseOwed)
    }
  }
}
