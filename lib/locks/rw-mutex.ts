import { recoverOf } from '../base/options'
import type { AsyncLockOptions, LockOptions, RecoverOptions, Synchronous } from '../base/options'
import type { HolderInfo, LockState, NamedSnapshot, WaiterInfo } from '../base/snapshots'
import { Role } from '../addon/native'
import { accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { heldIn, LEASED } from '../space/lease'
import { allocate, NO_PARAMETERS } from '../space/local'
import type { Locate } from '../space/local'
import { ACCESS, inspectOpen } from '../space/primitive'
import type { Kind } from '../space/state'
import { holdersIn, ownerOf, recordsOf, waitersByMode } from '../diagnostics/inspection'
import type { Guard } from './guard'
import { selfDeadlock } from './lock'
import { BaseLocker } from './locker'
import type { Locker } from './locker'
import { ReadLock } from './read-lock'
import type { RWState } from './read-lock'
import { inspectWordLock, WORD_LOCKED, WordLock } from './word-lock'

export interface RWMutexSnapshot extends NamedSnapshot<'RWMutex'>, LockState {
  starving: boolean
  readers: HolderInfo[]
  waiters: (WaiterInfo & { mode: 'read' | 'write' })[]
}

/** @internal */
export const RW_MUTEX: Kind<RWState, RWMutexSnapshot> = {
  id: 3,
  name: 'RWMutex',
  createState: () => ({
    guess: 0,
    taker: undefined,
    isRecovering: false,
    tracker: undefined,
    lease: undefined,
    bare: 0,
    deepest: 0,
    readTracker: undefined,
  }),
  isHeld: (local, tally) => WORD_LOCKED.isHeld(local, tally) || LEASED.isHeld(local, tally),
  inspect: (local, view) => ({
    ...inspectWordLock(local, view),
    readers: holdersIn(recordsOf(local, Role.ReadHold)),
    waiters: waitersByMode(local, view, ['write', Role.Lock], ['read', Role.Read]),
  }),
  holders: (lock) => (lock.locked ? ownerOf(lock) : lock.readers),
  obstacles(lock) {
    const { write = [], read = [] } = Object.groupBy(lock.waiters, ({ mode }) => mode)
    return [
      { waiters: write, blockers: [...ownerOf(lock), ...lock.readers] },
      { waiters: read, blockers: lock.locked ? ownerOf(lock) : write.slice(0, 1) },
    ]
  },
}

class WriteLock extends WordLock {
  override checkNotHeld(): void {
    super.checkNotHeld()
    if (heldIn(this.state as RWState) > 0) throw selfDeadlock(this.label, 'read-locked')
  }
}

/**
 * A lock for one writer or many readers. A waiting writer holds back new readers, and when it
 * unlocks, the readers then waiting go before the next writer. A Mutex's methods are the writer's.
 */
export class RWMutex extends BaseLocker {
  readonly #reader: ReadLock
  #rlocker: Locker | undefined

  constructor(options?: RecoverOptions)
  /** @internal */
  constructor(options: RecoverOptions | undefined, locate: Locate<RWState>)
  constructor(options?: RecoverOptions, locate: Locate<RWState> = allocate) {
    const recover = recoverOf(options)
    const access = locate(RW_MUTEX, NO_PARAMETERS)
    const writer = new WriteLock(access, recover, true)
    super(writer)
    this.#reader = new ReadLock(access, writer)
  }

  /** The lock that `handle` came from. */
  static from(handle: Handle<'RWMutex'>, options?: RecoverOptions): RWMutex {
    return new RWMutex(options, () => accessOf(handle, RW_MUTEX))
  }

  /** What to send to a worker, for `RWMutex.from()`. */
  get handle(): Handle<'RWMutex'> {
    return handleOf(this[ACCESS])
  }

  /** Blocks the thread until it may read. A thread that reads already never waits. */
  rlock(options?: LockOptions): void {
    this.#reader.take(false, options)
  }

  /** Takes a read hold if that needs no waiting. Pair a `true` with `runlock()`. */
  tryRLock(options?: RecoverOptions): boolean {
    return this.#reader.tryTake(false, options)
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
  withRLock<T>(fn: () => Synchronous<T>, options?: LockOptions): T {
    return this.#reader.withLock(fn, options)
  }

  /** Keeps a read hold until `fn` has settled, and settles as it does. */
  withRLockAsync<T>(fn: () => T | PromiseLike<T>, options?: AsyncLockOptions): Promise<T> {
    return this.#reader.withLockAsync(fn, options)
  }

  /** The read side, with a Mutex's methods. */
  rlocker(): Locker {
    return (this.#rlocker ??= new BaseLocker(this.#reader))
  }

  /** Who holds it and who waits. Changes nothing and never waits. */
  inspect(): RWMutexSnapshot {
    return inspectOpen(this[ACCESS])
  }
}
