// Waiting without blocking. A thread's async callers of a primitive queue here, and only the first
// competes in shared memory. The notifier says when it should try again.
import { onAbort } from './abort'
import type { Cell } from '../space/local'
import { checkOpen, closedError } from '../space/member'
import type { Home, Scope } from '../space/member'
import { Mode, Status } from '../addon/native'
import type { AsyncWaitOptions } from '../base/options'
import type { Request } from './wait'
import { beginReport } from '../diagnostics/events'
import type { ContentionEvent } from '../diagnostics/events'
import { native, thread } from '../space/thread'

/** A lane, a key of a KeyedMutex, or a run of a Cond's waiters. */
export type QueueKey = number | string | object

export interface Queue {
  readonly cell: Cell
  readonly key: QueueKey
  head: Request | undefined
  tail: Request | undefined
  length: number
  /** The id of the head's wait in the core, or 0 if it has none. */
  wait: number
  isPumpDue: boolean
  isUnreported: boolean
  readonly pump: () => void
}

/** How long other threads' inspection may lag behind a queue. */
const REPORT_DELAY_MS = 20
const settled = Promise.resolve()

function openQueue(cell: Cell, key: QueueKey): Queue {
  const queue: Queue = {
    cell,
    key,
    head: undefined,
    tail: undefined,
    length: 0,
    wait: 0,
    isPumpDue: false,
    isUnreported: false,
    pump: () => pump(queue, false),
  }
  ;(cell.queues ??= new Map()).set(key, queue)
  if (thread.queues.add(queue).size === 1) native.keepAlive(true)
  return queue
}

function closeQueue(queue: Queue): void {
  const { cell } = queue
  cell.queues!.delete(queue.key)
  if (cell.queues!.size === 0) cell.queues = undefined
  cell.home.unreported.delete(queue)
  thread.queues.delete(queue)
  if (thread.queues.size === 0) native.keepAlive(false)
}

function watch(queue: Queue, wait: number): void {
  queue.wait = wait
  queue.cell.home.due.set(wait, queue.pump)
}

function append(queue: Queue, request: Request): void {
  request.queue = queue
  request.previous = queue.tail
  if (queue.tail === undefined) queue.head = request
  else queue.tail.next = request
  queue.tail = request
  queue.length++
}

function remove(request: Request, outcome: ContentionEvent['outcome']): void {
  const { previous, next } = request
  const queue = request.queue!
  if (previous === undefined && queue.wait !== 0) {
    queue.cell.home.due.delete(queue.wait)
    queue.wait = 0
  }
  if (previous === undefined) queue.head = next
  else previous.next = next
  if (next === undefined) queue.tail = previous
  else next.previous = previous
  request.queue = request.previous = request.next = undefined
  if (--queue.length === 0) closeQueue(queue)
  else reportSoon(queue)
  request.disarm?.()
  // Not here and now: a subscriber may call back into the queue.
  if (request.endReport !== undefined) void settled.then(() => request.endReport!(outcome))
}

function fail(request: Request, reason: unknown, outcome: ContentionEvent['outcome']): void {
  const { head, wait } = request.queue!
  remove(request, outcome)
  request.reject!(reason)
  if (request === head && wait !== 0) request.abort(wait)
}

/** Lets through as many callers as can go now. */
function pump(queue: Queue, mustPublish: boolean): void {
  queue.isPumpDue = false
  for (let follows = false, request; (request = queue.head) !== undefined;) {
    try {
      if (queue.wait === 0 && !mustPublish && request.awaitsOwnThread()) return
      const status: number =
        queue.wait === 0
          ? request.begin(Mode.Async, request.since, follows)
          : request.poll(queue.wait)
      if (status > 0) return watch(queue, status)
      if (status === Status.Pending) return
      const result = request.complete(status)
      remove(request, 'acquired')
      request.resolve!(result as never)
      follows = status === Status.Admitted
    } catch (error) {
      fail(request, error, 'failed')
      follows = false
    }
  }
}

/** After this thread's own release. Not at once: a blocking call may still overtake the queue. */
export function pumpSoon(queue: Queue | undefined): void {
  if (queue === undefined || queue.isPumpDue) return
  queue.isPumpDue = true
  void settled.then(queue.pump)
}

