import { allocate } from '../space/local'
import type { Locate, Place } from '../space/local'
import { DeadlockError, NotHeldError } from '../base/errors'
import { handleOf, placeOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { checkOpen } from '../space/member'
import { SEMAPHORE } from '../kinds'
import { adjust, leaseOf, refresh } from '../space/lease'
import type { Lease } from '../space/lease'
import { BaseLocker } from './locker'
import type { Guard } from './locker'
import { Lane } from '../addon/native'
import type { Mode, Status } from '../addon/native'
import { Accepts, checkInteger, checkOptions, rejecting } from '../base/options'
import type { AsyncWaitOptions, WaitOptions } from '../base/options'
import { Primitive } from '../space/primitive'
import { HoldRequest } from '../wait/wait'
import type { Request } from '../wait/wait'
import type { SemaphoreSnapshot } from '../base/snapshots'
import { layout, native } from '../space/thread'

class AcquireRequest extends HoldRequest<Permits> {
  override get amount(): number {
    return this.owner.count
  }

  begin(mode: Mode, since: number): number {
    const { cell, count } = this.owner
    const { link } = leaseOf(cell, Lane.Permits)
    return native.acquire(cell.home.index, mode, since, cell.ref, cell.parameters[0], link, count)
  }

  complete(status: Status): Status {
    const lease = this.owner.cell.lease!
    refresh(lease)
    lease.quota = lease.held
    this.owner.entered(lease, this.guarded)
    return status
  }
}

/** Some number of a semaphore's permits, taken and released as a lock is. */
class Permits extends BaseLocker {
  readonly count: number

  constructor(place: Place, count: number) {
    checkInteger('The number of permits', count, 1, place.cell.parameters[0])
    super(place, undefined)
    this.count = count
  }

  grab(guarded: boolean): boolean {
    const { lease } = this.cell
    if (lease === undefined || this.scope.closed || !adjust(lease, this.count)) return false
    this.entered(lease, guarded)
    return true
  }

  entered(lease: Lease, guarded: boolean): void {
    if (!guarded) lease.bare += this.count
    this.scope.holds += this.count
  }

  request(guarded: boolean): Request<Status> {
    return new AcquireRequest(this, Lane.Acquire, guarded)
  }

  checkNotHeld(): void {
    const held = this.cell.lease?.held ?? 0
    if (held + this.count <= this.cell.parameters[0]) return
    throw new DeadlockError(
      `This thread holds ${held} of the ${this.cell.parameters[0]} permits of ${this.label}, so a blocking wait for ` +
        `${this.count} more would never end. To queue behind another task, use acquireAsync() or withPermitAsync()`,
    )
  }

  abandoned(): never {
    throw new Error('unreachable: permits are never abandoned')
  }

  nameHold(): number {
    return 0
  }

  unlock(): void {
    const { lease } = this.cell
    if (lease === undefined || lease.bare < this.count) throw this.notHeld()
    lease.bare -= this.count
    this.release(lease)
  }

  releaseHold(): void {
    this.release(this.cell.lease!)
  }

  private release(lease: Lease): void {
    this.scope.holds -= this.count
    if (!adjust(lease, 0 - this.count)) this.releaseSlowly(lease)
  }

  private releaseSlowly(lease: Lease): void {
    const { cell, count } = this
    native.release(cell.home.index, cell.ref, cell.parameters[0], lease.link, count)
    refresh(lease)
  }

  private notHeld(): NotHeldError {
    checkOpen(this.scope)
    const { held = 0, bare = 0 } = this.cell.lease ?? {}
    const hint =
      held > bare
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
  constructor(permits: number, locate: Locate)
  constructor(permits: number, locate = allocate) {
    checkInteger('permits', permits, 1, layout.maxShares)
    super(locate(SEMAPHORE, [permits, 0]))
    this.#last = new Permits(this, 1)
  }

  /** The semaphore that `handle` came from. */
  static from(handle: Handle<'Semaphore'>): Semaphore {
    const place = placeOf(handle, SEMAPHORE)
    return new Semaphore(place.cell.parameters[0], () => place)
  }

  /** What to send to a worker, for `Semaphore.from()`. */
  get handle(): Handle<'Semaphore'> {
    return handleOf(this)
  }

  /** The permits that no live thread holds. */
  get available(): number {
    return this.inspect().available
  }

  /** Blocks the thread until it has `n` permits. Pair it with `release(n)`. */
  acquire(n = 1, options?: WaitOptions): void {
    const last = this.#last
    if (options !== undefined || n !== last.count || !last.grab(false)) this.#acquire(n, options)
  }

  /** Takes `n` permits if they are free and no other thread is waiting. Pair a `true` with `release(n)`. */
  tryAcquire(n = 1): boolean {
    return this.#permits(n).tryLock()
  }

  /** Gives back `n` of the permits from this thread's `acquire()`, or throws `NotHeldError`. */
  release(n = 1): void {
    const last = this.#last
    ;(n === last.count ? last : this.#toRelease(n)).unlock()
  }

  /** Resolves to the guard of `n` permits. */
  acquireAsync(n = 1, options?: AsyncWaitOptions): Promise<Guard> {
    return rejecting(() => {
      if (options !== undefined) checkOptions(options, Accepts.Async)
      return this.#permits(n).lockAsync(options)
    })
  }

  /** Blocks the thread until it has a permit, and holds it while the synchronous `fn` runs. */
  withPermit<T>(fn: () => T, options?: WaitOptions): T {
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    return this.#permits(1).withLock(fn, options)
  }

  /** Holds a permit until `fn` has settled, and settles as it does. */
  withPermitAsync<T>(fn: () => T | PromiseLike<T>, options?: AsyncWaitOptions): Promise<T> {
    return rejecting(() => {
      if (options !== undefined) checkOptions(options, Accepts.Async)
      return this.#permits(1).withLockAsync(fn, options)
    })
  }

  /** Who holds permits and who waits. Changes nothing and never waits. */
  inspect(): SemaphoreSnapshot {
    return this.snapshot()
  }

  #acquire(count: number, options: WaitOptions | undefined): void {
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    this.#permits(count).lock(options)
  }

  #toRelease(count: number): Permits {
    if (!(count > this.cell.parameters[0])) return this.#permits(count)
    throw new NotHeldError(`Cannot release ${count} permits of ${this.label}, which has fewer`)
  }

  #permits(count: number): Permits {
    return this.#last.count === count ? this.#last : (this.#last = new Permits(this, count))
  }
}
