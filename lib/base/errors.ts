import type { ThreadInfo } from './snapshots'
import { quotePath } from './text'

const BRAND: unique symbol = Symbol.for('shmsync.error')

/** The base class of the errors that shmsync defines. */
export abstract class SyncError extends Error {
  /** Stable across releases, unlike the message. */
  abstract readonly code: string

  /** @internal */
  get [BRAND](): true {
    return true
  }

  /** @internal A test runner may load the package many times, and one load may throw another's errors. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (Function.prototype[Symbol.hasInstance].call(this, value)) return true
    const error = value as SyncError | null | undefined
    return error?.[BRAND] === true && (this === SyncError || error.name === this.name)
  }
}

/** A wait ran out. The caller holds nothing. */
export class TimeoutError extends SyncError {
  override readonly name = 'TimeoutError'
  readonly code = 'ERR_SYNC_TIMEOUT'
  /** A thread that was holding the primitive, if there was one. */
  readonly holder: ThreadInfo | null

  constructor(message: string, holder: ThreadInfo | null = null) {
    super(message)
    this.holder = holder
  }
}

/** A thread died holding a lock that nobody has recovered, or in a WaitGroup's `go()`. */
export class OwnerDiedError extends SyncError {
  override readonly name = 'OwnerDiedError'
  readonly code = 'ERR_SYNC_OWNER_DIED'
  /** The thread that died. */
  readonly owner: ThreadInfo

  constructor(message: string, owner: ThreadInfo) {
    super(message)
    this.owner = owner
  }
}

/** The caller released something that it does not hold. Nothing has changed. */
export class NotHeldError extends SyncError {
  override readonly name = 'NotHeldError'
  readonly code = 'ERR_SYNC_NOT_HELD'
}

/** A blocking wait could never end. */
export class DeadlockError extends SyncError {
  override readonly name = 'DeadlockError'
  readonly code = 'ERR_SYNC_DEADLOCK'
}

/** The one run of a `Once` threw. */
export class OnceFailedError extends SyncError {
  override readonly name = 'OnceFailedError'
  readonly code = 'ERR_SYNC_ONCE_FAILED'
}

/** A message was sent to a closed channel. */
export class ChannelClosedError extends SyncError {
  override readonly name = 'ChannelClosedError'
  readonly code = 'ERR_SYNC_CHANNEL_CLOSED'
}

export type RegionErrorCode = `ERR_SYNC_REGION_${
  | 'ACCESS'
  | 'CLOSED'
  | 'DAMAGED'
  | 'FULL'
  | 'IN_USE'
  | 'MISMATCH'
  | 'REMOVED'
  | 'UNSAFE'
  | 'VERSION'}`

/** A region cannot be used as asked. `code` says why. */
export class RegionError extends SyncError {
  override readonly name = 'RegionError'
  readonly code: RegionErrorCode
  /** The region's file, or `''` for process memory. */
  readonly path: string

  constructor(code: RegionErrorCode, path: string, message: string) {
    super(message)
    this.code = code
    this.path = path
  }
}

/** @internal */
export function regionError(code: string, path: string, reason: string): RegionError {
  const subject = path === '' ? "shmsync's memory" : `Region ${quotePath(path)}`
  return new RegionError(
    `ERR_SYNC_REGION_${code}` as RegionErrorCode,
    path,
    `${subject}: ${reason}`,
  )
}
