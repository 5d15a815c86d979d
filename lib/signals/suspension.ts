// A Cond's wait releases a hold and takes it again, behind the back of the guard or callback that
// owns it. A tracker on the lock keeps the two in step, and knows which task a callback's hold is for.
import type { AsyncLocalStorage } from 'node:async_hooks'
import { charge, heldIn } from '../space/lease'
import type { Leased } from '../space/state'
import { BARE } from '../locks/lock'
import type { HoldTracker, Lock } from '../locks/lock'
import { isReadLock } from '../locks/read-lock'
import type { ReadLock } from '../locks/read-lock'
import { holdsWord } from '../locks/word-lock'
import type { WordLock } from '../locks/word-lock'

/** A hold that a wait has released. */
export interface Suspension {
  guarded: boolean
  /** The lock has been taken again. False if its owner has let go of it since, and it is released. */
  resume(): boolean
  /** The lock could not be taken again, so its owner's release is to do nothing. */
  lose(): void
}

/** One async callback that a lock with a Cond is held for. */
interface Callback {
  /** The callback that this one runs inside. */
  outer: Callback | undefined
  hasEnded: boolean
}

let currentCallback: AsyncLocalStorage<Callback>

export abstract class Tracker<L extends Lock = Lock> implements HoldTracker {
  hold = 0
  readonly granted = new Set<object>()
  /** The callbacks whose holds are in force: not suspended, and not ended. */
  private readonly callbacks = new Set<Callback>()
  /** Whether the next release is that of a callback whose hold is not in force. */
  protected isEndSuspended = false

  abstract excuses(hold: number): boolean
  /** How many holds this thread has that a wait could release. */
  abstract countHolds(lock: L): number
  protected abstract release(lock: L, callback: Callback | undefined): Suspension

  beginCallback(): ReturnType<HoldTracker['beginCallback']> {
    currentCallback ??= new (process.getBuiltinModule('node:async_hooks').AsyncLocalStorage)()
    let outer = currentCallback.getStore()
    while (outer?.hasEnded) outer = outer.outer
    // Or callbacks that each start the next would be kept for ever.
    while (outer?.outer?.hasEnded) outer.outer = outer.outer.outer
    const callback = { outer, hasEnded: false }
    this.callbacks.add(callback)
    return {
      run: (fn) => currentCallback.run(callback, fn),
      end: () => {
        callback.hasEnded = true
        this.isEndSuspended = !this.callbacks.delete(callback)
      },
    }
  }

  private callbackOfCaller(): Callback | undefined {
    if (this.callbacks.size === 0) return undefined
    let callback = currentCallback.getStore()
    while (callback !== undefined && !this.callbacks.has(callback)) callback = callback.outer
    return callback
  }

  /** False if every hold is known to be another task's. A guard's or a bare one may be anybody's. */
  mayBeCallers(lock: L): boolean {
    const known = this.callbacks.size + this.granted.size
    return this.countHolds(lock) > known || this.callbackOfCaller() !== undefined
  }

  suspend(lock: L): Suspension {
    const callback = this.callbackOfCaller()
    const suspension = this.release(lock, callback)
    if (callback === undefined) return suspension
    this.callbacks.delete(callback)
    return {
      ...suspension,
      resume: () => {
        if (!callback.hasEnded) this.callbacks.add(callback)
        return suspension.resume()
      },
    }
  }
}

class WordTracker extends Tracker<WordLock> {
  private lastHold = 0
  /** The guarded holds that are to be taken again. */
  private readonly suspended = new Set<number>()
  /** The bare holds that could not be. */
  private lostBare = 0

  excuses(hold: number): boolean {
    if (hold === this.hold || (hold === BARE && this.lostBare === 0)) return false
    if (hold === BARE) this.lostBare--
    else this.suspended.delete(hold)
    return true
  }

  countHolds({ local, state }: WordLock): number {
    return Number(holdsWord(local) && !state.isRecovering)
  }

  protected release(lock: WordLock): Suspension {
    const { hold, suspended } = this
    const { taker } = lock.state
    const guarded = lock.isGuarded()
    if (guarded) suspended.add(hold)
    this.hold = ++this.lastHold
    lock.releaseWord(guarded)
    return {
      guarded,
      resume: () => {
        lock.state.taker = taker
        const isWanted = !guarded || suspended.delete(hold)
        if (isWanted) this.hold = hold
        else lock.releaseWord(true)
        return isWanted
      },
      lose: () => {
        if (guarded) suspended.delete(hold)
        else this.lostBare++
      },
    }
  }
}

/** A callback's read hold is known. The rest are all alike, so the release of one may stand for any. */
class ReadTracker extends Tracker<ReadLock> {
  private readonly state: Leased
  /** The holds that could not be taken again, less those that were let go while suspended. */
  private lost = 0

  constructor(state: Leased) {
    super()
    this.state = state
  }

  excuses(): boolean {
    if (this.isEndSuspended) {
      this.isEndSuspended = false
      return true
    }
    if (this.lost <= 0 && heldIn(this.state) > 0) return false
    this.lost--
    return true
  }

  countHolds(): number {
    return heldIn(this.state)
  }

  // The owner's scope goes on counting the hold, so what the wait itself adds or takes is undone.
  protected release(lock: ReadLock, callback: Callback | undefined): Suspension {
    const leave = (): void => {
      lock.leaveLease(true)
      charge(lock, 1, true)
    }
    leave()
    return {
      guarded: true,
      resume: () => {
        charge(lock, -1, true)
        if (callback === undefined ? this.lost >= 0 : !callback.hasEnded) return true
        if (callback === undefined) this.lost++
        leave()
        return false
      },
      lose: () => {
        if (callback === undefined) this.lost++
      },
    }
  }
}

/** Undefined for a lock that a Cond cannot use. */
export function trackerOf(lock: Lock): Tracker | undefined {
  if (isReadLock(lock)) return (lock.state.readTracker ??= new ReadTracker(lock.state)) as Tracker
  if (!('releaseWord' in lock)) return undefined
  return ((lock as WordLock).state.tracker ??= new WordTracker()) as Tracker
}
