// From a name and flags on the command line to the lock that they mean.
import { quote } from '../base/text'
import type { Kind, Scope } from '../space/state'
import { native } from '../space/thread'
import { KEYED_MUTEX, KeyedMutex } from '../locks/keyed-mutex'
import type { Lock } from '../locks/lock'
import { lockOf } from '../locks/locker'
import type { Locker } from '../locks/locker'
import { MUTEX, Mutex } from '../locks/mutex'
import { RW_MUTEX, RWMutex } from '../locks/rw-mutex'
import { kindOf, locateIn } from '../region/directory'
import { Failure } from './failure'

export interface LockChoice {
  lock: string
  key?: string | undefined
  shared?: boolean | undefined
}

export function kindAt({ member }: Scope, name: string): Kind | undefined {
  const object = native.findObject(member.index, name)
  return object && kindOf(member, object)
}

function lockerIn(scope: Scope, { lock, key, shared }: LockChoice): Locker {
  const kind = kindAt(scope, lock) ?? MUTEX
  if (key !== undefined) return new KeyedMutex(undefined, locateIn(scope, lock)).locker(key)
  if (shared || kind === RW_MUTEX) {
    const writer = new RWMutex(undefined, locateIn(scope, lock))
    return shared ? writer.rlocker() : writer
  }
  if (kind === MUTEX) return new Mutex(undefined, locateIn(scope, lock))
  throw new Failure(
    kind === KEYED_MUTEX
      ? `${quote(lock)} is a KeyedMutex: say which key, with --key`
      : `${kind.name} ${quote(lock)} is not a Mutex, an RWMutex or a KeyedMutex`,
  )
}

/** Makes the lock if there is no object of that name. */
export function lockIn(scope: Scope, choice: LockChoice): Lock {
  return lockOf(lockerIn(scope, choice))!
}
