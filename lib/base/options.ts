// The options that primitives share, and the checks on arguments.
import type { ThreadInfo } from './snapshots'
import { show } from './text'

/** The thread that died holding a lock. */
export interface DeadOwner extends ThreadInfo {
  /** The key that it held, for a `KeyedMutex`. */
  key?: string
}

/**
 * What the next acquirer does about a lock whose holder died. A function runs with the lock held,
 * to repair the data; if it fails, the lock stays abandoned. `'ignore'` carries on. With neither,
 * the acquirer gets `OwnerDiedError`.
 */
export type Recover = 'ignore' | ((owner: DeadOwner) => unknown)

export interface RecoverOptions {
  /** What to do if the last holder died. A call's own overrides the object's. */
  recover?: Recover | undefined
}

export interface ResizeOptions {
  /** In a region, changes the settings that are given for everyone, even while they are in use. */
  resize?: boolean | undefined
}

export interface WaitOptions {
  /** Milliseconds until the wait fails with `TimeoutError`. `0` is one try. */
  timeout?: number | undefined
}

export interface AsyncWaitOptions extends WaitOptions {
  /** Ends the wait, never the hold, by rejecting with `signal.reason`. */
  signal?: AbortSignal | undefined
}

export interface IterationOptions {
  /** Ends the iteration, by rejecting with `signal.reason`. */
  signal?: AbortSignal | undefined
}

export interface LockOptions extends WaitOptions, RecoverOptions {}
export interface AsyncLockOptions extends AsyncWaitOptions, RecoverOptions {}

/** @internal The options that a call accepts. */
export const enum Accepts {
  Timeout = 1,
  Signal = 2,
  Recover = 4,
  /** Its value is for the map to check. */
  Ttl = 8,
  /** A signal that is aborted already, which the caller will report itself. */
  Aborted = 16,
  Async = Timeout | Signal,
}

function checkObject(options: unknown): asserts options is Record<string, unknown> {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new TypeError(`options must be an object, not ${show(options)}`)
  }
}

function unknownOption(name: string, known: readonly string[]): TypeError {
  const hint =
    name === 'signal' && known.includes('timeout')
      ? 'a blocked thread cannot be aborted, so use the async form'
      : `this call takes ${known.length > 0 ? known.join(', ') : 'none'}`
  return new TypeError(`Unknown option ${show(name)}: ${hint}`)
}

/** @internal For options that are read once, when something is made. */
export function checkNames(options: unknown, known: readonly string[]): void {
  if (options === undefined) return
  checkObject(options)
  for (const name in options) if (!known.includes(name)) throw unknownOption(name, known)
}

/** @internal Throws for a bad option, and with the reason of a signal that is aborted already. */
export function checkOptions(options: unknown, accepts: number): void {
  checkObject(options)
  for (const name in options) {
    const bit =
      name === 'timeout'
        ? Accepts.Timeout
        : name === 'signal'
          ? Accepts.Signal
          : name === 'recover'
            ? Accepts.Recover
            : name === 'ttl'
              ? Accepts.Ttl
              : 0
    if ((bit & accepts) === 0) {
      throw unknownOption(
        name,
        ['timeout', 'signal', 'recover', 'ttl'].filter((_, i) => accepts & (1 << i)),
      )
    }
  }
  const { timeout, signal, recover } = options
  if (timeout !== undefined && !(typeof timeout === 'number' && timeout >= 0)) {
    const Kind = typeof timeout === 'number' ? RangeError : TypeError
    throw new Kind(`timeout must be a number of milliseconds, 0 or more, not ${show(timeout)}`)
  }
  if (recover !== undefined && recover !== 'ignore' && typeof recover !== 'function') {
    throw new TypeError(`recover must be a function or 'ignore', not ${show(recover)}`)
  }
  if (signal !== undefined) checkSignal(signal, accepts)
}

// By its shape, since it may come from another realm.
function checkSignal(value: unknown, accepts: number): void {
  const signal = value as AbortSignal | null
  const aborted = signal?.aborted
  if (typeof aborted !== 'boolean' || typeof signal?.addEventListener !== 'function') {
    throw new TypeError(`signal must be an AbortSignal, not ${show(value)}`)
  }
  if (aborted && (accepts & Accepts.Aborted) === 0) throw signal.reason
}

/** @internal The `recover` of a lock that is being made. */
export function recoverOf(options: RecoverOptions | undefined): Recover | undefined {
  if (options !== undefined) checkOptions(options, Accepts.Recover)
  return options?.recover
}

/** @internal */
export function checkInteger(name: string, value: unknown, min: number, max: number): void {
  if (Number.isInteger(value) && (value as number) >= min && (value as number) <= max) return
  const Kind = typeof value === 'number' ? RangeError : TypeError
  throw new Kind(`${name} must be a whole number from ${min} to ${max}, not ${show(value)}`)
}

/** @internal */
export function checkFlag(name: string, value: unknown): void {
  if (value === undefined || typeof value === 'boolean') return
  throw new TypeError(`${name} must be true or false, not ${show(value)}`)
}

/** @internal */
export function checkFunction(fn: unknown): void {
  if (typeof fn !== 'function') throw new TypeError(`fn must be a function, not ${show(fn)}`)
}

/** @internal */
export function notSynchronous(what: string, instead: string): TypeError {
  return new TypeError(`${what} must be synchronous, and cannot wait for a promise: ${instead}`)
}

/** @internal The tag tells an async function from any realm, without a call into Node. */
export function isAsyncFunction(fn: unknown): boolean {
  const tag = (fn as { [Symbol.toStringTag]?: string })[Symbol.toStringTag]
  return tag === 'AsyncFunction'
}

/** @internal */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as { then?: unknown } | null | undefined)?.then === 'function'
}

/** @internal Makes a bad argument of an async form a rejection, at no cost in ticks. */
export function rejecting<T>(call: () => Promise<T>): Promise<T> {
  try {
    return call()
  } catch (error) {
    return Promise.reject(error as Error)
  }
}

/** The result of a callback that a blocking call cannot wait for: anything but a promise. */
export type Synchronous<T> = T extends PromiseLike<unknown> ? never : T
