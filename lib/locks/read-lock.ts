// The read side of an RWMutex.
import type { NotHeldError } from '../base/errors'
import { checkOpen } from '../space/member'
import { adjust, leaseOf, refresh } from '../space/lease'
import type { Lease } from '../space/lease'
import { BaseLocker } from './locker'
import type { Abandoned } from './locker'
import { Lane, Mode, Release, Status } from '../addon/native'
import { HoldRequest } from '../wait/wait'
import type { Request } from '../wait/wait'
import { layout, native } from '../space/thread'
import { holdsWord, noteTaker, notHeld, pumpLock, selfDeadlock, suspensionsOf } from './word-lock'
import type { Suspension, WordLock } from './word-lock'

class ReadRequest extends HoldRequest<ReadLock> {
  readonly isAsync: boolean

  constructor(owner: ReadLock, guarded: boolean, isAsync: boolean) {
    super(owner, Lane.Read, guarded)
    this.isAsync = isAsync
  }

  // An async caller must not join its thread's readers, or overlapping requests would starve writers.
  begin(mode: Mode, since: number, follows: boolean): number {
    const { cell } = this.owner
    const { link, held } = leaseOf(cell, Lane.ReadHold)
    if (held >= layout.maxShares) {
      throw new RangeError(
        `A thread can have at most ${layout.maxShares} read holds of ${this.owner.label}`,
      )
    }
    // To the core a try is a blocking call, which may overtake its own thread's writers.
    if (this.isAsync && mode === Mode.Try && cell.queues?.has(Lane.Lock)) return Status.TimedOut
    return native.rlock(cell.home.index, mode, since, cell.ref, link, follows || !this.isAsync)
  }

  complete(status: Status): Status {
    if (status === Status.Abandoned) {
      noteTaker(this.owner)
      return status
    }
    this.owner.entered(this.guarded)
    return Status.Done
  }
}

/** By its shape, since it may come from another load of the package. */
export function isReadLock(locker: BaseLocker): boolean {
  return 'writer' in locker
}

export class ReadLock extends BaseLocker {
  readonly writer: WordLock

  constructor(writer: WordLock) {
    super(writer, writer.recover)
    this.writer = writer
  }

  unlock(): void {
    const { lease } = this.cell
    if (lease === undefined || lease.bare === 0) throw this.notHeld()
    lease.bare--
    this.releaseHold()
  }

  grab(guarded: boolean): boolean {
    const { lease } = this.cell
    if (lease === undefined || this.scope.closed || !(adjust(lease, 1) || this.renew(lease)))
      return false
    if (!guarded) lease.bare++
    this.scope.holds++
    return true
  }

  entered(guarded: boolean): void {
    const lease = this.cell.lease!
    refresh(lease)
    lease.quota = layout.maxShares
    if (!guarded) lease.bare++
    this.scope.holds++
  }

  request(guarded: boolean, _recover: unknown, isAsync: boolean): Request<Status> {
    return new ReadRequest(this, guarded, isAsync)
  }

  checkNotHeld(): void {
    if (holdsWord(this.cell)) throw selfDeadlock(this.label, 'write-locked')
  }

  abandoned(guarded: boolean): Abandoned {
    const { cell } = this
    const exclusive = this.writer.abandoned(true)
    return {
      ...exclusive,
      recovered: () => {
        const { link } = leaseOf(cell, Lane.ReadHold)
        exclusive.recovered()
        native.downgrade(cell.home.index, cell.ref, link)
        this.entered(guarded)
        pumpLock(cell)
      },
    }
  }

  nameHold(): number {
    return 0
  }

  // Read holds are all alike, so a release that is owed for a lost one may stand for any.
  releaseHold(): void {
    const { lease, suspensions } = this.cell
    if (suspensions !== undefined && (suspensions.lostReads > 0 || !this.isHeld()))
      suspensions.lostReads--
    else this.release(lease!)
  }

  isHeld(): boolean {
    return (this.cell.lease?.held ?? 0) > 0
  }

  suspend(): Suspension {
    const suspensions = suspensionsOf(this.cell)
    this.release(this.cell.lease!)
    return {
      guarded: true,
      resume: () => {
        if (suspensions.lostReads >= 0) return true
        suspensions.lostReads++
        this.release(this.cell.lease!)
        return false
      },
      lose: () => {
        suspensions.lostReads++
      },
    }
  }

  private renew(lease: Lease): boolean {
    const { home, ref, queues } = this.cell
    if (lease.held > 0 || queues !== undefined || !native.rlockIfIdle(home.index, ref, lease.link))
      return false
    lease.held = 1
    lease.quota = layout.maxShares
    return true
  }

  private release(lease: Lease): void {
    this.scope.holds--
    if (adjust(lease, -1)) return
    native.runlock(this.cell.home.index, this.cell.ref, lease.link)
    refresh(lease)
  }

  private notHeld(): NotHeldError {
    checkOpen(this.scope)
    return notHeld(
      `A read lock of ${this.label}`,
      this.isHeld() ? Release.HeldOtherwise : Release.NotHeld,
    )
  }
}
