// Waiting by blocking the thread.
import { DeadlockError } from '../base/errors'
import { nameThread, quote } from '../base/text'
import { Mode, Status } from '../addon/native'
import { nameOfRef } from '../space/local'
import { checkOpen } from '../space/member'
import type { Member } from '../space/state'
import { native, thread } from '../space/thread'
import { beginReport } from '../diagnostics/events'
import type { ContentionEvent } from '../diagnostics/events'
import { releaseOwed } from './owed'
import type { Wait } from './wait'

function deadlockError(member: Member): DeadlockError {
  const cycle = native.lastDeadlock(member.index)
  const names = new Map(native.listObjects(member.index).map(({ ref, name }) => [ref, quote(name)]))
  const edges = cycle.map((edge, index) => {
    const name = names.get(edge.ref) ?? nameOfRef(edge.ref)
    const lock = edge.key === undefined ? name : `key ${quote(edge.key)} of ${name}`
    return `${nameThread(edge)} waits for ${lock}, held by ${nameThread(cycle[(index + 1) % cycle.length]!)}`
  })
  return new DeadlockError(
    `Deadlock: ${edges.join('; ')}. Take locks in one order, or with lockAll()`,
  )
}

export function modeFor(timeout: number): Mode {
  return timeout === 0 ? Mode.Try : timeout === Infinity ? Mode.Untimed : Mode.Timed
}

/** For a call that may wait several times, under one timeout that began at `start`. */
export function timeLeft(start: number, timeout: number): number {
  return timeout === Infinity ? timeout : Math.max(0, start + timeout - native.now())
}

/** Waits for `timeout`, which is what is left of its caller's `whole` one. */
export function block<Result>(wait: Wait<Result>, timeout = Infinity, whole = timeout): Result {
  checkOpen(wait.owner.scope)
  const begun = wait.begin(modeFor(timeout), 0, false)
  return begun > 0 ? sleepOn(wait, begun, timeout, whole) : wait.finish(begun, whole)
}

/** One try, which gives undefined in place of a TimeoutError. */
export function tryOnce<Result>(wait: Wait<Result>): Result | undefined {
  checkOpen(wait.owner.scope)
  const status: Status = wait.begin(Mode.Try, 0, false)
  return status === Status.TimedOut ? undefined : wait.complete(status)
}

const idleWord = new Int32Array(new SharedArrayBuffer(4))

// The core comes back now and then, because a worker is terminated only where V8 looks for
// interrupts. An optimized loop may not look for thousands of turns, but Atomics.wait always does.
function sleepSlice(waitId: number, deadline: number): Status {
  const status = native.sleep(waitId, deadline)
  if (status === Status.Pending) Atomics.wait(idleWord, 0, 0, 0)
  return status
}

export function sleepOn<Result>(
  wait: Wait<Result>,
  waitId: number,
  timeout: number,
  whole = timeout,
): Result {
  let status = Status.Pending
  let outcome: ContentionEvent['outcome'] = 'failed'
  let endReport
  thread.blockedOn = wait
  try {
    releaseOwed()
    endReport = beginReport(wait.owner, false)
    const deadline = timeout === Infinity ? timeout : native.now() + timeout
    while (status === Status.Pending) status = sleepSlice(waitId, deadline)
    if (status === Status.Deadlock) throw deadlockError(wait.owner.local.member)
    if (status === Status.TimedOut) outcome = 'timeout'
    const result = wait.finish(status, whole)
    outcome = 'acquired'
    return result
  } catch (error) {
    if (status === Status.Pending) wait.abort(waitId)
    throw error
  } finally {
    thread.blockedOn = undefined
    endReport?.(outcome)
  }
}
