// Taking several locks at once.
//
// A call first waits for a busy lock alone, and takes the rest if they are free. That is in nobody's way,
// but may never succeed. So it then queues: it takes the locks in an order that all callers share, and
// keeps each while it waits for the next. Such calls cannot deadlock with each other.
//
// Code that nests locks by hand may use another order. So a call that holds some waits only so long for
// the next: its patience. Then it lets go of them all and waits for the busy lock alone. If that is slow
// too, it needs more patience. If not, its own holds may have been in the way, and it changes its order:
// first to the one that it was given, then by moving the busy lock one place up each time.
import { TimeoutError } from '../base/errors'
import { Accepts, checkOptions } from '../base/options'
import type { AsyncLockOptions, LockOptions } from '../base/options'
import { show } from '../base/text'
import { native } from '../space/thread'
import { timeoutError } from '../wait/wait'
import { HoldGuard } from './guard'
import type { Guard, Releasable } from './guard'
import type { Lock } from './lock'
import { lockOf } from './locker'
import type { Locker } from './locker'
import { isReadLock } from './read-lock'

/** How many times a call waits for a lock alone before it first queues. */
const WAITS_ALONE = 2
/**
 * The first patience is this many times the shortest of those waits, within the bounds below. A call that
 * waits out its patience makes others wait as long, so one slow wait must not be enough to raise theirs.
 */
const PATIENCE_FACTOR = 4
const FIRST_PATIENCE_MS = { least: 50, most: 2000 }
/**
 * A caller that is out of order can deadlock with one that is in order. It has this share of its
 * patience, so that it is the one to let go, and does not put the other out of order in turn.
 */
const OUT_OF_ORDER_SHARE = 1 / 4

function compareText(a = '', b = ''): number {
  return a === b ? 0 : a < b ? -1 : 1
}

/** The same in every thread and process. Zero for two objects that stand for one lock. */
function compare(a: Lock, b: Lock): number {
  const [first, second] = [a.local.member, b.local.member]
  if (first !== second)
    return compareText(first.fileId, second.fileId) || first.index - second.index
  return a.local.ref - b.local.ref || compareText(a.key, b.key)
}

function toLock(locker: unknown): Lock {
  const lock = lockOf(locker)
  if (lock !== undefined) return lock
  throw new TypeError(
    `lockAll takes a Mutex, an RWMutex, its rlocker() or a key's locker(), not ${show(locker)}`,
  )
}

function toLocks(lockers: Iterable<Locker>): Lock[] {
  if (typeof (lockers as Partial<Iterable<Locker>> | undefined)?.[Symbol.iterator] !== 'function') {
    throw new TypeError(`lockers must be a list of locks, not ${show(lockers)}`)
  }
  return [...lockers].map(toLock)
}

/** A lock that is listed twice is taken once. */
function inOrder(locks: Lock[]): Lock[] {
  // The usual call is for two locks, and sort() costs more than taking them.
  if (locks.length === 2) {
    const order = compare(locks[0]!, locks[1]!)
    if (order !== 0) return order < 0 ? locks : [locks[1]!, locks[0]!]
  }
  return locks.toSorted(compare).filter((lock, index, sorted) => {
    if (index === 0 || compare(sorted[index - 1]!, lock) !== 0) return true
    if (isReadLock(sorted[index - 1]!) === isReadLock(lock)) return false
    throw new TypeError(`Cannot both read and write ${lock.label}`)
  })
}

/** The order in which a call queues, and its patience. */
class Plan {
  readonly listed: Lock[]
  readonly shared: Lock[]
  order: Lock[]
  changes = 0
  patience: number

  constructor(listed: Lock[], shared: Lock[], waitedMs: number) {
    const { least, most } = FIRST_PATIENCE_MS
    this.listed = listed
    this.order = this.shared = shared
    this.patience = Math.min(most, Math.max(least, PATIENCE_FACTOR * waitedMs))
  }

  /** How long to wait for a lock while holding others. */
  get limit(): number {
    return this.patience * (this.order === this.shared ? 1 : OUT_OF_ORDER_SHARE)
  }

  /** Patience ran out for `busy`. With no other lock held, the wait for it then took `aloneMs`. */
  revise(busy: Lock, aloneMs: number): void {
    const { order, shared } = this
    if (aloneMs > this.limit) {
      this.patience *= 2
    } else if (++this.changes > shared.length ** 2) {
      // That is enough to sort them twice over, so the order was not the trouble.
      this.order = shared
      this.changes = 0
      this.patience *= 2
    } else {
      const kept = new Set(shared)
      const listed = [...new Set(this.listed)].filter((lock) => kept.has(lock))
      const isListedNew = order === shared && listed.some((lock, at) => lock !== shared[at])
      const at = order.indexOf(busy)
      this.order = isListedNew ? listed : order.toSpliced(at - 1, 2, busy, order[at - 1]!)
    }
  }
}

