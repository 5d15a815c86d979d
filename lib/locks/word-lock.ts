// The exclusive lock in a cell's first word: a Mutex, the write side of an RWMutex, the lock of a Once.
import type { Recover } from '../base/options'
import type { LockState } from '../base/snapshots'
import { Release, Role, Status } from '../addon/native'
import type { Mode } from '../addon/native'
import type { Access } from '../space/local'
import { checkOpen } from '../space/member'
import type { Local, Tally, View } from '../space/state'
import { layout, native } from '../space/thread'
import { lockState, ownerOf, waitersIn } from '../diagnostics/inspection'
import { drainSoon } from '../wait/queue'
import { BARE, HoldWait, Lock, notHeld, releasedInRecover, selfDeadlock } from './lock'
import type { HoldTracker } from './lock'
import type { Abandoned } from './recover'

declare module '../addon/native' {
  interface Native {
    lock(...args: [...Begin, ref: number, mayHaveReaders: boolean, guarded: boolean]): number
    /** For an RWMutex whose last holders were readers. */
    tryFastLock(...args: [...At, guarded: boolean]): boolean
    unlock(...args: [...At, mayHaveReaders: boolean, guarded: boolean]): Release
    markRecovered(...args: At): void
    inspectLock(...args: At): NativeLock & { starving: boolean }
  }
}

const { locked: LOCKED, guarded: GUARDED, readers: READERS, ownerShift: OWNER_SHIFT } = layout
/** Others wait, but one of them is awake and about to try, so a newcomer may come and go unseen. */
const BARGING = layout.waiters | layout.woken
const IDLE = { owner: null, deadOwner: null, starving: false }

export interface WordState {
  /** The flags that the word is expected to have, so that the fast path need not read it first. */
  guess: number
  /** The tally of the scope through which this thread last took the word. */
  taker: Tally | undefined
  isRecovering: boolean
  tracker: HoldTracker | undefined
}

/** The part of a `Kind` whose cell begins with a lock word. */
export const WORD_LOCKED = {
  createState: (): WordState => ({
    guess: 0,
    taker: undefined,
    isRecovering: false,
    tracker: undefined,
  }),
  isHeld: (local: Local<WordState>, tally?: Tally): boolean =>
    (tally === undefined || tally === local.state.taker) && holdsWord(local),
  holders: ownerOf,
}

export function inspectWordLock(local: Local, view: View): LockState & { starving: boolean } {
  const { member, ref } = local
  const isIdle = native.inspectWord(member.index, ref) === 0
  const lock = isIdle ? IDLE : native.inspectLock(member.index, ref)
  const state = lockState(lock, waitersIn(local, view, Role.Lock))
  return Object.assign(state, { starving: lock.starving && state.waiters.length > 0 })
}

export function holdsWord({ words, at, member }: Local): boolean {
  const word = Atomics.load(words, at)
  return (word & LOCKED) !== 0 && word >>> OWNER_SHIFT === member.id
}

/** Gives this thread's async callers their turn, after its own release. */
export function drainLockQueue(local: Local): void {
  drainSoon(local.queues?.get(Role.Lock))
}

/** Takes or releases: one atomic step while the flags stay as last seen, and a second when they change. */
function tryFastSwap({ local, state }: Access<WordState>, from: number, to: number): boolean {
  const { guess } = state
  const flags = Atomics.compareExchange(local.words, local.at, guess | from, guess | to) ^ from
  return flags === guess || swapAgain(local, flags, from, to)
}

function swapAgain(local: Local<WordState>, flags: number, from: number, to: number): boolean {
  if (flags === READERS && from === 0)
    return native.tryFastLock(local.member.index, local.ref, (to & GUARDED) !== 0)
  if (flags !== 0 && flags !== BARGING) return false
  local.state.guess = flags
  return Atomics.compareExchange(local.words, local.at, flags | from, flags | to) === (flags | from)
}

class LockWait extends HoldWait<WordLock> {
  begin(mode: Mode, since: number): number {
    const { owner, guarded } = this
    const { member, ref } = owner.local
    if (since !== 0 && owner.tryFast(guarded)) return Status.Done
    return native.lock(member.index, mode, since, ref, owner.mayHaveReaders, guarded)
  }

  enter(status: Status): Abandoned | null {
    const { owner } = this
    owner.state.taker = owner.tally
    return status === Status.Abandoned ? owner.abandoned(this.guarded) : null
  }

  override awaitsOwnThread(): boolean {
    return holdsWord(this.owner.local)
  }
}

export class WordLock extends Lock<WordState> {
  /** What this thread's bare hold adds to the word. */
  readonly bareBits: number
  readonly mayHaveReaders: boolean

  constructor(access: Access<WordState>, recover: Recover | undefined, mayHaveReaders = false) {
    super(access, recover)
    this.bareBits = (access.local.member.id << OWNER_SHIFT) | LOCKED
    this.mayHaveReaders = mayHaveReaders
  }

  override get tracker(): HoldTracker | undefined {
    return this.state.tracker
  }

  private bits(guarded: boolean): number {
    return guarded ? this.bareBits | GUARDED : this.bareBits
  }

  tryFast(guarded: boolean): boolean {
    if (this.scope.closed) return false
    const bits = this.bits(guarded)
    return this.state.taker === this.tally ? tryFastSwap(this, 0, bits) : this.tryFirst(bits)
  }

  /** The first time, the release may have yet to be compiled, which takes much stack. */
  private tryFirst(bits: number): boolean {
    native.checkStack()
    if (!tryFastSwap(this, 0, bits)) return false
    this.state.taker = this.tally
    return true
  }

  createWait(guarded: boolean): HoldWait {
    return new LockWait(this, Role.Lock, guarded)
  }

  checkNotHeld(): void {
    if (holdsWord(this.local)) throw selfDeadlock(this.label)
  }

  release(hold: number): void {
    if (this.state.tracker?.excuses(hold) !== true) this.releaseWord(true)
  }

  unlock(): void {
    this.releaseWord(false)
  }

  releaseWord(guarded: boolean): void {
    if (this.local.queues !== undefined) drainLockQueue(this.local)
    if (!tryFastSwap(this, this.bits(guarded), 0)) this.releaseSlowly(guarded)
  }

  /** The fast path fails on an abandoned word, so a release from `recover` comes here. */
  private releaseSlowly(guarded: boolean): void {
    const { member, ref, state } = this.local
    let release = Release.NotHeld
    if (member.index >= 0 && !state.isRecovering)
      release = native.unlock(member.index, ref, this.mayHaveReaders, guarded)
    if (release === Release.Released || state.tracker?.excuses(BARE)) return
    checkOpen(this.scope)
    throw state.isRecovering ? releasedInRecover(this.label) : notHeld(this.label, release)
  }

  isGuarded(): boolean {
    return (Atomics.load(this.local.words, this.local.at) & GUARDED) !== 0
  }

  abandoned(guarded: boolean): Abandoned {
    const { member, ref, state } = this.local
    const owner = native.inspectLock(member.index, ref).deadOwner!
    state.isRecovering = true
    return {
      owner,
      recovered: () => {
        state.isRecovering = false
        native.markRecovered(member.index, ref)
      },
      giveUp: () => {
        state.isRecovering = false
        this.releaseWord(guarded)
      },
    }
  }
}
