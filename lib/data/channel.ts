import { Accepts, checkFlag, checkInteger, checkNames, checkOptions } from '../base/options'
import { rejecting } from '../base/options'
import type { AsyncWaitOptions, IterationOptions, ResizeOptions } from '../base/options'
import type { Synchronous, WaitOptions } from '../base/options'
import type { NamedSnapshot, WaiterInfo } from '../base/snapshots'
import { Role } from '../addon/native'
import { accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { isCharged } from '../space/lease'
import { allocate } from '../space/local'
import type { Locate } from '../space/local'
import { checkOpen } from '../space/member'
import { inspectOpen, Primitive } from '../space/primitive'
import { settingOf } from '../space/settings'
import type { Kind, Local, View } from '../space/state'
import { native, thread } from '../space/thread'
import { longestFirst, mergeWaiters, recordsOf, waitersIn } from '../diagnostics/inspection'
import { block, tryOnce } from '../wait/blocking'
import { iterate } from '../wait/iterate'
import { enqueue } from '../wait/queue'
import { ChannelSetting, ReceiveWait, SendWait } from './channel-waits'
import { takeAsync, withTaken, withTakenAsync } from './channel-waits'
import type { ChannelAccess, ChannelState, Taken, TakeWait } from './channel-waits'
import { DEFAULT_MAX_BYTES, MAX_VALUE_BYTES } from './codec'

/** @internal */
declare module '../addon/native' {
  interface Native {
    closeChannel(...args: At): void
    reopenChannel(...args: At): void
    channelLength(...args: At): number
    channelHeld(...args: At): number
    isChannelClosed(...args: At): boolean
  }
}

export interface ChannelOptions extends ResizeOptions {
  /** How many messages it holds before senders wait. The default is 64. */
  capacity?: number | undefined
  /** The largest message, once encoded. It reserves nothing. The default is 16 MiB. */
  maxBytes?: number | undefined
}

/** What `withMessage` says of a message. */
export interface Delivery {
  /** 1, and one more for each receiver that has died with the message in hand. */
  attempt: number
}

export interface ChannelSnapshot extends NamedSnapshot<'Channel'> {
  length: number
  /** The messages that receivers have in hand, in `withMessage`. */
  held: number
  capacity: number
  maxBytes: number
  closed: boolean
  waiters: (WaiterInfo & { mode: 'send' | 'receive' })[]
}

const MAX_CAPACITY = 2 ** 31

/** This thread's selects queue with their first channel, and wait for the others too. */
function waitersOf(local: Local, view: View): ChannelSnapshot['waiters'] {
  if (!view.waiters) return []
  const selects = thread.queues.values().filter(({ key, head }) => {
    const { channels } = head as Partial<TakeWait>
    return key !== Role.Receive && channels?.some((channel) => channel.local === local)
  })
  const queues = [local.queues?.get(Role.Receive), ...selects]
  return longestFirst<ChannelSnapshot['waiters'][number]>([
    ...waitersIn(local, view, Role.Send, () => ({ mode: 'send' as const })),
    ...mergeWaiters(recordsOf(local, Role.Receive), queues, () => ({ mode: 'receive' as const })),
  ])
}

/** @internal */
export const CHANNEL: Kind<ChannelState, ChannelSnapshot> = {
  id: 9,
  name: 'Channel',
  hasStorage: true,
  settings: [
    { name: 'capacity', default: 64 },
    { name: 'maxBytes', default: DEFAULT_MAX_BYTES },
  ],
  createState: () => ({ held: 0 }),
  isHeld: ({ state }, tally) => state.held > 0 && isCharged(tally),
  holders: () => [],
  inspect(local, view) {
    const { member, ref } = local
    return {
      length: native.channelLength(member.index, ref),
      held: native.channelHeld(member.index, ref),
      capacity: settingOf(local, ChannelSetting.Capacity),
      maxBytes: settingOf(local, ChannelSetting.MaxBytes),
      closed: native.isChannelClosed(member.index, ref),
      waiters: waitersOf(local, view),
    }
  },
}

/**
 * A bounded queue for any number of senders and receivers. A message arrives as a copy of what it
 * was. With `withMessage`, the death of its receiver does not lose it.
 */
export class Channel<T = unknown> extends Primitive implements AsyncIterable<T> {
  readonly #access: ChannelAccess

  constructor(options?: ChannelOptions)
  /** @internal */
  constructor(options: ChannelOptions | undefined, locate: Locate<ChannelState>)
  constructor(options?: ChannelOptions, locate: Locate<ChannelState> = allocate) {
    checkNames(options, ['capacity', 'maxBytes', 'resize'])
    const { capacity, maxBytes, resize } = options ?? {}
    if (capacity !== undefined) checkInteger('capacity', capacity, 1, MAX_CAPACITY)
    if (maxBytes !== undefined) checkInteger('maxBytes', maxBytes, 1, MAX_VALUE_BYTES)
    checkFlag('resize', resize)
    const access = locate(CHANNEL, { values: [capacity, maxBytes], resize })
    super(access)
    this.#access = access
  }

  /** The channel that `handle` came from. */
  static from<T = unknown>(handle: Handle<'Channel'>): Channel<T> {
    return new Channel(undefined, () => accessOf(handle, CHANNEL))
  }

  /** What to send to a worker, for `Channel.from()`. */
  get handle(): Handle<'Channel'> {
    return handleOf(this.#access)
  }

  /** The messages that are waiting to be received. */
  get length(): number {
    return native.channelLength(...this.#at())
  }

  /** Blocks the thread until there is room, and sends. Throws `ChannelClosedError` after `close()`. */
  send(message: T, options?: WaitOptions): void {
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    block(new SendWait(this.#access, message), options?.timeout)
  }

  /** As `send()`, without blocking. The message is sent as it is at the call. */
  async sendAsync(message: T, options?: AsyncWaitOptions): Promise<void> {
    if (options !== undefined) checkOptions(options, Accepts.Async)
    const sent = enqueue(new SendWait(this.#access, message), options)
    const pending = sent === true ? thread.pace() : sent
    if (pending !== undefined) await pending
  }

  /** Sends if there is room, and says whether there was. */
  trySend(message: T): boolean {
    return tryOnce(new SendWait(this.#access, message)) ?? false
  }

  /** Blocks the thread until there is a message. Gives `undefined` once it is closed and drained. */
  receive(options?: WaitOptions): T | undefined {
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    return block(new ReceiveWait<T>(this.#access), options?.timeout)
  }

  /** As `receive()`, without blocking. */
  receiveAsync(options?: AsyncWaitOptions): Promise<T | undefined> {
    return rejecting(() => {
      if (options !== undefined) checkOptions(options, Accepts.Async)
      return takeAsync(new ReceiveWait<T>(this.#access), options)
    })
  }

  /** The next message, or `undefined` if there is none now. */
  tryReceive(): T | undefined {
    return tryOnce(new ReceiveWait<T>(this.#access))
  }

  /**
   * Receives, and returns the result of the synchronous `fn`. The message is gone once `fn` returns or
   * throws. If this thread dies first, another receiver gets it.
   */
  withMessage<Result>(
    fn: (message: T, delivery: Delivery) => Synchronous<Result>,
    options?: WaitOptions,
  ): Result | undefined {
    const deliver = ({ message, attempt }: Taken): Result => fn(message as T, { attempt })
    return withTaken([this.#access], fn, deliver, options, 'withMessageAsync')
  }

  /** As `withMessage()`, without blocking. The message is gone once `fn` has settled. */
  withMessageAsync<Result>(
    fn: (message: T, delivery: Delivery) => Result | PromiseLike<Result>,
    options?: AsyncWaitOptions,
  ): Promise<Result | undefined> {
    return withTakenAsync(
      [this.#access],
      fn,
      ({ message, attempt }) => fn(message as T, { attempt }),
      options,
    )
  }

  /** Refuses further messages, for all threads. Those already sent can still be received. */
  close(): void {
    native.closeChannel(...this.#at())
  }

  /** Undoes `close()`, for all threads, and keeps the backlog. */
  reopen(): void {
    native.reopenChannel(...this.#at())
  }

  /**
   * Receives until it is closed and drained, or rejects with the reason of `signal`. To end the
   * iteration withdraws its pending receive, and does not close the channel.
   */
  values(options?: IterationOptions): AsyncIterableIterator<T> {
    return iterate(() => new ReceiveWait<T>(this.#access), options)
  }

  /** The same as `values()`. */
  [Symbol.asyncIterator](): AsyncIterableIterator<T> {
    return this.values()
  }

  /** Its length and who waits. Changes nothing and never waits. */
  inspect(): ChannelSnapshot {
    return inspectOpen(this.#access)
  }

  #at(): [member: number, ref: number] {
    const { local, scope } = this.#access
    checkOpen(scope)
    return [local.member.index, local.ref]
  }
}
