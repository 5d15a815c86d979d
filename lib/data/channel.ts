import { attempt, block } from '../wait/blocking'
import { allocate } from '../space/local'
import type { Locate } from '../space/local'
import { ChannelClosedError } from '../base/errors'
import { handleOf, placeOf } from '../space/handle'
import type { Handle } from '../space/handle'
import { checkOpen } from '../space/member'
import { CHANNEL } from '../kinds'
import { copyOf, MAX_MESSAGE_BYTES, scratchFor, stage, toPayload, unstage } from './message'
import type { Payload } from './message'
import { Lane, Status } from '../addon/native'
import type { Mode } from '../addon/native'
import { Accepts, checkInteger, checkNames, checkOptions } from '../base/options'
import type { AsyncWaitOptions, WaitOptions } from '../base/options'
import { Primitive } from '../space/primitive'
import { enqueue } from '../wait/queue'
import { Request } from '../wait/wait'
import type { ChannelSnapshot } from '../base/snapshots'
import { native } from '../space/thread'

export interface ChannelOptions {
  /** How many messages it holds before senders wait. The default is 64. */
  capacity?: number | undefined
  /** The largest message, as bytes or as UTF-8 JSON. The default is 4,096. */
  maxBytes?: number | undefined
}

const MAX_CHANNEL_BYTES = 2 ** 31

class SendRequest extends Request<true> {
  payload: Payload

  constructor(owner: Primitive, message: unknown) {
    super(owner, Lane.Send)
    this.payload = toPayload(owner, message)
  }

  begin(mode: Mode, since: number): number {
    const { home, ref, parameters } = this.owner.cell
    this.stage()
    return native.send(home.index, mode, since, ref, parameters[0], parameters[1])
  }

  override poll(wait: number): Status {
    this.stage()
    return native.poll(wait)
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
    stage(this.owner, this.payload, this.owner.cell.parameters[1])
  }
}

class ReceiveRequest<T> extends Request<T | undefined> {
  constructor(owner: Primitive) {
    super(owner, Lane.Receive)
  }

  begin(mode: Mode, since: number): number {
    const { home, ref, parameters } = this.owner.cell
    scratchFor(parameters[1])
    return native.receive(home.index, mode, since, ref, parameters[0], parameters[1])
  }

  complete(status: Status): T | undefined {
    const { cell } = this.owner
    return status === Status.Closed ? undefined : (unstage(this.owner, cell.parameters[1]) as T)
  }
}

/**
 * A bounded queue for any number of senders and receivers. A message is a JSON value or a
 * `Uint8Array`, and arrives as what it was. A death loses at most the message in that thread's hands.
 */
export class Channel<T = unknown> extends Primitive implements AsyncIterable<T> {
  constructor(options?: ChannelOptions)
  /** @internal */
  constructor(options: ChannelOptions | undefined, locate: Locate)
  constructor(options?: ChannelOptions, locate = allocate) {
    checkNames(options, ['capacity', 'maxBytes'])
    const { capacity = 64, maxBytes = 4096 } = options ?? {}
    checkInteger('capacity', capacity, 1, MAX_CHANNEL_BYTES)
    checkInteger('maxBytes', maxBytes, 1, MAX_MESSAGE_BYTES)
    if (CHANNEL.size([capacity, maxBytes]) > MAX_CHANNEL_BYTES) {
      throw new RangeError(
        `A Channel takes at most 2 GiB, too little for ${capacity} messages of ${maxBytes} bytes`,
      )
    }
    super(locate(CHANNEL, [capacity, maxBytes]))
  }

  /** The channel that `handle` came from. */
  static from<T = unknown>(handle: Handle<'Channel'>): Channel<T> {
    const place = placeOf(handle, CHANNEL)
    const [capacity, maxBytes] = place.cell.parameters
    return new Channel({ capacity, maxBytes }, () => place)
  }

  /** What to send to a worker, for `Channel.from()`. */
  get handle(): Handle<'Channel'> {
    return handleOf(this)
  }

  /** The messages that have been sent and not received. */
  get length(): number {
    checkOpen(this.scope)
    return native.channelLength(this.cell.home.index, this.cell.ref, ...this.cell.parameters)
  }

  /** Blocks the thread until there is room, and sends. Throws `ChannelClosedError` after `close()`. */
  send(message: T, options?: WaitOptions): void {
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    block(new SendRequest(this, message), options?.timeout)
  }

  /** As `send()`, without blocking. The message is sent as it is at the call. */
  async sendAsync(message: T, options?: AsyncWaitOptions): Promise<void> {
    if (options !== undefined) checkOptions(options, Accepts.Async)
    const sent = enqueue(new SendRequest(this, message), options)
    if (sent !== true) await sent
  }

  /** Sends if there is room, and says whether there was. */
  trySend(message: T): boolean {
    return attempt(new SendRequest(this, message)) ?? false
  }

  /** Blocks the thread until there is a message. Gives `undefined` once it is closed and drained. */
  receive(options?: WaitOptions): T | undefined {
    if (options !== undefined) checkOptions(options, Accepts.Timeout)
    return block(new ReceiveRequest<T>(this), options?.timeout)
  }

  /** As `receive()`, without blocking. */
  async receiveAsync(options?: AsyncWaitOptions): Promise<T | undefined> {
    if (options !== undefined) checkOptions(options, Accepts.Async)
    return enqueue(new ReceiveRequest<T>(this), options)
  }

  /** The next message, or `undefined` if there is none now. */
  tryReceive(): T | undefined {
    return attempt(new ReceiveRequest<T>(this))
  }

  /** Refuses further messages, for all threads. Those already sent can still be received. */
  close(): void {
    checkOpen(this.scope)
    native.closeChannel(this.cell.home.index, this.cell.ref, ...this.cell.parameters)
  }

  /** Receives until it is closed and drained. Leaving the loop does not close it. */
  [Symbol.asyncIterator](): AsyncIterator<T> {
    return {
      next: async () => {
        const value = await enqueue(new ReceiveRequest<T>(this), undefined)
        return value === undefined ? { done: true, value: undefined } : { done: false, value }
      },
    }
  }

  /** Its length and who waits. Changes nothing and never waits. */
  inspect(): ChannelSnapshot {
    return this.snapshot()
  }
}
