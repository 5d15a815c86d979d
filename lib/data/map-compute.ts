// `getOrCompute`. A lock on the key, as a KeyedMutex has, lets one caller at a time compute it. That
// caller sets a placeholder first and stores its result only over that, so any write to the key in
// between wins.
import { TimeoutError } from '../base/errors'
import { isThenable, notSynchronous } from '../base/options'
import type { AsyncWaitOptions, WaitOptions } from '../base/options'
import type { Access } from '../space/local'
import { timeLeft } from '../wait/blocking'
import { timeoutError } from '../wait/wait'
import { KeyLock } from '../locks/key-lock'
import type { KeysState } from '../locks/key-lock'
import { ABSENT, encodeFor, Field, frame, Operation, Purpose, read, Result } from './map-core'
import { startOf, valueFound, write } from './map-core'

/** A latch is held only inside a native call, so the async form blocks for it, but only this long. */
const BLOCK_MS = 1
/** After that its holder is stopped or has no CPU, and the async form tries again this often. */
const RETRY_MS = 5

export function notSynchronousCompute({ label }: Access): TypeError {
  return notSynchronous(`A computation for ${label}`, 'use getOrComputeAsync()')
}

/** The writes of one call. Each throws TimeoutError if it has not got its latch within `timeout`. */
class Computation {
  readonly map: Access<KeysState>
  readonly key: string
  readonly ttl: number
  /** The version of the placeholder, while it may be there. */
  placeholder = ABSENT

  constructor(map: Access<KeysState>, key: string, ttl: number) {
    this.map = map
    this.key = key
    this.ttl = ttl
  }

  /** A death leaves nothing to recover. */
  get lock(): KeyLock {
    return new KeyLock(this.map, this.key, 'ignore')
  }

  /** The value, if another caller has stored one. Otherwise it is this one's turn to compute. */
  begin(timeout?: number, start?: number): unknown {
    for (;;) {
      const value = valueFound(this.map, read(this.map, this.key, Purpose.Get))
      if (value !== undefined) return value
      if (this.write(Operation.Reserve, undefined, timeout, start) !== Result.Done) continue
      this.placeholder = frame[Field.Value]!
      return undefined
    }
  }

  store(value: unknown, timeout?: number): void {
    if (isThenable(value)) throw notSynchronousCompute(this.map)
    this.write(Operation.Set, value, timeout)
  }

  giveUp(timeout?: number): void {
    this.write(Operation.Delete, undefined, timeout)
  }

  private write(operation: Operation, result: unknown, timeout?: number, start?: number): Result {
    const { map, key, ttl, placeholder: version } = this
    const value = operation === Operation.Set ? encodeFor(map, result) : undefined
    return write(map, { operation, key, value, ttl, version, number: 0 }, timeout, start)
  }
}

// In both forms, a result that cannot be stored in time still goes to its caller. And the caller's
// own error matters more than a failure to give up, which leaves a placeholder that no call sees.

export function compute(
  map: Access<KeysState>,
  key: string,
  fn: () => unknown,
  ttl: number,
  { timeout }: WaitOptions = {},
): unknown {
  const computation = new Computation(map, key, ttl)
  const start = startOf(timeout)
  const run = (): unknown => {
    let value = computation.begin(timeout, start)
    if (value !== undefined) return value
    try {
      computation.store((value = fn()), timeout)
    } catch (error) {
      if (value !== undefined && error instanceof TimeoutError) return value
      try {
        computation.giveUp(timeout)
      } catch {}
      throw error
    }
    return value
  }
  return computation.lock.withLock(run, { timeout })
}

/** Makes a write, and lets the event loop run while its latch is held up. */
async function patiently<Outcome>(
  map: Access,
  attempt: (timeout: number) => Outcome,
  { timeout, signal }: AsyncWaitOptions,
  start = startOf(timeout),
): Promise<Outcome> {
  for (let blockMs = BLOCK_MS; ; blockMs = 0) {
    try {
      return attempt(blockMs)
    } catch (error) {
      if (!(error instanceof TimeoutError)) throw error
    }
    if (timeout !== undefined && timeLeft(start, timeout) === 0) throw timeoutError(map, timeout)
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS))
    if (signal?.aborted) throw signal.reason
  }
}

export function computeAsync(
  map: Access<KeysState>,
  key: string,
  fn: () => unknown,
  ttl: number,
  { timeout, signal }: AsyncWaitOptions = {},
): Promise<unknown> {
  const computation = new Computation(map, key, ttl)
  const limits = { timeout, signal }
  const start = startOf(timeout)
  const run = async (): Promise<unknown> => {
    let value = await patiently(map, (ms) => computation.begin(ms), limits, start)
    if (value !== undefined) return value
    try {
      value = await fn()
      await patiently(map, (ms) => computation.store(value, ms), limits)
    } catch (error) {
      const hasGivenUp =
        error instanceof TimeoutError || (signal?.aborted && error === signal.reason)
      if (value !== undefined && hasGivenUp) return value
      await patiently(map, (ms) => computation.giveUp(ms), limits).catch(() => {})
      throw error
    }
    return value
  }
  return computation.lock.withLockAsync(run, limits)
}
