// The table of kinds: every kind of object that a region or a handle can name.
import type { Kind } from '../space/state'
import { KEYED_MUTEX, type KeyedMutexSnapshot } from '../locks/keyed-mutex'
import { MUTEX, type MutexSnapshot } from '../locks/mutex'
import { RW_MUTEX, type RWMutexSnapshot } from '../locks/rw-mutex'
import { SEMAPHORE, type SemaphoreSnapshot } from '../locks/semaphore'
import { COND, type CondSnapshot } from '../signals/cond'
import { ONCE, type OnceSnapshot } from '../signals/once'
import { WAIT_GROUP, type WaitGroupSnapshot } from '../signals/wait-group'
import { ARRAY, type ArraySnapshot } from '../data/array'
import { CHANNEL, type ChannelSnapshot } from '../data/channel'
import { SHARED_MAP, type SharedMapSnapshot } from '../data/map-kind'
import { SHARED_VALUE, type SharedValueSnapshot } from '../data/shared-value'

export type PrimitiveSnapshot =
  | MutexSnapshot
  | RWMutexSnapshot
  | WaitGroupSnapshot
  | OnceSnapshot
  | CondSnapshot
  | SemaphoreSnapshot
  | SharedValueSnapshot
  | ChannelSnapshot
  | KeyedMutexSnapshot
  | SharedMapSnapshot

export type ObjectSnapshot = PrimitiveSnapshot | ArraySnapshot

const KINDS: Record<ObjectSnapshot['kind'], Kind> = {
  array: ARRAY,
  Mutex: MUTEX,
  RWMutex: RW_MUTEX,
  WaitGroup: WAIT_GROUP,
  Once: ONCE,
  Cond: COND,
  Semaphore: SEMAPHORE,
  SharedValue: SHARED_VALUE,
  Channel: CHANNEL,
  KeyedMutex: KEYED_MUTEX,
  SharedMap: SHARED_MAP,
}

const BY_ID = new Map(Object.values(KINDS).map((kind) => [kind.id, kind]))

/** @internal */
export function kindById(id: number): Kind | undefined {
  return BY_ID.get(id)
}

/** @internal */
export function kindNamed(name: ObjectSnapshot['kind']): Kind {
  return KINDS[name]
}
