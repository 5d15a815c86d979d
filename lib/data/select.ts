// Receiving one message from whichever of several channels has one.
import { Accepts, checkOptions, rejecting } from '../base/options'
import type { AsyncWaitOptions, Synchronous, WaitOptions } from '../base/options'
import { show } from '../base/text'
import { checkOpen } from '../space/member'
import { ACCESS } from '../space/primitive'
import { block } from '../wait/blocking'
import { CHANNEL } from './channel'
import type { Channel, Delivery } from './channel'
import { MAX_SELECTED, takeAsync, TakeWait, withTaken, withTakenAsync } from './channel-waits'
import type { ChannelAccess, Taken } from './channel-waits'

type MessageOf<Source> = Source extends Channel<infer Message> ? Message : never

/** A message, and the channel that it came from. */
export type Selected<Source> = Source extends unknown
  ? { channel: Source; message: MessageOf<Source> }
  : never

/** What `withSelected` says of a message. */
export interface SelectedDelivery<Source> extends Delivery {
  channel: Source
}

function accessesOf(channels: readonly Channel[]): ChannelAccess[] {
  if (!Array.isArray(channels))
    throw new TypeError(`channels must be an array of Channels, not ${show(channels)}`)
  if (channels.length > MAX_SELECTED)
    throw new RangeError(`A select takes at most ${MAX_SELECTED} channels, not ${channels.length}`)
  const accesses: ChannelAccess[] = []
  for (const channel of channels as (Partial<Channel> | undefined)[]) {
    const access = channel?.[ACCESS] as ChannelAccess | undefined
    if (access?.local.kind.id !== CHANNEL.id)
      throw new TypeError(`channels[${accesses.length}] must be a Channel, not ${show(channel)}`)
    checkOpen(access.scope)
    const [first = access] = accesses
    if (access.local.member !== first.local.member) {
      throw new TypeError(
        `The channels of a select must all be in one region, or all in process memory: ${first.label} and ${access.label} are not`,
      )
    }
    accesses.push(access)
  }
  return accesses
}

function selected<Source>(
  channels: readonly Source[],
  taken: Taken | undefined,
): Selected<Source> | undefined {
  return taken && ({ channel: channels[taken.source], message: taken.message } as Selected<Source>)
}

/**
 * Blocks the thread until one of the channels has a message, and receives it. Earlier channels win.
 * Gives `undefined` once all are closed and drained.
 */
export function select<Source extends Channel>(
  channels: readonly Source[],
  options?: WaitOptions,
): Selected<Source> | undefined {
  const accesses = accessesOf(channels)
  if (options !== undefined) checkOptions(options, Accepts.Timeout)
  return selected(channels, accesses[0] && block(new TakeWait(accesses, false), options?.timeout))
}

/** As `select()`, without blocking. */
export async function selectAsync<Source extends Channel>(
  channels: readonly Source[],
  options?: AsyncWaitOptions,
): Promise<Selected<Source> | undefined> {
  const accesses = accessesOf(channels)
  if (options !== undefined) checkOptions(options, Accepts.Async)
  if (accesses.length === 0) return undefined
  // The caller may change its array while this waits.
  return selected(
    [...channels],
    await takeAsync(new TakeWait(accesses, false).chooseQueue(), options),
  )
}

function deliverTo<Source, Result>(
  fn: (message: MessageOf<Source>, delivery: SelectedDelivery<Source>) => Result,
  [...channels]: readonly Source[],
): (taken: Taken) => Result {
  return ({ message, source, attempt }) =>
    fn(message as MessageOf<Source>, { channel: channels[source]!, attempt })
}

/** `withMessage()` for the message that `select()` would give. */
export function withSelected<Source extends Channel, Result>(
  channels: readonly Source[],
  fn: (message: MessageOf<Source>, delivery: SelectedDelivery<Source>) => Synchronous<Result>,
  options?: WaitOptions,
): Result | undefined {
  return withTaken(accessesOf(channels), fn, deliverTo(fn, channels), options, 'withSelectedAsync')
}

/** As `withSelected()`, without blocking. The message is gone once `fn` has settled. */
export function withSelectedAsync<Source extends Channel, Result>(
  channels: readonly Source[],
  fn: (
    message: MessageOf<Source>,
    delivery: SelectedDelivery<Source>,
  ) => Result | PromiseLike<Result>,
  options?: AsyncWaitOptions,
): Promise<Result | undefined> {
  return rejecting(() => withTakenAsync(accessesOf(channels), fn, deliverTo(fn, channels), options))
}