/** Ends a request's wait, unless it turns out to have got through. */
function cancel(request: Request, reason: unknown, outcome: ContentionEvent['outcome']): void {
  const { queue } = request
  if (queue === undefined) return
  while (!request.withdraw()) {
    pump(queue, true)
    if (request.queue === undefined) return
  }
  // First, so that the next in line takes its place before those that its leaving wakes can run.
  if (request === queue.head) pumpSoon(queue)
  fail(request, reason, outcome)
}

/** The last try before a timeout, which a death that nobody has noticed does not spoil. */
function lastTry(queue: Queue): void {
  pump(queue, true)
  if (queue.wait === 0) return
  native.repair(queue.wait)
  pump(queue, true)
}

function setAlarm(home: Home, at: number, ring: () => void): () => void {
  const alarm = native.setAlarm(home.index, at)
  home.due.set(alarm, () => {
    home.due.delete(alarm)
    ring()
  })
  return () => {
    if (home.due.delete(alarm)) native.clearAlarm(home.index, alarm, at)
  }
}

/** Shows other threads a queue that lasts: its head, and how many are behind it. */
function reportSoon(queue: Queue): void {
  if (queue.isUnreported) return
  const { home } = queue.cell
  queue.isUnreported = true
  home.unreported.add(queue)
  if (home.willReport) return
  home.willReport = true
  setAlarm(home, native.now() + REPORT_DELAY_MS, () => {
    for (const lasting of home.unreported) {
      pump(lasting, true)
      if (lasting.wait !== 0) native.setQueued(lasting.wait, lasting.length - 1)
      lasting.isUnreported = false
    }
    home.unreported.clear()
    home.willReport = false
  })
}

function arm(request: Request, timeout: number, signal: AbortSignal | undefined): void {
  const expire = (): void => {
    let reason
    try {
      lastTry(request.queue!)
      if (request.queue === undefined) return
      reason = request.timeoutError(timeout)
    } catch (error) {
      reason = error
    }
    cancel(request, reason, 'timeout')
  }
  const clearAlarm =
    timeout === Infinity
      ? undefined
      : setAlarm(request.owner.cell.home, request.since + timeout, expire)
  const stopListening = signal && onAbort(signal, () => cancel(request, signal.reason, 'aborted'))
  request.disarm = () => {
    clearAlarm?.()
    stopListening?.()
  }
}

/** Gives the result itself if there is no need to wait. May throw. */
export function enqueue<Result>(
  request: Request<Result>,
  options: AsyncWaitOptions | undefined,
): Result | Promise<Result> {
  const { cell, scope } = request.owner
  checkOpen(scope)
  const timeout = options?.timeout ?? Infinity
  let queue = cell.queues?.get(request.queueKey)
  if (timeout === 0 && queue !== undefined) {
    lastTry(queue)
    if (queue.length > 0) throw request.timeoutError(timeout)
    queue = undefined
  }

  let wait = 0
  if (queue === undefined && (timeout === 0 || !request.awaitsOwnThread())) {
    wait = request.begin(timeout === 0 ? Mode.Try : Mode.Async, 0, false)
    if (wait <= 0) return request.finish(wait, timeout)
  }
  queue ??= openQueue(cell, request.queueKey)
  if (wait !== 0) watch(queue, wait)
  request.willQueue()
  request.since = native.now()
  request.endReport = beginReport(request.owner, true)
  const promise = new Promise<Result>((resolve, reject) => {
    request.resolve = resolve
    request.reject = reject
  })
  append(queue, request)
  try {
    if (wait === 0) reportSoon(queue)
    if (timeout !== Infinity || options?.signal !== undefined)
      arm(request, timeout, options?.signal)
  } catch (error) {
    cancel(request, error, 'failed')
  }
  return promise
}

/** Rejects the waits that were begun through a scope. */
export function cancelAll(scope: Scope): void {
  for (const queue of thread.queues) {
    const requests = []
    for (let request = queue.tail; request !== undefined; request = request.previous) {
      if (request.owner.scope === scope) requests.push(request)
    }
    for (const request of requests) cancel(request, closedError(scope), 'failed')
  }
}
