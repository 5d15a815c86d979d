// Waiting without blocking. A thread's async callers of a primitive queue here, and only the first
// competes in shared memory. The notifier says when it should try again.
import { SyncError } from '../base/errors'
import type { AsyncWaitOptions } from '../base/options'
import { Mode, Status } from '../addon/native'
import { checkOpen, closedError } from '../space/member'
import type { Local, Member, Queue, QueueKey, Scope } from '../space/state'
import { native, soon, thread } from '../space/thread'
import { beginReport } from '../diagnostics/events'
import type { ContentionEvent } from '../diagnostics/events'
import { onAbort } from './abort'
import { timeoutError } from './wait'
import type { Wait } from './wait'

/** How long other threads' inspection may lag behind a queue. */
const REPORT_DELAY_MS = 20
const settled = Promise.resolve()

function openQueue(local: Local, key: QueueKey): Queue<Wait> {
  const queue: Queue<Wait> = {
    local,
    key,
    head: undefined,
    tail: undefined,
    length: 0,
    waitId: 0,
    isDrainDue: false,
    isUnreported: false,
    drain: () => drain(queue, false),
  }
  ;(local.queues ??= new Map()).set(key, queue)
  if (thread.queues.add(queue).size === 1) native.keepAlive(true)
  return queue
}

function closeQueue(queue: Queue<Wait>): void {
  const { local } = queue
  local.queues!.delete(queue.key)
  if (local.queues!.size === 0) local.queues = undefined
  local.member.unreported.delete(queue)
  thread.queues.delete(queue)
  if (thread.queues.size === 0) native.keepAlive(false)
}

function watch(queue: Queue<Wait>, waitId: number): void {
  queue.waitId = waitId
  queue.local.member.due.set(waitId, queue.drain)
}

function append(queue: Queue<Wait>, wait: Wait): void {
  wait.queue = queue
  wait.previous = queue.tail
  if (queue.tail === undefined) queue.head = wait
  else queue.tail.next = wait
  queue.tail = wait
  queue.length++
}

function remove(wait: Wait, outcome: ContentionEvent['outcome']): void {
  const { previous, next } = wait
  const queue = wait.queue!
  if (previous === undefined && queue.waitId !== 0) {
    queue.local.member.due.delete(queue.waitId)
    queue.waitId = 0
  }
  if (previous === undefined) queue.head = next
  else previous.next = next
  if (next === undefined) queue.tail = previous
  else next.previous = previous
  wait.queue = wait.previous = wait.next = undefined
  if (--queue.length === 0) closeQueue(queue)
  else reportSoon(queue)
  wait.disarm?.()
  // Not here and now: a subscriber may call back into the queue.
  if (wait.endReport !== undefined) void settled.then(() => wait.endReport!(outcome))
}

/**
 * An error that is made while a queue drains has only this library in its stack. Once the caller's
 * promise has come to depend on this one, a new trace has the callers that await it.
 */
async function throwInCaller(error: SyncError): Promise<never> {
  await settled.then()
  Error.captureStackTrace(error, throwInCaller)
  throw error
}

function fail(wait: Wait, reason: unknown, outcome: ContentionEvent['outcome']): void {
  const { head, waitId } = wait.queue!
  remove(wait, outcome)
  if (outcome !== 'aborted' && reason instanceof SyncError)
    wait.resolve!(throwInCaller(reason) as never)
  else wait.reject!(reason)
  if (wait === head && waitId !== 0) wait.abort(waitId)
}

/** Lets through as many callers as can go now. */
function drain(queue: Queue<Wait>, mustPublish: boolean): void {
  queue.isDrainDue = false
  for (let follows = false, wait; (wait = queue.head) !== undefined;) {
    try {
      if (queue.waitId === 0 && !mustPublish && wait.awaitsOwnThread()) return
      const status: number =
        queue.waitId === 0 ? wait.begin(Mode.Async, wait.since, follows) : wait.poll(queue.waitId)
      if (status > 0) return watch(queue, status)
      if (status === Status.Pending) return
      const result = wait.complete(status)
      remove(wait, 'acquired')
      wait.resolve!(result as never)
      follows = status === Status.Admitted
    } catch (error) {
      fail(wait, error, 'failed')
      follows = false
    }
  }
}

/** After this thread's own release. Not at once: a blocking call may still overtake the queue. */
export function drainSoon(queue: Queue | undefined): void {
  if (queue === undefined || queue.isDrainDue) return
  soon(queue.drain)
  queue.isDrainDue = true
}

/** Ends a queued wait, unless it turns out to have got through. */
export function cancel(wait: Wait, reason: unknown, outcome: ContentionEvent['outcome']): void {
  const { queue } = wait
  if (queue === undefined) return
  while (!wait.withdraw()) {
    drain(queue, true)
    if (wait.queue === undefined) return
  }
  // First, so that the next in line takes its place before those that its leaving wakes can run.
  if (wait === queue.head) drainSoon(queue)
  fail(wait, reason, outcome)
}

/** The last try before a timeout, which a death that nobody has noticed does not spoil. */
function lastTry(queue: Queue<Wait>): void {
  drain(queue, true)
  if (queue.waitId === 0) return
  native.repair(queue.waitId)
  drain(queue, true)
}

