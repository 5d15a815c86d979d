import { DeadlockError, NotHeldError } from '../base/errors'
import { checkInteger, rejecting } from '../base/options'
import type { AsyncWaitOptions, Synchronous, WaitOptions } from '../base/options'
import type { HolderInfo, NamedSnapshot, WaiterInfo } from '../base/snapshots'
import { Role } from '../addon/native'
import type { Mode } from '../addon/native'
import { accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { gatherBare, heldIn, LEASED, leaseOf, noteAdded, tryFastAdd } from '../space/lease'
import { allocate } from '../space/local'
import type { Access, Locate } from '../space/local'
import { checkOpen } from '../space/member'
import { ACCESS, inspectOpen, Primitive } from '../space/primitive'
import type { Kind, Leased } from '../space/state'
import { layout, native } from '../space/thread'
import { holdersIn, recordsOf, total, waitersIn } from '../diagnostics/inspection'
import type { Guard } from './guard'
import { HoldWait, Lock } from './lock'

/** @internal */
declare module '../addon/native' {
  interface Native {
    acquire(...args: [...Begin, ref: number, permits: number, lease: number, count: number]): number
    release(...args: [...At, permits: number, lease: number, count: number]): void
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
  describe: ([permits]) => `Semaphore of ${permits} permits`,
  inspect(local, view) {
    const [permits] = local.parameters
    const holders = holdersIn(recordsOf(local, Role.Permits))
    const waiters = waitersIn(local, view, Role.Acquire, (amount) => ({ permits: amount }))
    return { permits, available: Math.max(0, permits - total(holders)), holders, waiters }
  },
  holders: ({ holders }) => holders,
}

class AcquireWait extends HoldWait<Permits> {
  override get amount(): number {
    return this.owner.count
  }

  begin(mode: Mode, since: number): number {
    const { member, ref, parameters } = this.owner.local
    const { link } = leaseOf(this.owner, Role.Permits)
    return native.acquire(member.index, mode, since, ref, parameters[0], link, this.owner.count)
  }

  enter(): null {
    noteAdded(this.owner, this.owner.count, this.guarded)
    const lease = this.owner.state.lease!
    lease.limit = lease.held
    return null
  }
}

/** Some number of a semaphore's permits, taken and released as a lock is. */
class Permits extends Lock<Leased> {
  readonly count: number

  constructor(access: Access<Leased>, count: number) {
    checkInteger('The number of permits', count, 1, access.local.parameters[0])
    super(access, undefined)
    this.count = count
  }

  /** Permits are never abandoned, so there is no `recover`. */
  override get accepts(): number {
    return 0
  }

  tryFast(guarded: boolean): boolean {
    const { lease } = this.state
    return lease !== undefined && !this.scope.closed && tryFastAdd(this, lease, this.count, guarded)
  }

  createWait(guarded: boolean): HoldWait {
    return new AcquireWait(this, Role.Acquire, guarded)
  }

  checkNotHeld(): void {
    const held = heldIn(this.state)
    const [permits] = this.local.parameters
    if (held + this.count <= permits) return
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
    const { local, count } = this
    const lease = this.state.lease!
    if (tryFastAdd(this, lease, 0 - count, guarded)) return
    noteAdded(this, 0 - count, guarded)
    native.release(local.member.index, local.ref, local.parameters[0], lease.link, count)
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
 * A pool of permits, served in arrival order so that a large request is not starved. A thread owns
 * the permits that it takes, and they come back if it dies.
 */
export class Semaphore extends Primitive {
  /** The last size of request, kept because the next is usually the same. */
  #last: Permits

  constructor(permits: number)
  /** @internal */
  constructor(permits: number, locate: Locate<Leased>)
  constructor(permits: number, locate: Locate<Leased> = allocate) {
    checkInteger('permits', permits, 1, layout.maxHolds)
    const access = locate(SEMAPHORE, [permits, 0])
    super(access)
    this.#last = new Permits(access, 1)
  }

  /** The semaphore that `handle` came from. */
  static from(handle: Handle<'Semaphore'>): Semaphore {
    const access = accessOf(handle, SEMAPHORE)
    return new Semaphore(access.local.parameters[0], () => access)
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

  /** Takes `n` permits if they are free and no other thread is waiting. Pair a `true` with `release(n)`. */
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

  #toRelease(count: number): Permits {
    if (!(count > this.#last.local.parameters[0])) return this.#permits(count)
    throw new NotHeldError(
      `Cannot release ${count} permits of ${this.#last.label}, which has fewer`,
    )
  }

  #permits(count: number): Permits {
    return this.#last.count === count ? this.#last : (this.#last = new Permits(this.#last, count))
  }
}
