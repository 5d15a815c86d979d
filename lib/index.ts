export { Channel, type ChannelOptions } from './channel'
export { Cond } from './cond'
export {
  ChannelClosedError,
  DeadlockError,
  NotHeldError,
  OnceFailedError,
  OwnerDiedError,
  RegionError,
  SyncError,
  TimeoutError,
  type RegionErrorCode,
} from './errors'
export type { Handle } from './handle'
export { KeyedMutex } from './keyed-mutex'
export { lockAll, lockAllAsync } from './lock-all'
export type { AsyncGuard, AsyncLocker, Guard, Locker } from './locker'
export { Mutex } from './mutex'
export { Once, type OnceOptions, type OnceRun } from './once'
export type {
  AsyncLockOptions,
  AsyncWaitOptions,
  DeadOwner,
  LockOptions,
  Recover,
  RecoverOptions,
  WaitOptions,
} from './options'
export { startMutexProfile, type MutexProfile, type MutexProfileOptions } from './profile'
export { Region, type RegionOptions, type TypedArrayClass } from './region'
export { RWMutex } from './rw-mutex'
export { Semaphore } from './semaphore'
export { SharedValue, type SharedValueOptions } from './shared-value'
export type * from './snapshots'
export type { ContentionEvent, EventSubject, RecoveryEvent } from './telemetry'
export { WaitGroup } from './wait-group'
