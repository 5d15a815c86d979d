export { Channel, type ChannelOptions } from './data/channel'
export { Cond } from './signals/cond'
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
} from './base/errors'
export type { Handle } from './space/handle'
export { KeyedMutex } from './locks/keyed-mutex'
export { lockAll, lockAllAsync } from './locks/lock-all'
export type { AsyncGuard, AsyncLocker, Guard, Locker } from './locks/locker'
export { Mutex } from './locks/mutex'
export { Once, type OnceOptions, type OnceRun } from './signals/once'
export type {
  AsyncLockOptions,
  AsyncWaitOptions,
  DeadOwner,
  LockOptions,
  Recover,
  RecoverOptions,
  WaitOptions,
} from './base/options'
export {
  startMutexProfile,
  type MutexProfile,
  type MutexProfileOptions,
} from './diagnostics/profile'
export { Region, type RegionOptions, type TypedArrayClass } from './region'
export { RWMutex } from './locks/rw-mutex'
export { Semaphore } from './locks/semaphore'
export { SharedValue, type SharedValueOptions } from './data/shared-value'
export type * from './base/snapshots'
export type { ContentionEvent, EventSubject, RecoveryEvent } from './diagnostics/events'
export { WaitGroup } from './signals/wait-group'
