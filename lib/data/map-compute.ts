// `getOrCompute`. A lock on the key, as a KeyedMutex has, lets one caller at a time compute it. That
// caller sets a placeholder first and stores its result only over that, so any write to the key in
// between wins.
import { isThenable, notSynchronous } from '../base/options'
import type { AsyncWaitOptions, WaitOptions } from '../base/options'
import type { Access } from '../space/local'
import { KeyLock } from '../locks/key-lock'
import type { KeysState } from '../locks/key-lock'
import { ABSENT, encodeFor, Field, frame, Operation, Purpose, read, Result } from './map-core'
import { valueFound, write } from './map-core'

export function notSynchronousCompute({ label }: Access): TypeError {
  return notSynchronous(`A computation for ${label}`, 'use getOrComputeAsync()')
}

class Computation {
  readonly map: Access<KeysState>
  readonly key: string
  readonly ttl: number
  readonly timeout: number | undefined
  /** The version of the placeholder, while it may be there. */
  placeholder = ABSENT

  constructor(map: Access<KeysState>, key: string, ttl: number, timeout: number | undefined) {
    this.map = map
    this.key = key
    this.ttl = ttl
    this.timeout = timeout
  }

  /** A death leaves nothing to recover. */
  get lock(): KeyLock {
    return new KeyLock(this.map, this.key, 'ignore')
  }

  /** The value, if another caller has stored one. Otherwise it is this one's turn to compute. */
  begin(): unknown {
    for (;;) {
      const value = valueFound(this.map, read(this.map, this.key, Purpose.Get))
      if (value !== undefined) return value
      if (this.write(Operation.Reserve) !== Result.Done) continue
      this.placeholder = frame[Field.Value]!
      return undefined
    }
  }

  store(value: unknown): unknown {
    if (isThenable(value)) throw notSynchronousCompute(this.map)
    this.write(Operation.Set, value)
    return value
  }

  /** The caller's own error matters more than a failure here, which leaves a harmless placeholder. */
  giveUp(): void {
    try {
      this.write(Operation.Delete)
    } catch {}
  }

  private write(operation: Operation, result?: unknown): Result {
    const { map, key, ttl, placeholder: version } = this
    const value = operation === Operation.Set ? encodeFor(map, result) : undefined
    return write(map, { operation, key, value, ttl, version, number: 0 }, this.timeout)
  }
}

export function compute(
  map: Access<KeysState>,
  key: string,
  fn: () => unknown,
  ttl: number,
  { timeout }: WaitOptions = {},
): unknown {
  const computation = new Computation(map, key, ttl, timeout)
  const run = (): unknown => {
    const stored = computation.begin()
    if (stored !== undefined) return stored
    try {
      return computation.store(fn())
    } catch (error) {
      computation.giveUp()
      throw error
    }
  }
  return computation.lock.withLock(run, { timeout })
}

export function computeAsync(
  map: Access<KeysState>,
  key: string,
  fn: () => unknown,
  ttl: number,
  { timeout, signal }: AsyncWaitOptions = {},
): Promise<unknown> {
  const computation = new Computation(map, key, ttl, timeout)
  const run = async (): Promise<unknown> => {
    try {
      return computation.store(await fn())
    } catch (error) {
      computation.giveUp()
      throw error
    }
  }
  const unlessStored = (): unknown => {
    const stored = computation.begin()
    return stored === undefined ? run() : stored
  }
  return computation.lock.withLockAsync(unlessStored, { timeout, signal })
}
