import { ChannelClosedError } from '../base/errors'
import { Accepts, checkInteger, checkNames, checkOptions } from '../base/options'
import type { AsyncWaitOptions, IterationOptions, WaitOptions } from '../base/options'
import type { NamedSnapshot, WaiterInfo } from '../base/snapshots'
import { Role, Status } from '../addon/native'
import type { Mode } from '../addon/native'
import { accessOf, handleOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { allocate, NEVER_HELD, sizeOf } from '../space/local'
import type { Access, Locate } from '../space/local'
import { checkOpen } from '../space/member'
import { inspectOpen, Primitive } from '../space/primitive'
import type { Kind } from '../space/state'
import { native, thread } from '../space/thread'
import { waitersByMode } from '../diagnostics/inspection'
import { block, tryOnce } from '../wait/blocking'
import { iterate } from '../wait/iterate'
import { enqueue, enqueuePaced } from '../wait/queue'
import { Wait } from '../wait/wait'
import { copyOf, MAX_MESSAGE_BYTES, scratchFor, stage, toPayload, unstage } from './message'
import type { Payload } from './message'

type Shape = [capacity: number, maxBytes: number]

/** @internal */
declare module '../addon/native' {
  interface Native {
    send(...args: [...Begin, ref: number, ...Shape]): number
    receive(...args: [...Begin, ref: number, ...Shape]): number
    closeChannel(...args: [...At, ...Shape]): void
    channelLength(...args: [...At, ...Shape]): number
    isChannelClosed(...args: [...At, ...Shape]): boolean
  }
}

export interface ChannelOptions {
  /** How many messages it holds before senders wait. The default is 64. */
  capacity?: number | undefined
  /** The largest message, as bytes or as UTF-8 JSON. The default is 4,096. */
  maxBytes?: number | undefined
}

export interface ChannelSnapshot extends NamedSnapshot<'Channel'> {
  length: number
  capacity: number
  maxBytes: number
  closed: boolean
  waiters: (WaiterInfo & { mode: 'send' | 'receive' })[]
}

const MAX_CHANNEL_BYTES = 2 ** 31

/** @internal */
export const CHANNEL: Kind<undefined, ChannelSnapshot> = {
  ...NEVER_HELD,
  id: 9,
  name: 'Channel',
  describe: ([capacity, maxBytes]) => `Channel with capacity ${capacity} and maxBytes ${maxBytes}`,
  inspect(local, view) {
    const { member, ref, parameters } = local
    return {
      length: native.channelLength(member.index, ref, ...parameters),
      capacity: parameters[0],
      maxBytes: parameters[1],
      closed: native.isChannelClosed(member.index, ref, ...parameters),
      waiters: waitersByMode(local, view, ['send', Role.Send], ['receive', Role.Receive]),
    }
  },
}

class SendWait extends Wait<true> {
  payload: Payload

  constructor(owner: Access, message: unknown) {
    super(owner, Role.Send)
    this.payload = toPayload(owner, message)
  }

  begin(mode: Mode, since: number): number {
    const { member, ref, parameters } = this.owner.local
    this.stage()
    return native.send(member.index, mode, since, ref, parameters[0], parameters[1])
  }

  override poll(waitId: number): Status {
    this.stage()
    return native.poll(waitId)
  }

  override willQueue(): void {
    this.stage() // a message that is too large fails now, not in its turn
    this.payload = copyOf(this.payload)
  }

  complete(status: Status): true {
    if (status === Status.Closed)
      throw new ChannelClosedError(`Cannot send to ${this.owner.label}, which is closed`)
    return true
  }

  private stage(): void {
    stage(this.owner, this.payload, this.owner.local.parameters[1])
  }
}

class ReceiveWait<T> extends Wait<T | undefined> {
  constructor(owner: Access) {
    super(owner, Role.Receive)
  }

  begin(mode: Mode, since: number): number {
    const { member, ref, parameters } = this.owner.local
    scratchFor(parameters[1])
    return native.receive(member.index, mode, since, ref, parameters[0], parameters[1])
  }

  complete(status: Status): T | undefined {
    const { local } = this.owner
    return status === Status.Closed ? undefined : (unstage(this.owner, local.parameters[1]) as T)
  }
}

/**
 * A bounded queue for any number of senders and receivers. A message is a JSON value or a
 * `Uint8Array`, and arrives as what it was. A death loses at most the message in that thread's hands.
 */
export class Channel<T = unknown> extends Primitive implements AsyncIterable<T> {
  readonly #access: Access

  constructor(options?: ChannelOptions)
  /** @internal */
  constructor(options: ChannelOptions | undefined, locate: Locate)
  constructor(options?: ChannelOptions, locate: Locate = allocate) {
    checkNames(options, ['capacity', 'maxBytes'])
    const { capacity = 64, maxBytes = 4096 } = options ?? {}
    checkInteger('capacity', capacity, 1, MAX_CHANNEL_BYTES)
    checkInteger('maxBytes', maxBytes, 1, MAX_MESSAGE_BYTES)
    if (sizeOf(CHANNEL, [capacity, maxBytes]) > MAX_CHANNEL_BYTES) {
      throw new RangeError(
        `A Channel takes at most 2 GiB, too little for ${capacity} messages of ${maxBytes} bytes`,
      )
    }
    const access = locate(CHANNEL, [capacity, maxBytes])
    super(access)
    this.#access = access
  }

  /** The channel that `handle` came from. */
  static from<T = unknown>(handle: Handle<'Channel'>): Channel<T> {
    const access = accessOf(handle, CHANNEL)
    const [capacity, maxBytes] = access.local.parameters
    return new Channel({ capacity, maxBytes }, () => access)
  }

  /** What to send to a worker, for `Channel.from()`. */
  get handle(): Handle<'Channel'> {
    return handleOf(this.#access)
  }

  /** The messages that have been sent and not received. */
  get length(): number {
    checkOpen(this.#access.scope)
    return native.channelLength(
      this.#access.local.member.index,
      this.#access.local.ref,
      ...this.#access.local.parameters,
    )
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
  async receiveAsync(options?: AsyncWaitOptions): Promise<T | undefined> {
    if (options !== undefined) checkOptions(options, Accepts.Async)
    return enqueuePaced(new ReceiveWait<T>(this.#access), options)
  }

  /** The next message, or `undefined` if there is none now. */
  tryReceive(): T | undefined {
    return tryOnce(new ReceiveWait<T>(this.#access))
  }

  /** Refuses further messages, for all threads. Those already sent can still be received. */
  close(): void {
    checkOpen(this.#access.scope)
    native.closeChannel(
      this.#access.local.member.index,
      this.#access.local.ref,
      ...this.#access.local.parameters,
    )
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
}
