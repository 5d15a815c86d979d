import { DeadlockError, NotHeldError } from '../base/errors'
import { checkFlag, checkInteger, checkNames, rejecting } from '../base/options'
import type { AsyncWaitOptions, ResizeOptions, Synchronous, WaitOptions } from '../base/options'
import type { HolderInfo, NamedSnapshot, WaiterInfo } from '../base/snapshots'
import { Role, Status } from '../addon/native'
import type { Mode } from '../addon/native'
import { accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { gatherBare, heldIn, LEASED, leaseOf, noteAdded, tryFastAdd } from '../space/lease'
import { allocate, checkUsable } from '../space/local'
import type { Access, Locate } from '../space/local'
import { checkOpen } from '../space/member'
import { ACCESS, inspectOpen, Primitive } from '../space/primitive'
import { settingOf } from '../space/settings'
import type { Kind, Leased, Local } from '../space/state'
import { layout, native } from '../space/thread'
import { holdersIn, recordsOf, total, waitersIn } from '../diagnostics/inspection'
import type { Guard } from './guard'
import { HoldWait, Lock } from './lock'
import type { Abandoned } from './recover'

/** @internal */
declare module '../addon/native' {
  interface Native {
    acquire(...args: [...Begin, ref: number, lease: number, count: number]): number
    tryFastAcquire(...args: [...At, lease: number, count: number]): boolean
    release(...args: [...At, lease: number, count: number]): void
  }
}

export interface SemaphoreSnapshot extends NamedSnapshot<'Semaphore'> {
  permits: number
  available: number
  holders: HolderInfo[]
  waiters: (WaiterInfo & { permits: number })[]
}

/** @internal */
export const SEMAPHORE: Kind<Leased, SemaphoreSnapshot> = {
  ...LEASED,
  id: 7,
  name: 'Semaphore',
  settings: [{ name: 'permits' }],
  inspect(local, view) {
    const permits = permitsOf(local)
    const holders = holdersIn(recordsOf(local, Role.Permits))
    const waiters = waitersIn(local, view, Role.Acquire, (amount) => ({ permits: amount }))
    return { permits, available: Math.max(0, permits - total(holders)), holders, waiters }
  },
  holders: ({ holders }) => holders,
}

function permitsOf(local: Local): number {
  return settingOf(local, 0)
}

function checkCount(count: number, most: number): void {
  checkInteger('The number of permits', count, 1, most)
}

class AcquireWait extends HoldWait<Permits> {
  override get amount(): number {
    return this.owner.count
  }

  begin(mode: Mode, since: number): number {
    const { member, ref } = this.owner.local
    const { link } = leaseOf(this.owner, Role.Permits)
    return native.acquire(member.index, mode, since, ref, link, this.owner.count)
  }

  override complete(status: Status): Abandoned | null {
    if (status !== Status.Conflict) return super.complete(status)
    const { label, count } = this.owner
    throw new RangeError(`${label} has been resized to fewer than the ${count} permits asked for`)
  }

  enter(): null {
    this.owner.noteRenewed(this.guarded)
    return null
  }
}

/** Some number of a semaphore's permits, taken and released as a lock is. */
class Permits extends Lock<Leased> {
  readonly count: number

  constructor(access: Access<Leased>, count: number) {
    super(access, undefined)
    this.count = count
  }

  /** Permits are never abandoned, so there is no `recover`. */
  override get accepts(): number {
    return 0
  }

  tryFast(guarded: boolean): boolean {
    const { lease } = this.state
    if (lease === undefined || this.scope.closed) return false
    return tryFastAdd(this, lease, this.count, guarded) || this.tryRenew(lease.link, guarded)
  }

  /** The core checks that there is stack to spare, so this may make calls with the permits held. */
  private tryRenew(link: number, guarded: boolean): boolean {
    const { member, ref } = this.local
    if (!native.tryFastAcquire(member.index, ref, link, this.count)) return false
    this.noteRenewed(guarded)
    return true
  }

  /** Counts the permits that the core has just given, for which it has renewed the lease. */
  noteRenewed(guarded: boolean): void {
    noteAdded(this, this.count, guarded)
    const lease = this.state.lease!
    lease.limit = lease.held
  }

  createWait(guarded: boolean): HoldWait {
    return new AcquireWait(this, Role.Acquire, guarded)
  }

  checkNotHeld(): void {
    const held = heldIn(this.state)
    const permits = permitsOf(this.local)
    if (held === 0 || held + this.count <= permits) return
    throw new DeadlockError(
      `This thread holds ${held} of the ${permits} permits of ${this.label}, so a blocking wait for ` +
        `${this.count} more would never end. To queue behind another task, use acquireAsync() or withPermitAsync()`,
    )
  }

  release(): void {
    this.releasePermits(true)
  }

  unlock(): void {
    if (this.state.bare < this.count) throw this.notHeld()
    if (this.tally.bare < this.count) gatherBare(this, this.count)
    this.releasePermits(false)
  }

  private releasePermits(guarded: boolean): void {
    if (!tryFastAdd(this, this.state.lease!, 0 - this.count, guarded)) this.releaseSlowly(guarded)
  }

  private releaseSlowly(guarded: boolean): void {
    const { local, count } = this
    noteAdded(this, 0 - count, guarded)
    native.release(local.member.index, local.ref, this.state.lease!.link, count)
  }

  private notHeld(): NotHeldError {
    checkOpen(this.scope)
    const { bare } = this.state
    const hint =
      heldIn(this.state) > bare
        ? '. The rest belong to guards or callbacks: call guard.unlock(), or let the callback end'
        : ''
    return new NotHeldError(
      `Cannot release ${this.count} permits of ${this.label}: this thread has acquired ${bare}${hint}`,
    )
  }
}

/**
 * A pool of permits. Waiters are served in order, and newcomers go first only until one is overdue, so
 * a large request is not starved. A thread owns the permits that it takes, and they come back if it dies.
 */
export class Semaphore extends Primitive {
  /** The last size of request, kept because the next is usually the same. */
  #last: Permits

  constructor(permits: number)
  /** @internal */
  constructor(permits: number | undefined, locate: Locate<Leased>, options?: ResizeOptions)
  constructor(permits?: number, locate: Locate<Leased> = allocate, options?: ResizeOptions) {
    if (permits !== undefined || locate === allocate)
      checkInteger('permits', permits, 1, layout.maxHolds)
    checkNames(options, ['resize'])
    checkFlag('resize', options?.resize)
    const access = locate(SEMAPHORE, { values: [permits], resize: options?.resize })
    super(access)
    this.#last = new Permits(access, 1)
  }

  /** The semaphore that `handle` came from. */
  static from(handle: Handle<'Semaphore'>): Semaphore {
    const access = accessOf(handle, SEMAPHORE)
    return new Semaphore(undefined, () => access)
  }

  /** What to send to a worker, for `Semaphore.from()`. */
  get handle(): Handle<'Semaphore'> {
    return handleOf(this[ACCESS])
  }

  /** The permits that no live thread holds. */
  get available(): number {
    return inspectOpen<SemaphoreSnapshot>(this[ACCESS], { waiters: false }).available
  }

  /** Blocks the thread until it has `n` permits. Pair it with `release(n)`. */
  acquire(n = 1, options?: WaitOptions): void {
    this.#permits(n).take(false, options)
  }

  /** Takes `n` permits if that needs no waiting. Pair a `true` with `release(n)`. */
  tryAcquire(n = 1): boolean {
    return this.#permits(n).tryTake(false, undefined)
  }

  /** Gives back `n` of the permits from this thread's `acquire()`, or throws `NotHeldError`. */
  release(n = 1): void {
    const last = this.#last
    ;(n === last.count ? last : this.#toRelease(n)).unlock()
  }

  /** Resolves to the guard of `n` permits. */
  acquireAsync(n = 1, options?: AsyncWaitOptions): Promise<Guard> {
    return rejecting(() => this.#permits(n).lockAsync(options))
  }

  /** Blocks the thread until it has a permit, and holds it while the synchronous `fn` runs. */
  withPermit<T>(fn: () => Synchronous<T>, options?: WaitOptions): T {
    return this.#permits(1).withLock(fn, options)
  }

  /** Holds a permit until `fn` has settled, and settles as it does. */
  withPermitAsync<T>(fn: () => T | PromiseLike<T>, options?: AsyncWaitOptions): Promise<T> {
    return this.#permits(1).withLockAsync(fn, options)
  }

  /** Who holds permits and who waits. Changes nothing and never waits. */
  inspect(): SemaphoreSnapshot {
    return inspectOpen(this[ACCESS])
  }

  /** A thread may hold more permits than a resized semaphore has. */
  #toRelease(count: number): Permits {
    checkCount(count, Number.MAX_SAFE_INTEGER)
    const permits = new Permits(this.#last, count)
    if (count <= this.#last.state.bare) this.#last = permits
    return permits
  }

  #permits(count: number): Permits {
    const last = this.#last
    return last.count === count ? last : this.#otherPermits(count)
  }

  #otherPermits(count: number): Permits {
    checkUsable(this.#last)
    checkCount(count, permitsOf(this.#last.local))
    return (this.#last = new Permits(this.#last, count))
  }
}
