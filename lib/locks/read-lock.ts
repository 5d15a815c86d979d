// The read side of an RWMutex.
import { Mode, Release, Role, Status } from '../addon/native'
import { charge, gatherBare, heldIn, leaseOf, noteAdded, tryFastAdd } from '../space/lease'
import type { Access } from '../space/local'
import { checkOpen } from '../space/member'
import type { Lease, Leased } from '../space/state'
import { layout, native } from '../space/thread'
import { HoldWait, Lock, notHeld, selfDeadlock } from './lock'
import type { HoldTracker } from './lock'
import type { Abandoned } from './recover'
import { drainLockQueue, holdsWord } from './word-lock'
import type { WordLock, WordState } from './word-lock'

declare module '../addon/native' {
  interface Native {
    rlock(...args: [...Begin, ref: number, lease: number, mayJoin: boolean]): number
    /** Renews a revoked lease with one hold, if no writer holds the lock or waits for it. */
    tryFastRLock(...args: [...At, lease: number]): boolean
    runlock(...args: [...At, lease: number]): void
    downgrade(...args: [...At, lease: number]): void
  }
}

export interface RWState extends WordState, Leased {
  /** The most read holds that this thread has had at once. */
  deepest: number
  readTracker: HoldTracker | undefined
}

class ReadWait extends HoldWait<ReadLock> {
  readonly isAsync: boolean

  constructor(owner: ReadLock, guarded: boolean, isAsync: boolean) {
    super(owner, Role.Read, guarded)
    this.isAsync = isAsync
  }

  // An async caller must not join its thread's readers, or overlapping requests would starve writers.
  begin(mode: Mode, since: number, follows: boolean): number {
    const { member, ref, queues } = this.owner.local
    const { link, held } = leaseOf(this.owner, Role.ReadHold)
    if (held >= layout.maxHolds) {
      throw new RangeError(
        `A thread can have at most ${layout.maxHolds} read holds of ${this.owner.label}`,
      )
    }
    // To the core a try is a blocking call, which may overtake its own thread's writers.
    if (this.isAsync && mode === Mode.Try && queues?.has(Role.Lock)) return Status.TimedOut
    return native.rlock(member.index, mode, since, ref, link, follows || !this.isAsync)
  }

  enter(status: Status): Abandoned | null {
    if (status === Status.Abandoned) return this.owner.abandoned(this.guarded)
    this.owner.entered(this.guarded)
    return null
  }
}

export function isReadLock(lock: Lock): lock is ReadLock {
  return 'writer' in lock
}

export class ReadLock extends Lock<RWState> {
  readonly writer: WordLock

  constructor(access: Access<RWState>, writer: WordLock) {
    super(access, writer.recover)
    this.writer = writer
  }

  override get tracker(): HoldTracker | undefined {
    return this.state.readTracker
  }

  tryFast(guarded: boolean): boolean {
    const { state } = this
    const { lease } = state
    if (lease === undefined || this.scope.closed) return false
    // One read hold a level of recursion could otherwise leave no stack to release the last with.
    if (lease.held > state.deepest) this.deepen(lease)
    return tryFastAdd(this, lease, 1, guarded) || this.tryFastRenew(lease, guarded)
  }

  private deepen({ held }: Lease): void {
    native.checkStack()
    this.state.deepest = held
  }

  private tryFastRenew({ held, link }: Lease, guarded: boolean): boolean {
    const { member, ref, queues } = this.local
    if (held > 0 || queues !== undefined || !native.tryFastRLock(member.index, ref, link))
      return false
    this.entered(guarded)
    return true
  }

  /** Counts a hold that the core has given. */
  entered(guarded: boolean): void {
    noteAdded(this, 1, guarded)
    this.state.lease!.limit = layout.maxHolds
  }

  createWait(guarded: boolean, _recover: unknown, isAsync: boolean): HoldWait {
    return new ReadWait(this, guarded, isAsync)
  }

  checkNotHeld(): void {
    if (holdsWord(this.local)) throw selfDeadlock(this.label, 'write-locked')
  }

  release(): void {
    this.releaseRead(true)
  }

  unlock(): void {
    if (this.state.bare === 0 || this.tally.bare < 1) this.findBare()
    this.releaseRead(false)
  }

  private findBare(): void {
    if (this.state.bare > 0) return gatherBare(this, 1)
    checkOpen(this.scope)
    const release = heldIn(this.state) > 0 ? Release.HeldOtherwise : Release.NotHeld
    throw notHeld(`A read lock of ${this.label}`, release)
  }

  private releaseRead(guarded: boolean): void {
    if (this.state.readTracker?.excuses(0)) charge(this, -1, guarded)
    else this.leaveLease(guarded)
  }

  leaveLease(guarded: boolean): void {
    if (!tryFastAdd(this, this.state.lease!, -1, guarded)) this.leaveSlowly(guarded)
  }

  private leaveSlowly(guarded: boolean): void {
    noteAdded(this, -1, guarded)
    native.runlock(this.local.member.index, this.local.ref, this.state.lease!.link)
  }

  /** A reader takes an abandoned lock exclusively, and becomes a reader once it has recovered. */
  abandoned(guarded: boolean): Abandoned {
    const { local } = this
    const exclusive = this.writer.abandoned(true)
    this.state.taker = this.tally
    return {
      ...exclusive,
      recovered: () => {
        const { link } = leaseOf(this, Role.ReadHold)
        exclusive.recovered()
        native.downgrade(local.member.index, local.ref, link)
        this.entered(guarded)
        drainLockQueue(local)
      },
    }
  }
}