/** The progress of one call, and then its holds. */
class Gathering implements Releasable {
  readonly listed: Lock[]
  readonly shared: Lock[]
  /** In the order of this round. The first `held` of them are held, by as many `guards`. */
  locks: Lock[]
  readonly guards: Guard[]
  held = 0
  readonly options: AsyncLockOptions | undefined
  /** Undefined if the call has no timeout. */
  readonly deadline: number | undefined
  /** Until this is zero it waits only while it holds none. */
  waitsAlone = WAITS_ALONE
  /** When it began to wait alone. Zero while it queues, and before its first wait. */
  since = 0
  shortestWaitMs = Infinity
  plan: Plan | undefined = undefined

  constructor(lockers: Iterable<Locker>, options: AsyncLockOptions | undefined) {
    this.listed = toLocks(lockers)
    this.locks = this.shared = inOrder(this.listed)
    this.guards = Array<Guard>(this.locks.length)
    this.options = options
    this.deadline = options?.timeout === undefined ? undefined : native.now() + options.timeout
  }

  /** Takes what it can without waiting, and returns the lock to wait for. */
  advance(): Lock | undefined {
    for (; this.held < this.locks.length; this.held++) {
      const lock = this.locks[this.held]!
      this.guards[this.held] = new HoldGuard(lock)
      if (lock.local.queues !== undefined || !lock.tryFast(true, this.options?.recover))
        return this.meet(lock)
    }
    return undefined
  }

  meet(busy: Lock): Lock | undefined {
    if (this.waitsAlone > 0) {
      this.waitsAlone--
      if (this.since !== 0) this.endWaitAlone()
      this.putFirst(busy)
    } else if (this.since !== 0 && this.held > 0) {
      this.queue()
      return this.advance()
    }
    return busy
  }

  /** Lets go of all, so as to wait for `busy` alone. */
  putFirst(busy: Lock): void {
    const { locks } = this
    this.release()
    if (locks[0] !== busy) this.locks = [busy, ...locks.filter((lock) => lock !== busy)]
    this.since = native.now()
  }

  /** Returns how long it took. */
  endWaitAlone(): number {
    const waitedMs = native.now() - this.since
    this.shortestWaitMs = Math.min(this.shortestWaitMs, waitedMs)
    this.since = 0
    return waitedMs
  }

  /** It has the lock that it waited for alone, but the rest are not all free. */
  queue(): void {
    const first = this.locks[0]!
    const waitedMs = this.endWaitAlone()
    this.plan?.revise(first, waitedMs)
    const { order } = (this.plan ??= new Plan(this.listed, this.shared, this.shortestWaitMs))
    this.keepOnly(order[0] === first ? 1 : 0)
    this.locks = order
  }

  waitOptions(): AsyncLockOptions | undefined {
    const { options, deadline, held } = this
    if (held === 0 && deadline === undefined) return options
    const left = Math.max(0, (deadline ?? Infinity) - native.now())
    return { ...options, timeout: held === 0 ? left : Math.min(left, this.plan!.limit) }
  }

  /** Turns to `busy` alone if the wait for it only ran out of patience, and otherwise throws. */
  backOff(busy: Lock, error: unknown): void {
    if (!(error instanceof TimeoutError)) throw error
    if (native.now() >= (this.deadline ?? Infinity))
      throw timeoutError(busy, this.options!.timeout!)
    // With none held there was no patience to run out, so the error is from `recover`.
    if (this.held === 0) throw error
    this.putFirst(busy)
  }

  nameHold(): number {
    return 0
  }

  release(): void {
    this.keepOnly(0)
  }

  keepOnly(count: number): void {
    for (; this.held > count; this.held--) this.guards[this.held - 1]!.unlock()
  }
}

/**
 * Blocks the thread until it has all of the locks, and returns one guard for them. A call that fails
 * holds none. It cannot deadlock, whatever order other callers take the locks in.
 */
export function lockAll(lockers: Iterable<Locker>, options?: LockOptions): Guard {
  if (options !== undefined) checkOptions(options, Accepts.Timeout | Accepts.Recover)
  const all = new Gathering(lockers, options)
  const guard = new HoldGuard(all)
  try {
    for (let busy; (busy = all.advance());) {
      try {
        all.guards[all.held] = busy.guard(all.waitOptions())
        all.held++
      } catch (error) {
        all.backOff(busy, error)
      }
    }
    return guard
  } catch (error) {
    guard.unlock()
    throw error
  }
}

/** As `lockAll`, without blocking. */
export async function lockAllAsync(
  lockers: Iterable<Locker>,
  options?: AsyncLockOptions,
): Promise<Guard> {
  if (options !== undefined) checkOptions(options, Accepts.Async | Accepts.Recover)
  const all = new Gathering(lockers, options)
  const guard = new HoldGuard(all)
  try {
    for (let busy; (busy = all.advance());) {
      try {
        all.guards[all.held] = await busy.lockAsync(all.waitOptions())
        all.held++
      } catch (error) {
        all.backOff(busy, error)
      }
    }
    return guard
  } catch (error) {
    guard.unlock()
    throw error
  }
}
