import { DeadlockError, OwnerDiedError } from '../base/errors'
import { Accepts, checkFunction, checkInteger, checkOptions } from '../base/options'
import type { AsyncWaitOptions, WaitOptions } from '../base/options'
import type { HolderInfo, NamedSnapshot, ThreadInfo, WaiterInfo } from '../base/snapshots'
import { remedy } from '../base/remedy'
import { nameThread } from '../base/text'
import { Role, Status } from '../addon/native'
import type { Mode } from '../addon/native'
import { accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { heldIn, LEASED, leaseOf, noteAdded } from '../space/lease'
import { allocate, NO_PARAMETERS } from '../space/local'
import type { Access, Locate } from '../space/local'
import { checkOpen } from '../space/member'
import { inspectOpen, Primitive } from '../space/primitive'
import type { Kind, Leased } from '../space/state'
import { layout, native } from '../space/thread'
import { holdersIn, recordsOf, total, waitersIn } from '../diagnostics/inspection'
import { block } from '../wait/blocking'
import { enqueue } from '../wait/queue'
import { Wait } from '../wait/wait'

/** @internal */
declare module '../addon/native' {
  interface Native {
    groupAdd(...args: [...At, delta: number]): boolean
    startTask(...args: [...At, lease: number]): void
    finishTask(...args: [...At, lease: number]): void
    groupCount(...args: At): number
    groupReset(...args: At): void
    drawTicket(...args: At): number
    groupWait(...args: [...Begin, ref: number, ticket: number]): number
    deadMember(...args: [...At, orLast: boolean]): ThreadInfo | null
  }
}

export interface WaitGroupSnapshot extends NamedSnapshot<'WaitGroup'> {
  count: number
  /** The threads with `go()` calls pending. */
  members: HolderInfo[]
  /** Whether a member has died since the last `reset()`. */
  abandoned: boolean
  deadOwner: ThreadInfo | null
  waiters: WaiterInfo[]
}

const { groupOne: ONE, maxGroupCount: MAX_COUNT } = layout

interface GroupState extends Leased {
  /** What the count's word is expected to hold, so that the fast path need not read it first. */
  guess: number
}

/** @internal */
export const WAIT_GROUP: Kind<GroupState, WaitGroupSnapshot> = {
  ...LEASED,
  id: 4,
  name: 'WaitGroup',
  createState: () => ({ lease: undefined, bare: 0, guess: 0 }),
  inspect(local, view) {
    const { member, ref } = local
    const tasks = recordsOf(local, Role.Task)
    const members = holdersIn(tasks)
    const unnoticed = holdersIn(tasks, false).map(({ pid, threadId }) => ({ pid, threadId }))
    const deadOwner = native.deadMember(member.index, ref, false) ?? unnoticed[0] ?? null
    const count = Math.floor(native.inspectWord(member.index, ref) / ONE) + total(members)
    const waiters = waitersIn(local, view, Role.Group)
    return { count, members, abandoned: deadOwner !== null, deadOwner, waiters }
  },
  holders: ({ members }) => members,
}

class GroupWait extends Wait<void> {
  readonly ticket: number

  constructor(owner: Access, ticket: number) {
    super(owner, Role.Group)
    this.ticket = ticket
  }

  begin(mode: Mode, since: number): number {
    const { member, ref } = this.owner.local
    return native.groupWait(member.index, mode, since, ref, this.ticket)
  }

  complete(status: Status): void {
    if (status === Status.Done) return
    const { local, label } = this.owner
    const dead = native.deadMember(local.member.index, local.ref, true)!
    const command =
      local.name === undefined
        ? ''
        : `, or run: ${remedy('recover', [local.member.path, local.name])}`
    throw new OwnerDiedError(
      `${label} has failed: ${nameThread(dead)} died in go(), so its work may be unfinished. Call reset() to use the group again${command}`,
      dead,
    )
  }
}

/** Waits for a number of units of work to be done. It can be used again as soon as they are. */
export class WaitGroup extends Primitive {
  readonly #access: Access<GroupState>

  constructor()
  /** @internal */
  constructor(options: undefined, locate: Locate<GroupState>)
  constructor(options?: undefined, locate: Locate<GroupState> = allocate) {
    if (options !== undefined) checkOptions(options, 0)
    const access = locate(WAIT_GROUP, NO_PARAMETERS)
    super(access)
    this.#access = access
  }

  /** The group that `handle` came from. */
  static from(handle: Handle<'WaitGroup'>): WaitGroup {
    return new WaitGroup(undefined, () => accessOf(handle, WAIT_GROUP))
  }

  /** What to send to a worker, for `WaitGroup.from()`. */
  get handle(): Handle<'WaitGroup'> {
    return handleOf(this.#access)
  }

  /** The units not yet done, those of `go()` among them. */
  get count(): number {
    checkOpen(this.#access.scope)
    return native.groupCount(this.#access.local.member.index, this.#access.local.ref)
  }

  /**
   * Adds units, which any thread may finish. They have no owner, so if their worker dies, nobody
   * can tell; `go()` can. Going below zero throws `RangeError`.
   */
  add(delta = 1): void {
    checkInteger('delta', delta, -MAX_COUNT, MAX_COUNT)
    checkOpen(this.#access.scope)
    const { local, state } = this.#access
    // The second try is with the word as it was seen. If that fails too, the core backs off.
    for (let word = state.guess, tries = 0; tries < 2; tries++) {
      const next = word + delta * ONE
      // With waiters, which the low bit shows, the first and last units go through the core.
      const isPlain = next >= 0 && next <= MAX_COUNT * ONE && word !== 1 && next !== 1
      const seen = isPlain
        ? Atomics.compareExchange(local.words, local.at, word, next)
        : Atomics.load(local.words, local.at)
      if (isPlain && seen === word) return void (state.guess = next)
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
    const access = this.#access
    const { member, ref } = access.local
    checkOpen(access.scope)
    const { link } = leaseOf(access, Role.Task)
    native.startTask(member.index, ref, link)
    noteAdded(access, 1, true)
    try {
      return await fn()
    } finally {
      noteAdded(access, -1, true)
      native.finishTask(member.index, ref, link)
    }
  }

  /** Blocks the thread until the count is zero. */
  wait(options?: WaitOptions): void {
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    if (heldIn(this.#access.state) > 0) {
      throw new DeadlockError(
        `${this.#access.label} counts a go() of this thread, so a blocking wait would never end: use waitAsync()`,
      )
    }
    const ticket = this.#drawTicket()
    if (ticket !== 0) block(new GroupWait(this.#access, ticket), options?.timeout)
  }

  /** Resolves when the count is zero. */
  async waitAsync(options?: AsyncWaitOptions): Promise<void> {
    if (options !== undefined) checkOptions(options, Accepts.Async)
    const ticket = this.#drawTicket()
    if (ticket !== 0) await enqueue(new GroupWait(this.#access, ticket), options)
  }

  /** Forgets a member's death, and the units of `add()`. The `go()` calls of live threads still count. */
  reset(): void {
    checkOpen(this.#access.scope)
    native.groupReset(this.#access.local.member.index, this.#access.local.ref)
  }

  /** The count, the members and the waiters. Changes nothing and never waits. */
  inspect(): WaitGroupSnapshot {
    return inspectOpen(this.#access)
  }

  /** Ties a wait to the round that is running at its call. 0 if none is. */
  #drawTicket(): number {
    checkOpen(this.#access.scope)
    return native.drawTicket(this.#access.local.member.index, this.#access.local.ref)
  }

  #addSlowly(delta: number): void {
    if (native.groupAdd(this.#access.local.member.index, this.#access.local.ref, delta)) return
    const limit =
      delta < 0 ? 'below zero; done() cannot finish the unit of a go()' : `above ${MAX_COUNT}`
    throw new RangeError(`Adding ${delta} would take the count of ${this.#access.label} ${limit}`)
  }
}
