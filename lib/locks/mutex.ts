import { recoverOf } from '../base/options'
import type { RecoverOptions } from '../base/options'
import type { LockState, NamedSnapshot } from '../base/snapshots'
import { accessAt, accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { allocate, NO_PARAMETERS } from '../space/local'
import type { Locate } from '../space/local'
import { ACCESS, inspectOpen } from '../space/primitive'
import type { Kind } from '../space/state'
import { layout } from '../space/thread'
import { BaseLocker } from './locker'
import { inspectWordLock, WORD_LOCKED, WordLock } from './word-lock'
import type { WordState } from './word-lock'

export interface MutexSnapshot extends NamedSnapshot<'Mutex'>, LockState {
  /** Whether it is passing in arrival order. */
  starving: boolean
}

/** @internal */
export const MUTEX: Kind<WordState, MutexSnapshot> = {
  ...WORD_LOCKED,
  id: 2,
  name: 'Mutex',
  inspect: inspectWordLock,
}

/**
 * A lock that one thread holds at a time. Newcomers may barge until a waiter has waited 1 ms; then
 * it passes in arrival order. It is not re-entrant.
 *
 * `new Mutex()` is for the threads of one process, and `region.mutex(name)` for processes.
 */
export class Mutex extends BaseLocker {
  /** The room that `Mutex.at()` needs. That many zero bytes are an unlocked mutex. */
  static readonly BYTES: number = layout.mutexBytes

  constructor(options?: RecoverOptions)
  /** @internal */
  constructor(options: RecoverOptions | undefined, locate: Locate<WordState>)
  constructor(options?: RecoverOptions, locate: Locate<WordState> = allocate) {
    const recover = recoverOf(options)
    super(new WordLock(locate(MUTEX, NO_PARAMETERS), recover))
  }

  /** The mutex that `handle` came from. */
  static from(handle: Handle<'Mutex'>, options?: RecoverOptions): Mutex {
    return new Mutex(options, () => accessOf(handle, MUTEX))
  }

  /** The mutex in `Mutex.BYTES` bytes of your own buffer, at a multiple of 8. */
  static at(buffer: SharedArrayBuffer, byteOffset: number, options?: RecoverOptions): Mutex {
    return new Mutex(options, () => accessAt(buffer, byteOffset, MUTEX))
  }

  /** What to send to a worker, for `Mutex.from()`. */
  get handle(): Handle<'Mutex'> {
    return handleOf(this[ACCESS])
  }

  /** Who holds it and who waits. Changes nothing and never waits. */
  inspect(): MutexSnapshot {
    return inspectOpen(this[ACCESS])
  }
}
