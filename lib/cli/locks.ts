// From a name and flags on the command line to the lock that they mean.
import { kindOf, locateIn } from '../space/local'
import type { Scope } from '../space/member'
import { KEYED_MUTEX, MUTEX, RW_MUTEX } from '../kinds'
import type { Kind } from '../kinds'
import type { BaseLocker } from '../locks/locker'
import { quote } from '../base/text'
import { native } from '../space/thread'
import { Failure } from './failure'

export interface LockChoice {
  lock: string
  key?: string | undefined
  shared?: boolean | undefined
}

export function kindNamed({ home }: Scope, name: string): Kind | undefined {
  const object = native.findObject(home.index, name)
  return object && kindOf(home, object)
}

/** Makes the lock if there is no object of that name. */
export function lockIn(scope: Scope, { lock, key, shared }: LockChoice): BaseLocker {
  const kind = kindNamed(scope, lock) ?? MUTEX
  const locate = locateIn(scope, lock)
  if (key !== undefined) {
    const { KeyedMutex } = require('../locks/keyed-mutex') as typeof import('../locks/keyed-mutex')
    return new KeyedMutex(undefined, locate).locker(key) as BaseLocker
  }
  if (shared || kind === RW_MUTEX) {
    const { RWMutex } = require('../locks/rw-mutex') as typeof import('../locks/rw-mutex')
    const writer = new RWMutex(undefined, locate)
    return shared ? (writer.rlocker() as BaseLocker) : writer
  }
  if (kind === MUTEX) {
    const { Mutex } = require('../locks/mutex') as typeof import('../locks/mutex')
    return new Mutex(undefined, locate)
  }
  throw new Failure(
    kind === KEYED_MUTEX
      ? `${quote(lock)} is a KeyedMutex: say which key, with --key`
      : `${kind.name} ${quote(lock)} is not a Mutex, an RWMutex or a KeyedMutex`,
  )
}
