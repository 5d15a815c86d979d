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
export type {
  AsyncLockOptions,
  AsyncWaitOptions,
  DeadOwner,
  IterationOptions,
  LockOptions,
  Recover,
  RecoverOptions,
  ResizeOptions,
  Synchronous,
  WaitOptions,
} from './base/options'
export type { HolderInfo, LockState, ThreadInfo, WaiterInfo } from './base/snapshots'
export type { Handle } from './space/handle'
export type { ContentionEvent, EventSubject, RecoveryEvent } from './diagnostics/events'
export {
  startMutexProfile,
  type MutexProfile,
  type MutexProfileOptions,
} from './diagnostics/profile'
export type { Guard } from './locks/guard'
export { KeyedMutex, type KeyedMutexSnapshot } from './locks/keyed-mutex'
export { lockAll, lockAllAsync } from './locks/lock-all'
export type { AsyncGuard, AsyncLocker, Locker } from './locks/locker'
export { Mutex, type MutexSnapshot } from './locks/mutex'
export { RWMutex, type RWMutexSnapshot } from './locks/rw-mutex'
export { Semaphore, type SemaphoreSnapshot } from './locks/semaphore'
export { Cond, type CondSnapshot } from './signals/cond'
export { Once, type OnceOptions, type OnceRun, type OnceSnapshot } from './signals/once'
export { WaitGroup, type WaitGroupSnapshot } from './signals/wait-group'
export type { ArraySnapshot, TypedArrayClass } from './data/array'
export type { SharedMapSnapshot } from './data/map-kind'
export {
  SharedMap,
  type AsyncMapWriteOptions,
  type ExpiryOptions,
  type MapWriteOptions,
  type SharedMapOptions,
} from './data/shared-map'
export { Channel, type ChannelOptions, type ChannelSnapshot, type Delivery } from './data/channel'
export {
  select,
  selectAsync,
  withSelected,
  withSelectedAsync,
  type Selected,
  type SelectedDelivery,
} from './data/select'
export { SharedValue, type SharedValueOptions, type SharedValueSnapshot } from './data/shared-value'
export type { RegionSnapshot } from './region/inspection'
export type { ObjectSnapshot, PrimitiveSnapshot } from './region/kinds'
export { Region, type RegionOptions } from './region/region'
export type { SuspectedCycle, SuspectedWait } from './region/suspects'