function setAlarm(member: Member, at: number, callback: () => void): () => void {
  const alarm = native.setAlarm(member.index, at)
  member.due.set(alarm, () => {
    member.due.delete(alarm)
    callback()
  })
  return () => {
    if (member.due.delete(alarm)) native.clearAlarm(member.index, alarm, at)
  }
}

/** Shows other threads a queue that lasts: its head, and how many are behind it. */
function reportSoon(queue: Queue<Wait>): void {
  if (queue.isUnreported) return
  const { member } = queue.local
  queue.isUnreported = true
  member.unreported.add(queue)
  if (member.willReport) return
  setAlarm(member, native.now() + REPORT_DELAY_MS, () => {
    for (const lasting of member.unreported as Set<Queue<Wait>>) {
      drain(lasting, true)
      if (lasting.waitId !== 0) native.setQueued(lasting.waitId, lasting.length - 1)
      lasting.isUnreported = false
    }
    member.unreported.clear()
    member.willReport = false
  })
  member.willReport = true
}

function arm(wait: Wait, timeout: number, signal: AbortSignal | undefined): void {
  const expire = (): void => {
    let reason
    try {
      lastTry(wait.queue!)
      if (wait.queue === undefined) return
      reason = timeoutError(wait.owner, timeout)
    } catch (error) {
      reason = error
    }
    cancel(wait, reason, 'timeout')
  }
  const clearAlarm =
    timeout === Infinity
      ? undefined
      : setAlarm(wait.owner.local.member, wait.since + timeout, expire)
  const stopListening = signal && onAbort(signal, () => cancel(wait, signal.reason, 'aborted'))
  wait.disarm = () => {
    clearAlarm?.()
    stopListening?.()
  }
}

function queueOf({ owner, queueKey }: Wait): Queue<Wait> | undefined {
  return owner.local.queues?.get(queueKey) as Queue<Wait> | undefined
}

/** Puts a wait at the back of its queue. `waitId` is the core's, if the wait has begun there. */
function join<Result>(
  wait: Wait<Result>,
  waitId: number,
  options: AsyncWaitOptions | undefined,
): Promise<Result> {
  wait.since = native.arrive()
  wait.willQueue()
  const queue = queueOf(wait) ?? openQueue(wait.owner.local, wait.queueKey)
  const promise = new Promise<Result>((resolve, reject) => {
    wait.resolve = resolve
    wait.reject = reject
  })
  append(queue, wait)
  const timeout = options?.timeout ?? Infinity
  try {
    if (waitId === 0) reportSoon(queue)
    else watch(queue, waitId)
    if (timeout !== Infinity || options?.signal !== undefined) arm(wait, timeout, options?.signal)
  } catch (error) {
    cancel(wait, error, 'failed')
  }
  return promise
}

function reportWhenOver(wait: Wait): void {
  if (wait.queue !== undefined) wait.endReport = beginReport(wait.owner, true)
}

/** Gives the result itself if there is no need to wait. May throw. */
export function enqueue<Result>(
  wait: Wait<Result>,
  options: AsyncWaitOptions | undefined,
): Result | Promise<Result> {
  checkOpen(wait.owner.scope)
  const queue = queueOf(wait)
  if (options?.timeout === 0) {
    if (queue !== undefined) lastTry(queue)
    const isBehind = queue !== undefined && queue.length > 0
    const status: Status = isBehind ? Status.TimedOut : wait.begin(Mode.Try, 0, false)
    // A caller that tries again and again must not keep the holder's task from running.
    const turn = status === Status.TimedOut ? thread.pace() : undefined
    return turn?.then(() => wait.finish(status, 0)) ?? wait.finish(status, 0)
  }
  let begun = 0
  if (queue === undefined && !wait.awaitsOwnThread()) {
    begun = wait.begin(Mode.Async, 0, false)
    if (begun <= 0) return wait.complete(begun)
  }
  const promise = join(wait, begun, options)
  reportWhenOver(wait)
  return promise
}

/**
 * As `enqueue`, for calls that tend to be repeated without end. If the event loop is overdue for a
 * turn, the wait sits that out in its queue, where it keeps its place and has taken nothing yet.
 */
export function enqueuePaced<Result>(
  wait: Wait<Result>,
  options: AsyncWaitOptions | undefined,
): Result | Promise<Result> {
  const turn = thread.pace()
  if (turn === undefined) return enqueue(wait, options)
  if (options?.timeout === 0) return turn.then(() => enqueue(wait, options))
  if (queueOf(wait) !== undefined) return enqueue(wait, options)
  checkOpen(wait.owner.scope)
  const promise = join(wait, 0, options)
  const { queue } = wait
  void turn.then(() => {
    queue?.drain()
    reportWhenOver(wait)
  })
  return promise
}

/** Rejects the waits that were begun through a scope. */
export function cancelAll(scope: Scope): void {
  for (const queue of thread.queues as Set<Queue<Wait>>) {
    const waits = []
    for (let wait = queue.tail; wait !== undefined; wait = wait.previous) {
      if (wait.owner.scope === scope) waits.push(wait)
    }
    for (const wait of waits) cancel(wait, closedError(scope), 'failed')
  }
}
