// Waiting by blocking the thread.
import { nameOfRef } from '../space/local'
import { DeadlockError } from '../base/errors'
import { checkOpen } from '../space/member'
import type { Home } from '../space/member'
import { Mode, Status } from '../addon/native'
import type { Request } from './wait'
import { beginReport } from '../diagnostics/events'
import type { ContentionEvent } from '../diagnostics/events'
import { nameThread, quote } from '../base/text'
import { native, thread } from '../space/thread'

function deadlockError(home: Home): DeadlockError {
  const cycle = native.lastDeadlock(home.index)
  const names = new Map(native.listObjects(home.index).map(({ ref, name }) => [ref, quote(name)]))
  const edges = cycle.map((wait, index) => {
    const name = names.get(wait.ref) ?? nameOfRef(wait.ref)
    const lock = wait.key === undefined ? name : `key ${quote(wait.key)} of ${name}`
    return `${nameThread(wait)} waits for ${lock}, held by ${nameThread(cycle[(index + 1) % cycle.length]!)}`
  })
  return new DeadlockError(
    `Deadlock: ${edges.join('; ')}. Take locks in one order, or with lockAll()`,
  )
}

export function modeFor(timeout: number): Mode {
  return timeout === 0 ? Mode.Try : timeout === Infinity ? Mode.Untimed : Mode.Timed
}

export function block<Result>(request: Request<Result>, timeout = Infinity): Result {
  checkOpen(request.owner.scope)
  const begun = request.begin(modeFor(timeout), 0, false)
  return begun > 0 ? sleepOn(request, begun, timeout) : request.finish(begun, timeout)
}

/** One try, which gives undefined in place of a TimeoutError. */
export function attempt<Result>(request: Request<Result>): Result | undefined {
  checkOpen(request.owner.scope)
  const status: Status = request.begin(Mode.Try, 0, false)
  return status === Status.TimedOut ? undefined : request.complete(status)
}

const idleWord = new Int32Array(new SharedArrayBuffer(4))

// The core comes back now and then, because a worker is terminated only where V8 looks for
// interrupts. An optimized loop may not look for thousands of turns, but Atomics.wait always does.
function sleepSlice(wait: number, deadline: number): Status {
  const status = native.sleep(wait, deadline)
  if (status === Status.Pending) Atomics.wait(idleWord, 0, 0, 0)
  return status
}

export function sleepOn<Result>(request: Request<Result>, wait: number, timeout: number): Result {
  let status = Status.Pending
  let outcome: ContentionEvent['outcome'] = 'failed'
  let endReport
  thread.blockedOn = request
  try {
    endReport = beginReport(request.owner, false)
    const deadline = timeout === Infinity ? timeout : native.now() + timeout
    while (status === Status.Pending) status = sleepSlice(wait, deadline)
    if (status === Status.Deadlock) throw deadlockError(request.owner.cell.home)
    if (status === Status.TimedOut) outcome = 'timeout'
    const result = request.finish(status, timeout)
    outcome = 'acquired'
    return result
  } catch (error) {
    if (status === Status.Pending) request.abort(wait)
    throw error
  } finally {
    thread.blockedOn = undefined
    endReport?.(outcome)
  }
}
