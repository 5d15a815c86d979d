// Taking several locks at once. It waits for one while holding none, then tries the rest, and if one
// is busy, lets go and waits for that one instead. So no order of locks can deadlock.
import type { Cell } from '../space/local'
import { TimeoutError } from '../base/errors'
import type { BaseLocker, Guard, Locker } from './locker'
import { Accepts, checkOptions, isThenable } from '../base/options'
import type { AsyncLockOptions, LockOptions } from '../base/options'
import { isReadLock } from './read-lock'
import { show } from '../base/text'
import { native } from '../space/thread'

/** A lock that is listed twice is taken once. */
function distinct(lockers: Iterable<Locker>): BaseLocker[] {
  if (typeof (lockers as Partial<Iterable<Locker>> | undefined)?.[Symbol.iterator] !== 'function') {
    throw new TypeError(`lockers must be a list of locks, not ${show(lockers)}`)
  }
  const byName = new Map<Cell | string, BaseLocker>()
  for (const locker of lockers as Iterable<BaseLocker>) {
    if (typeof locker?.tryGuard !== 'function') {
      throw new TypeError(
        `lockAll takes a Mutex, an RWMutex, its rlocker() or a key's locker(), not ${show(locker)}`,
      )
    }
    const { cell, key } = locker
    const name = key === undefined ? cell : `${cell.home.index} ${cell.ref} ${key}`
    const known = byName.get(name) ?? locker
    if (isReadLock(known) !== isReadLock(locker))
      throw new TypeError(`Cannot both read and write ${locker.label}`)
    byName.set(name, known)
  }
  return [...byName.values()]
}

/** The progress of one call. */
class Gathering implements Guard {
  readonly #locks: BaseLocker[]
  readonly #guards: Guard[] = []
  readonly #timeout: number
  readonly #deadline: number
  #isLastRound = false

  constructor(lockers: Iterable<Locker>, timeout = Infinity) {
    this.#locks = distinct(lockers)
    this.#timeout = timeout
    this.#deadline = timeout === Infinity ? timeout : native.now() + timeout
  }

  /** The lock to take next, until it has them all. */
  get next(): BaseLocker | undefined {
    return this.#locks[this.#guards.length]
  }

  /** The timeout to wait for the next lock with, or undefined if it may only be tried. */
  patience(): number | undefined {
    if (this.#guards.length > 0) return undefined
    if (this.#timeout === Infinity) return Infinity
    const left = Math.max(0, this.#deadline - native.now())
    this.#isLastRound = left === 0
    return left
  }

  /** Keeps the next lock's guard or, if it was busy, starts a new round with that lock first. */
  add(guard: Guard | undefined): void {
    if (guard !== undefined) return void this.#guards.push(guard)
    if (this.#isLastRound) throw this.#timeoutError()
    this.#locks.unshift(...this.#locks.splice(this.#guards.length, 1))
    this.unlock()
  }

  /** Lets go of everything, and gives the error to throw. */
  fail(error: unknown): unknown {
    const reason =
      error instanceof TimeoutError && native.now() >= this.#deadline ? this.#timeoutError() : error
    this.unlock()
    return reason
  }

  #timeoutError(): TimeoutError {
    return this.next!.request(true, undefined, false).timeoutError(this.#timeout)
  }

  unlock(): void {
    while (this.#guards.length > 0) this.#guards.pop()!.unlock()
  }

  [Symbol.dispose](): void {
    this.unlock()
  }
}

/**
 * Blocks the thread until it has all of the locks, and returns one guard for them. It holds all or
 * none, and cannot deadlock with other `lockAll` calls, whatever order they list the locks in.
 */
export function lockAll(lockers: Iterable<Locker>, options?: LockOptions): Guard {
  if (options !== undefined) checkOptions(options, Accepts.Timeout | Accepts.Recover)
  const all = new Gathering(lockers, options?.timeout)
  try {
    for (let lock; (lock = all.next);) {
      const timeout = all.patience()
      all.add(
        timeout === undefined
          ? lock.tryGuard(options?.recover)
          : lock.guard({ ...options, timeout }),
      )
    }
    return all
  } catch (error) {
    throw all.fail(error)
  }
}

/** Lets a random number of microtasks go first, more in later rounds. */
async function dawdle(rounds: number): Promise<void> {
  for (let turns = Math.random() * 8 * rounds; turns >= 1; turns--) await Promise.resolve()
}

/** As `lockAll`, without blocking. */
export async function lockAllAsync(
  lockers: Iterable<Locker>,
  options?: AsyncLockOptions,
): Promise<Guard> {
  if (options !== undefined) checkOptions(options, Accepts.Async | Accepts.Recover)
  const all = new Gathering(lockers, options?.timeout)
  try {
    for (let lock, rounds = 0; (lock = all.next);) {
      const timeout = all.patience()
      const guard =
        timeout === undefined
          ? lock.tryGuardAsync(options)
          : lock.lockAsync({ ...options, timeout })
      all.add(isThenable(guard) ? await guard : guard)
      // Two calls in one thread would otherwise swap locks in lockstep, for ever.
      if (guard === undefined) await dawdle(++rounds)
    }
    return all
  } catch (error) {
    throw all.fail(error)
  }
}
