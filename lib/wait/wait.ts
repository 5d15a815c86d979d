// One call's wait for a primitive, after its fast path has failed. A primitive says here how to begin
// and what the end means; blocking.ts and queue.ts do the waiting.
import { TimeoutError } from '../base/errors'
import { nameThread } from '../base/text'
import { Status } from '../addon/native'
import type { Mode } from '../addon/native'
import type { Access } from '../space/local'
import { holdersOf } from '../space/primitive'
import type { Queue, Queued, QueueKey } from '../space/state'
import { native } from '../space/thread'
import type { EndReport } from '../diagnostics/events'

const HOLDERS_NAMED = 4

export function timeoutError(access: Access, timeout: number): TimeoutError {
  const holders = holdersOf(access)
  const more = holders.length > HOLDERS_NAMED ? ` and ${holders.length - HOLDERS_NAMED} more` : ''
  const named = holders.slice(0, HOLDERS_NAMED).map(({ pid, threadId }) => ({ pid, threadId }))
  const held = named.length > 0 ? `, held by ${named.map(nameThread).join(', ')}${more}` : ''
  return new TimeoutError(
    `Timed out after ${timeout} ms waiting for ${access.label}${held}`,
    named[0],
  )
}

export abstract class Wait<Result = unknown, Owner extends Access = Access> implements Queued {
  readonly owner: Owner
  /** Which of this thread's queues for the primitive an async call joins. */
  queueKey: QueueKey

  // The state of an async call, while it is queued.
  queue: Queue<Wait> | undefined = undefined
  previous: Wait | undefined = undefined
  next: Wait | undefined = undefined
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
   * Calls the core, and returns a Status or the id of the core's wait. `follows` is set when the
   * caller before it in its queue has just been admitted.
   */
  abstract begin(mode: Mode, since: number, follows: boolean): number

  /** Runs in the same tick as a wait that has ended other than by timeout or deadlock. */
  abstract complete(status: Status): Result

  poll(id: number): Status {
    return native.poll(id)
  }

  /** Ends the core's wait before it is over. */
  abort(id: number): void {
    native.end(id)
  }

  /** Whether it waits for a release by this same thread, which will drain its queue. */
  awaitsOwnThread(): boolean {
    return false
  }

  /** Runs before an async call returns to its caller unfinished. */
  willQueue(): void {}

  /** False if it is too late to give up, and the queue must be drained first. */
  withdraw(): boolean {
    return true
  }

  /** The result of a status that ends the wait. */
  finish(status: Status, timeout: number): Result {
    if (status === Status.TimedOut) throw timeoutError(this.owner, timeout)
    return this.complete(status)
  }
}
