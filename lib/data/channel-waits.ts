// The waits of a Channel: to send, to receive, and to receive from several or keep a message in hand.
import { ChannelClosedError } from '../base/errors'
import { Accepts, checkFunction, checkOptions, isAsyncFunction } from '../base/options'
import { isThenable, notSynchronous } from '../base/options'
import type { AsyncWaitOptions, WaitOptions } from '../base/options'
import { Role, Status } from '../addon/native'
import type { Mode } from '../addon/native'
import type { Access } from '../space/local'
import { limitOf } from '../space/local'
import { native, thread } from '../space/thread'
import { block } from '../wait/blocking'
import { enqueue, enqueuePaced } from '../wait/queue'
import { Wait } from '../wait/wait'
import { detach, encode } from './codec'
import type { Encoded } from './codec'
import { Head, receipt, stage, unstage } from './transfer'

declare module '../addon/native' {
  interface Native {
    send(...args: [...Begin, ref: number]): number
    receive(...args: [...Begin, ref: number, holds: boolean]): number
    select(...args: [...Begin, refs: Float64Array, count: number, holds: boolean]): number
    finishDelivery(...args: [...At, delivery: number]): void
  }
}

export const enum ChannelSetting {
  Capacity,
  MaxBytes,
}

export interface ChannelState {
  /** How many messages this thread has in hand, for `withMessage`. */
  held: number
}

export type ChannelAccess = Access<ChannelState>

export const MAX_SELECTED = 1024
let refs: Float64Array | undefined

export class SendWait extends Wait<true> {
  readonly encoded: Encoded
  /** As it was at the call: a lower limit does not refuse a send that is already waiting. */
  readonly maxBytes: number

  constructor(owner: Access, message: unknown) {
    super(owner, Role.Send)
    this.maxBytes = limitOf(owner, ChannelSetting.MaxBytes)
    this.encoded = encode(owner, message, this.maxBytes)
  }

  begin(mode: Mode, since: number): number {
    const { member, ref } = this.owner.local
    this.stage()
    return native.send(member.index, mode, since, ref)
  }

  override poll(waitId: number): Status {
    this.stage()
    return native.poll(waitId)
  }

  override willQueue(): void {
    this.stage() // a message that is too large fails now, not in its turn
    detach(this.encoded)
  }

  complete(status: Status): true {
    if (status === Status.Closed)
      throw new ChannelClosedError(`Cannot send to ${this.owner.label}, which is closed`)
    return true
  }

  private stage(): void {
    stage(this.owner, this.encoded, this.maxBytes)
  }
}

export class ReceiveWait<T> extends Wait<T | undefined> {
  constructor(owner: Access) {
    super(owner, Role.Receive)
  }

  begin(mode: Mode, since: number): number {
    const { member, ref } = this.owner.local
    return native.receive(member.index, mode, since, ref, false)
  }

  complete(status: Status): T | undefined {
    const { owner } = this
    return status === Status.Closed ? undefined : (unstage(owner, owner.local.member.path) as T)
  }
}

/**
 * Takes at the call if it can, since the caller may go on to block for that room, and only then lets
 * the event loop have a turn that is overdue.
 */
export async function takeAsync<Result>(
  wait: Wait<Result>,
  options: AsyncWaitOptions | undefined,
): Promise<Result> {
  const begun = enqueue(wait, options)
  const result = begun instanceof Promise ? await begun : begun
  const turn = thread.pace()
  if (turn !== undefined) await turn
  return result
}

export interface Taken {
  readonly message: unknown
  /** Which of the wait's channels it came from. */
  readonly source: number
  readonly delivery: number
  readonly attempt: number
}

/** Takes one message from the first of its channels that has one. */
export class TakeWait extends Wait<Taken | undefined> {
  readonly channels: readonly ChannelAccess[]
  /** Whether the channel keeps the message until `finish()`, in case this thread dies. */
  readonly holds: boolean

  constructor(channels: readonly ChannelAccess[], holds: boolean) {
    super(channels[0]!, Role.Receive)
    this.channels = channels
    this.holds = holds
  }

  /** Callers that wait for the same channels share a queue, so that only one of them competes. */
  chooseQueue(): this {
    if (this.channels.length > 1) this.queueKey = this.channels.map(({ local }) => local.ref).join()
    return this
  }

  begin(mode: Mode, since: number): number {
    const { channels, holds } = this
    const { member, ref } = this.owner.local
    if (channels.length === 1) return native.receive(member.index, mode, since, ref, holds)
    refs ??= new Float64Array(MAX_SELECTED)
    for (let index = 0; index < channels.length; index++) refs[index] = channels[index]!.local.ref
    return native.select(member.index, mode, since, refs, channels.length, holds)
  }

  complete(status: Status): Taken | undefined {
    if (status === Status.Closed) return undefined
    const source = receipt(Head.Source)
    const delivery = receipt(Head.Delivery)
    const attempt = receipt(Head.Attempt)
    const channel = this.channels[source]!
    if (this.holds) countHeld(channel, 1)
    try {
      return { message: unstage(channel, channel.local.member.path), source, delivery, attempt }
    } catch (error) {
      if (this.holds) finish(channel, delivery)
      throw error
    }
  }
}

function countHeld({ state, tally }: ChannelAccess, delta: number): void {
  state.held += delta
  tally.guarded += delta
}

function finish(channel: ChannelAccess, delivery: number): void {
  const { member, ref } = channel.local
  countHeld(channel, -1)
  native.finishDelivery(member.index, ref, delivery)
}

/** Calls the user's `fn` for a message that is in hand. */
type Deliver<Result> = (taken: Taken) => Result

function refuse(asyncForm: string): never {
  throw notSynchronous('A callback that is given a message', `use ${asyncForm}()`)
}

/** Keeps a message in hand while `deliver` runs. */
export function withTaken<Result>(
  channels: readonly ChannelAccess[],
  fn: unknown,
  deliver: Deliver<Result>,
  options: WaitOptions | undefined,
  asyncForm: string,
): Result | undefined {
  checkFunction(fn)
  if (isAsyncFunction(fn)) refuse(asyncForm)
  if (options !== undefined) checkOptions(options, Accepts.Timeout)
  const taken = channels[0] && block(new TakeWait(channels, true), options?.timeout)
  if (taken === undefined) return undefined
  try {
    const result = deliver(taken)
    return isThenable(result) ? refuse(asyncForm) : result
  } finally {
    finish(channels[taken.source]!, taken.delivery)
  }
}

/** Keeps a message in hand until what `deliver` returns has settled. */
export async function withTakenAsync<Result>(
  channels: readonly ChannelAccess[],
  fn: unknown,
  deliver: Deliver<Result | PromiseLike<Result>>,
  options: AsyncWaitOptions | undefined,
): Promise<Result | undefined> {
  checkFunction(fn)
  if (options !== undefined) checkOptions(options, Accepts.Async)
  let taken = channels[0] && enqueuePaced(new TakeWait(channels, true).chooseQueue(), options)
  if (taken instanceof Promise) taken = await taken
  if (taken === undefined) return undefined
  try {
    const result = deliver(taken)
    return isThenable(result) ? await result : result
  } finally {
    finish(channels[taken.source]!, taken.delivery)
  }
}
