// The exclusive lock in a cell's first word: a Mutex, the write side of an RWMutex, the lock of a Once.
import type { Cell, Place, Suspensions } from '../space/local'
import { DeadlockError, NotHeldError } from '../base/errors'
import { checkOpen } from '../space/member'
import { RW_MUTEX } from '../kinds'
import { BaseLocker } from './locker'
import type { Abandoned } from './locker'
import { Lane, Release, Status } from '../addon/native'
import type { Mode } from '../addon/native'
import type { Recover } from '../base/options'
import { pumpSoon } from '../wait/queue'
import { HoldRequest } from '../wait/wait'
import type { Request } from '../wait/wait'
import { layout, native } from '../space/thread'

const { locked: LOCKED, guarded: GUARDED, readers: READERS, ownerShift: OWNER_SHIFT } = layout
/** Others wait, but one of them is awake and about to try, so a newcomer may come and go unseen. */
const BARGING = layout.waiters | layout.woken

/** @internal A hold that a Cond's wait has released. */
export interface Suspension {
  guarded: boolean
  /** The lock has been taken again. False if its caller has let go of it since, and it is released. */
  resume(): boolean
  /** The lock could not be taken again, so its caller's release is to do nothing. */
  lose(): void
}

/** @internal */
export function suspensionsOf(cell: Cell): Suspensions {
  return (cell.suspensions ??= { guards: new Set(), lastHold: 0, lostBare: 0, lostReads: 0 })
}

/** @internal */
export function holdsWord({ words, at, home }: Cell): boolean {
  const word = Atomics.load(words, at)
  return (word & LOCKED) !== 0 && word >>> OWNER_SHIFT === home.self
}

/** @internal */
export function notHeld(label: string, release: Release): NotHeldError {
  return new NotHeldError(
    release === Release.NotHeld
      ? `${label} is not held by this thread`
      : `${label} is held by a guard or a callback, which alone can release it: call guard.unlock(), or let the callback end`,
  )
}

/** @internal */
export function selfDeadlock(label: string, how = 'held'): DeadlockError {
  return new DeadlockError(
    `${label} is already ${how} by this thread, so a blocking wait would never end. ` +
      'Locks are not re-entrant; to queue behind another task, use lockAsync() or withLockAsync()',
  )
}

/** One atomic step while the flags stay as last seen, and a second when they change. */
function swap(cell: Cell, from: number, to: number): boolean {
  const { guess } = cell
  const flags = Atomics.compareExchange(cell.words, cell.at, guess | from, guess | to) ^ from
  return flags === guess || swapAgain(cell, flags, from, to)
}

function swapAgain(cell: Cell, flags: number, from: number, to: number): boolean {
  if (flags === READERS && from === 0)
    return native.lockIfIdle(cell.home.index, cell.ref, (to & GUARDED) !== 0)
  if (flags !== 0 && flags !== BARGING) return false
  cell.guess = flags
  return Atomics.compareExchange(cell.words, cell.at, flags | from, flags | to) === (flags | from)
}

/** @internal */
export function noteTaker({ cell, scope }: Place): void {
  cell.taker = scope
  if (cell.name !== undefined) scope.taken.add(cell)
}

/** @internal Gives this thread's async callers their turn, after its own release. */
export function pumpLock(cell: Cell): void {
  pumpSoon(cell.queues?.get(Lane.Lock))
}

class LockRequest extends HoldRequest<WordLock> {
  begin(mode: Mode, since: number): number {
    const { owner, guarded } = this
    const { cell } = owner
    if (since !== 0 && swap(cell, 0, guarded ? owner.guardedHold : owner.bareHold))
      return Status.Done
    return native.lock(cell.home.index, mode, since, cell.ref, owner.mayHaveReaders, guarded)
  }

  complete(status: Status): Status {
    noteTaker(this.owner)
    return status
  }

  override awaitsOwnThread(): boolean {
    return holdsWord(this.owner.cell)
  }
}

/** A lock that one thread holds at a time. */
export class WordLock extends BaseLocker {
  /** @internal What this thread's bare hold adds to the word. */
  readonly bareHold: number
  /** @internal */
  readonly guardedHold: number
  /** @internal */
  readonly mayHaveReaders: boolean

  /** @internal */
  constructor(place: Place, recover: Recover | undefined) {
    super(place, recover)
    this.bareHold = (place.cell.home.self << OWNER_SHIFT) | LOCKED
    this.guardedHold = this.bareHold | GUARDED
    this.mayHaveReaders = place.cell.kind.id === RW_MUTEX.id
  }

  /** Releases this thread's `lock()` or `tryLock()`, or throws `NotHeldError`. */
  unlock(): void {
    this.release(false)
  }

  /** @internal */
  grab(guarded: boolean): boolean {
    const { cell } = this
    const hold = guarded ? this.guardedHold : this.bareHold
    return cell.taker === this.scope ? swap(cell, 0, hold) : this.grabAnew(hold)
  }

  /** @internal */
  private grabAnew(hold: number): boolean {
    if (this.scope.closed || !swap(this.cell, 0, hold)) return false
    noteTaker(this)
    return true
  }

  /** @internal */
  release(guarded: boolean): void {
    const { cell } = this
    if (!swap(cell, guarded ? this.guardedHold : this.bareHold, 0)) this.releaseSlowly(guarded)
    if (cell.queues !== undefined) pumpLock(cell)
  }

  /** @internal */
  private releaseSlowly(guarded: boolean): void {
    const { home, ref, suspensions } = this.cell
    const release =
      home.index < 0
        ? Release.NotHeld
        : native.unlock(home.index, ref, this.mayHaveReaders, guarded)
    if (release === Release.Released) return
    if (suspensions === undefined || suspensions.lostBare === 0) {
      checkOpen(this.scope)
      throw notHeld(this.label, release)
    }
    suspensions.lostBare--
  }

  /** @internal */
  request(guarded: boolean): Request<Status> {
    return new LockRequest(this, Lane.Lock, guarded)
  }

  /** @internal */
  checkNotHeld(): void {
    if (holdsWord(this.cell)) throw selfDeadlock(this.label)
  }

  /** @internal */
  abandoned(guarded: boolean): Abandoned {
    const { home, ref } = this.cell
    return {
      owner: native.inspectLock(home.index, ref).deadOwner!,
      recovered: () => native.markRecovered(home.index, ref),
      giveUp: () => this.release(guarded),
    }
  }

  /** @internal */
  nameHold(): number {
    return this.cell.hold
  }

  /** @internal */
  releaseHold(hold: number): void {
    if (this.cell.hold === hold) this.release(true)
    else this.cell.suspensions?.guards.delete(hold)
  }

  /** @internal */
  isHeld(): boolean {
    return holdsWord(this.cell)
  }

  /** @internal Releases this thread's hold, whatever its form, for a Cond's wait. */
  suspend(): Suspension {
    const { cell } = this
    const { hold } = cell
    const guarded = (Atomics.load(cell.words, cell.at) & GUARDED) !== 0
    const suspensions = suspensionsOf(cell)
    if (guarded) suspensions.guards.add(hold)
    cell.hold = ++suspensions.lastHold
    this.release(guarded)
    return {
      guarded,
      resume: () => {
        const isWanted = !guarded || suspensions.guards.delete(hold)
        if (isWanted) cell.hold = hold
        else this.release(true)
        return isWanted
      },
      lose: () => {
        if (guarded) suspensions.guards.delete(hold)
        else suspensions.lostBare++
      },
    }
  }
}
