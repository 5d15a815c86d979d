import { allocate } from '../space/local'
import type { Locate } from '../space/local'
import { embeddedPlace, handleOf, placeOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { MUTEX, NO_PARAMETERS } from '../kinds'
import { recoverOf } from '../base/options'
import type { RecoverOptions } from '../base/options'
import type { MutexSnapshot } from '../base/snapshots'
import { WordLock } from './word-lock'

/**
 * A lock that one thread holds at a time. Newcomers may barge until a waiter has waited 1 ms; then
 * it passes in arrival order. It is not re-entrant.
 *
 * `new Mutex()` is for the threads of one process, and `region.mutex(name)` for processes.
 */
export class Mutex extends WordLock {
  /** The room that `Mutex.at()` needs. That many zero bytes are an unlocked mutex. */
  static readonly BYTES: number = MUTEX.size(NO_PARAMETERS)

  constructor(options?: RecoverOptions)
  /** @internal */
  constructor(options: RecoverOptions | undefined, locate: Locate)
  constructor(options?: RecoverOptions, locate = allocate) {
    const recover = recoverOf(options)
    super(locate(MUTEX, NO_PARAMETERS), recover)
  }

  /** The mutex that `handle` came from. */
  static from(handle: Handle<'Mutex'>, options?: RecoverOptions): Mutex {
    return new Mutex(options, () => placeOf(handle, MUTEX))
  }

  /** The mutex in `Mutex.BYTES` bytes of your own buffer, at a multiple of 8. */
  static at(buffer: SharedArrayBuffer, byteOffset: number, options?: RecoverOptions): Mutex {
    return new Mutex(options, () => embeddedPlace(buffer, byteOffset))
  }

  /** What to send to a worker, for `Mutex.from()`. */
  get handle(): Handle<'Mutex'> {
    return handleOf(this)
  }

  /** Who holds it and who waits. Changes nothing and never waits. */
  inspect(): MutexSnapshot {
    return this.snapshot()
  }
}
