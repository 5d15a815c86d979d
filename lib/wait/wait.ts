// One call's attempt at a primitive, after its fast path has failed. A primitive says here how to
// begin and what the end means; blocking.ts and queue.ts do the waiting.
import { TimeoutError } from '../base/errors'
import { Status } from '../addon/native'
import type { Mode } from '../addon/native'
import type { Primitive } from '../space/primitive'
import type { Queue, QueueKey } from './queue'
import type { EndReport } from '../diagnostics/events'
import { nameThread } from '../base/text'
import { native } from '../space/thread'

const HOLDERS_NAMED = 4

export abstract class Request<Result = unknown, Owner extends Primitive = Primitive> {
  readonly owner: Owner
  /** Which of this thread's queues for the primitive an async call joins. */
  readonly queueKey: QueueKey

  // The state of an async call, while it is queued.
  queue: Queue | undefined = undefined
  previous: Request | undefined = undefined
  next: Request | undefined = undefined
  since = 0
  resolve: ((result: never) => void) | undefined = undefined
  reject: ((reason: unknown) => void) | undefined = undefined
  /** Takes down its alarm and its abort listener. */
  disarm: (() => void) | undefined = undefined
  endReport: EndReport | undefined = undefined

  constructor(owner: Owner, queueKey: QueueKey) {
    this.owner = owner
    this.queueKey = queueKey
  }

  /** The permits that it is for. */
  get amount(): number {
    return 0
  }

  /**
   * Calls the core, and returns a Status or the id of a wait. `follows` is set when the caller
   * before it in its queue has just been admitted.
   */
  abstract begin(mode: Mode, since: number, follows: boolean): number

  /** Runs in the same tick as a wait that has ended other than by timeout or deadlock. */
  abstract complete(status: Status): Result

  poll(wait: number): Status {
    return native.poll(wait)
  }

  /** Ends a wait that is not over. */
  abort(wait: number): void {
    native.end(wait)
  }

  /** Whether a release by this same thread is what it waits for, and will pump its queue. */
  awaitsOwnThread(): boolean {
    return false
  }

  /** Runs before an async call returns to its caller unfinished. */
  willQueue(): void {}

  /** False if it is too late to give up, and the queue must be pumped first. */
  withdraw(): boolean {
    return true
  }

  timeoutError(timeout: number): TimeoutError {
    const holders = this.owner.holders().map(({ pid, threadId }) => ({ pid, threadId }))
    const more = holders.length > HOLDERS_NAMED ? ` and ${holders.length - HOLDERS_NAMED} more` : ''
    const held =
      holders.length > 0
        ? `, held by ${holders.slice(0, HOLDERS_NAMED).map(nameThread).join(', ')}${more}`
        : ''
    return new TimeoutError(
      `Timed out after ${timeout} ms waiting for ${this.owner.label}${held}`,
      holders[0],
    )
  }

  /** The result of a status that ends the wait. */
  finish(status: Status, timeout: number): Result {
    if (status === Status.TimedOut) throw this.timeoutError(timeout)
    return this.complete(status)
  }
}

/** A request for a lock or for permits. */
export abstract class HoldRequest<Owner extends Primitive> extends Request<Status, Owner> {
  /** Whether the hold will belong to a guard or a callback. */
  readonly guarded: boolean

  constructor(owner: Owner, queueKey: QueueKey, guarded: boolean) {
    super(owner, queueKey)
    this.guarded = guarded
  }
}
