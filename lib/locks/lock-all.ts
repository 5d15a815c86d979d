// Taking several locks at once. It waits for one while holding none, then tries the rest, and if one
// is busy, lets go and waits for that one instead. So no order of locks can deadlock.
import { TimeoutError } from '../base/errors'
import { Accepts, checkOptions, isThenable } from '../base/options'
import type { AsyncLockOptions, LockOptions, RecoverOptions } from '../base/options'
import { show } from '../base/text'
import type { Local } from '../space/state'
import { native } from '../space/thread'
import { tryOnce } from '../wait/blocking'
import { timeoutError } from '../wait/wait'
import { HoldGuard } from './guard'
import type { Guard } from './guard'
import type { Lock } from './lock'
import { lockOf } from './locker'
import type { Locker } from './locker'
import { isReadLock } from './read-lock'
import { recoverAsync } from './recover'

/** A lock that is listed twice is taken once. */
function distinct(lockers: Iterable<Locker>): Lock[] {
  if (typeof (lockers as Partial<Iterable<Locker>> | undefined)?.[Symbol.iterator] !== 'function') {
    throw new TypeError(`lockers must be a list of locks, not ${show(lockers)}`)
  }
  const byName = new Map<Local | string, Lock>()
  for (const locker of lockers) {
    const lock = lockOf(locker)
    if (lock === undefined) {
      throw new TypeError(
        `lockAll takes a Mutex, an RWMutex, its rlocker() or a key's locker(), not ${show(locker)}`,
      )
    }
    const { local, key } = lock
    const name = key === undefined ? local : `${local.member.index} ${local.ref} ${key}`
    const known = byName.get(name) ?? lock
    if (isReadLock(known) !== isReadLock(lock))
      throw new TypeError(`Cannot both read and write ${lock.label}`)
    byName.set(name, known)
  }
  return [...byName.values()]
}

function tryGuard(lock: Lock, options: RecoverOptions | undefined): Guard | undefined {
  return lock.tryTake(true, options && { recover: options.recover })
    ? new HoldGuard(lock)
    : undefined
}

/** A promise only if there is recovering to do. */
function tryGuardAsync(
  lock: Lock,
  options: RecoverOptions | undefined,
): Guard | Promise<Guard> | undefined {
  const recover = options?.recover ?? lock.recover
  const abandoned = lock.tryFast(true, recover)
    ? null
    : tryOnce(lock.createWait(true, recover, true))
  if (!abandoned) return abandoned === null ? new HoldGuard(lock) : undefined
  return recoverAsync(lock, abandoned, recover).then(() => new HoldGuard(lock))
}

/** The progress of one call. */
class Gathering implements Guard {
  readonly #locks: Lock[]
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
  get next(): Lock | undefined {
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
    return timeoutError(this.next!, this.#timeout)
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
      all.add(timeout === undefined ? tryGuard(lock, options) : lock.guard({ ...options, timeout }))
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
          ? tryGuardAsync(lock, options)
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
