import { block } from '../wait/blocking'
import { allocate } from '../space/local'
import type { Locate } from '../space/local'
import { DeadlockError, OwnerDiedError } from '../base/errors'
import { handleOf, placeOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { checkOpen } from '../space/member'
import { NO_PARAMETERS, WAIT_GROUP } from '../kinds'
import { leaseOf, refresh } from '../space/lease'
import { Lane, Status } from '../addon/native'
import type { Mode } from '../addon/native'
import { Accepts, checkFunction, checkInteger, checkOptions } from '../base/options'
import type { AsyncWaitOptions, WaitOptions } from '../base/options'
import { Primitive } from '../space/primitive'
import { enqueue } from '../wait/queue'
import { Request } from '../wait/wait'
import type { WaitGroupSnapshot } from '../base/snapshots'
import { nameThread } from '../base/text'
import { layout, native } from '../space/thread'

const { groupOne: ONE, maxGroupCount: MAX_COUNT } = layout

class GroupRequest extends Request<void, WaitGroup> {
  readonly ticket: number

  constructor(owner: WaitGroup, ticket: number) {
    super(owner, Lane.Group)
    this.ticket = ticket
  }

  begin(mode: Mode, since: number): number {
    const { home, ref } = this.owner.cell
    return native.groupWait(home.index, mode, since, ref, this.ticket)
  }

  complete(status: Status): void {
    if (status === Status.Done) return
    const { cell, label } = this.owner
    const dead = native.deadMember(cell.home.index, cell.ref, true)!
    throw new OwnerDiedError(
      `${label} has failed: ${nameThread(dead)} died in go(), so its work may be unfinished. Call reset() to use the group again`,
      dead,
    )
  }
}

/** Waits for a number of units of work to be done. It can be used again as soon as they are. */
export class WaitGroup extends Primitive {
  constructor()
  /** @internal */
  constructor(options: undefined, locate: Locate)
  constructor(options?: undefined, locate = allocate) {
    if (options !== undefined) checkOptions(options, 0)
    super(locate(WAIT_GROUP, NO_PARAMETERS))
  }

  /** The group that `handle` came from. */
  static from(handle: Handle<'WaitGroup'>): WaitGroup {
    return new WaitGroup(undefined, () => placeOf(handle, WAIT_GROUP))
  }

  /** What to send to a worker, for `WaitGroup.from()`. */
  get handle(): Handle<'WaitGroup'> {
    return handleOf(this)
  }

  /** The units not yet done, those of `go()` among them. */
  get count(): number {
    checkOpen(this.scope)
    return native.groupCount(this.cell.home.index, this.cell.ref)
  }

  /**
   * Adds units, which any thread may finish. They have no owner, so if their worker dies, nobody
   * can tell; `go()` can. Going below zero throws `RangeError`.
   */
  add(delta = 1): void {
    checkInteger('delta', delta, -MAX_COUNT, MAX_COUNT)
    checkOpen(this.scope)
    const { cell } = this
    // The second try is with the word as it was seen. If that fails too, the core backs off.
    for (let word = cell.guess, tries = 0; tries < 2; tries++) {
      const next = word + delta * ONE
      // With waiters, which the low bit shows, the first and last units go through the core.
      const isPlain = next >= 0 && next <= MAX_COUNT * ONE && word !== 1 && next !== 1
      const seen = isPlain
        ? Atomics.compareExchange(cell.words, cell.at, word, next)
        : Atomics.load(cell.words, cell.at)
      if (isPlain && seen === word) return void (cell.guess = next)
      word = seen
    }
    this.#addSlowly(delta)
  }

  /** Finishes one unit of `add()`. */
  done(): void {
    this.add(-1)
  }

  /**
   * Counts one unit while `fn` runs, and settles as it does. If this thread dies first, every wait
   * fails with `OwnerDiedError` until `reset()`.
   */
  async go<T>(fn: () => T | PromiseLike<T>): Promise<T> {
    checkFunction(fn)
    const { cell, scope } = this
    checkOpen(scope)
    const lease = leaseOf(cell, Lane.Task)
    native.startTask(cell.home.index, cell.ref, lease.link)
    refresh(lease)
    scope.holds++
    try {
      return await fn()
    } finally {
      scope.holds--
      native.finishTask(cell.home.index, cell.ref, lease.link)
      refresh(lease)
    }
  }

  /** Blocks the thread until the count is zero. */
  wait(options?: WaitOptions): void {
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    if ((this.cell.lease?.held ?? 0) > 0) {
      throw new DeadlockError(
        `${this.label} counts a go() of this thread, so a blocking wait would never end: use waitAsync()`,
      )
    }
    const ticket = this.#drawTicket()
    if (ticket !== 0) block(new GroupRequest(this, ticket), options?.timeout)
  }

  /** Resolves when the count is zero. */
  async waitAsync(options?: AsyncWaitOptions): Promise<void> {
    if (options !== undefined) checkOptions(options, Accepts.Async)
    const ticket = this.#drawTicket()
    if (ticket !== 0) await enqueue(new GroupRequest(this, ticket), options)
  }

  /** Forgets a member's death, and the units of `add()`. The `go()` calls of live threads still count. */
  reset(): void {
    checkOpen(this.scope)
    native.groupReset(this.cell.home.index, this.cell.ref)
  }

  /** The count, the members and the waiters. Changes nothing and never waits. */
  inspect(): WaitGroupSnapshot {
    return this.snapshot()
  }

  /** Ties a wait to the round that is running at its call. 0 if none is. */
  #drawTicket(): number {
    checkOpen(this.scope)
    return native.drawTicket(this.cell.home.index, this.cell.ref)
  }

  #addSlowly(delta: number): void {
    if (native.groupAdd(this.cell.home.index, this.cell.ref, delta)) return
    const limit =
      delta < 0 ? 'below zero; done() cannot finish the unit of a go()' : `above ${MAX_COUNT}`
    throw new RangeError(`Adding ${delta} would take the count of ${this.label} ${limit}`)
  }
}
