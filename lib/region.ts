/// <reference lib="esnext.disposable" preserve="true" />
import { inspect, types } from 'node:util'
import { labelOf, locateIn, namedObject } from './space/local'
import type { Cell } from './space/local'
import { Channel } from './data/channel'
import type { ChannelOptions } from './data/channel'
import { Cond } from './signals/cond'
import { RegionError, regionError } from './base/errors'
import { checkOpen, closeScope, openScope } from './space/member'
import type { Scope } from './space/member'
import { inspectRegion } from './diagnostics/inspection'
import { KeyedMutex } from './locks/keyed-mutex'
import { ARRAY, ARRAY_TYPES, MUTEX, ONCE, RW_MUTEX } from './kinds'
import type { Locker } from './locks/locker'
import { Mutex } from './locks/mutex'
import { Once } from './signals/once'
import type { OnceOptions } from './signals/once'
import { checkFlag, checkInteger, checkNames } from './base/options'
import type { RecoverOptions } from './base/options'
import { cancelAll } from './wait/queue'
import { fileOf, listTemporary, newTemporaryPath } from './space/region-path'
import { RWMutex } from './locks/rw-mutex'
import { Semaphore } from './locks/semaphore'
import { SharedValue } from './data/shared-value'
import type { SharedValueOptions } from './data/shared-value'
import type { RegionSnapshot } from './base/snapshots'
import { quotePath, show } from './base/text'
import { native } from './space/thread'
import { WaitGroup } from './signals/wait-group'
import { holdsWord } from './locks/word-lock'

export interface RegionOptions {
  /** Start from empty if nobody has the region open. */
  resetIfUnused?: boolean | undefined
  /** The permissions of a file that this call makes. The default is `0o600`. */
  mode?: number | undefined
}

/** `Float64Array`, `Int32Array` and the like. */
export interface TypedArrayClass {
  readonly prototype: ArrayBufferView
  readonly BYTES_PER_ELEMENT: number
  new (buffer: SharedArrayBuffer): ArrayBufferView
}

const MAX_ARRAY_BYTES = 2 ** 31
const OWNER_ONLY = 0o600
const SEND_PATH = 'a Region cannot be copied: send its .path, and pass that to Region.open()'
const UNCLONABLE = Symbol(SEND_PATH)
const WORD_LOCKS = [MUTEX.id, RW_MUTEX.id, ONCE.id]

function checkRegionOptions(options: RegionOptions): void {
  checkNames(options, ['resetIfUnused', 'mode'])
  const { resetIfUnused, mode = OWNER_ONLY } = options
  checkFlag('resetIfUnused', resetIfUnused)
  checkInteger('mode', mode, 0, 0o777)
  if ((mode & OWNER_ONLY) !== OWNER_ONLY) {
    throw new RangeError(
      `mode must let the owner read and write, as 0o660 does, not 0o${mode.toString(8)}`,
    )
  }
}

/** Something that this thread would be left holding if the scope were closed. */
function findHeld(scope: Scope): Cell | undefined {
  const { cells, scopes } = scope.home
  const isLast = scopes === 1
  const hasShares = (cell: Cell): boolean => (cell.lease?.held ?? 0) > 0 || cell.heldKeys > 0
  const hasWord = (cell: Cell): boolean =>
    (isLast ? WORD_LOCKS.includes(cell.kind.id) : cell.taker === scope) && holdsWord(cell)
  return isLast || scope.holds > 0
    ? [...cells.values()].find((cell) => hasShares(cell) || hasWord(cell))
    : [...scope.taken].find(hasWord)
}

/**
 * Memory that processes on one host share, holding named primitives and arrays. Whoever comes first
 * makes the region or an object in it, and the contents last until the file is removed.
 */
export class Region {
  /** @internal A structured clone fails on a symbol, and its error shows the description. */
  readonly unclonable: symbol = UNCLONABLE
  /** The region's file. `Region.open()` takes it, in any process. */
  readonly path: string
  /** @internal */
  readonly scope: Scope

  private constructor(scope: Scope) {
    if (scope?.home === undefined)
      throw new TypeError('A Region comes from Region.open() or Region.temp()')
    this.scope = scope
    this.path = scope.home.path
  }

  /**
   * Opens a region, making it if need be. A name (letters, digits, `-` and `_`) is this user's,
   * whatever the working directory. Anything with a path separator is a path, and so is a `file:` URL.
   */
  static open(nameOrPath: string | URL, options?: RegionOptions): Region {
    if (options !== undefined) checkRegionOptions(options)
    const { resetIfUnused, mode = OWNER_ONLY } = options ?? {}
    const file = fileOf(nameOrPath)
    // A temporary region that has gone must not come back empty, unknown to its maker.
    if (file.temporary) return new Region(openScope(file))
    return new Region(openScope({ ...file, create: true, resetIfUnused, mode }))
  }

  /** Makes a region for one run, which goes when its last user has. Give children its `path`. */
  static temp(): Region {
    for (const path of listTemporary()) {
      try {
        Region.remove(path)
      } catch (error) {
        if (!(error instanceof RegionError)) throw error // in use, or not ours to remove
      }
    }
    return new Region(openScope({ ...fileOf(newTemporaryPath()), create: true, mode: OWNER_ONLY }))
  }

  /** Deletes a region, and says whether there was one. Throws while anybody has it open. */
  static remove(nameOrPath: string | URL): boolean {
    return native.removeRegion(fileOf(nameOrPath))
  }

  /** An array on a `SharedArrayBuffer` of its own, zeroed when first made. It outlives `close()`. */
  array<Class extends TypedArrayClass>(
    name: string,
    type: Class,
    length: number,
  ): Class['prototype'] {
    // By name, since the class may come from another realm.
    const index = ARRAY_TYPES.findIndex(
      (known) => typeof type === 'function' && known.name === type.name,
    )
    if (index < 0)
      throw new TypeError(
        `type must be a typed array class such as Float64Array, not ${show(type)}`,
      )
    checkInteger('length', length, 0, MAX_ARRAY_BYTES / type.BYTES_PER_ELEMENT)
    const { ref, size } = namedObject(this.scope, name, ARRAY, [index, length])
    const buffer = native.share(this.scope.home.index, ref, size)
    if (types.isSharedArrayBuffer(buffer)) return new type(buffer)
    throw regionError(
      'UNSAFE',
      this.path,
      'this runtime cannot put a file in a SharedArrayBuffer, so a worker would get a copy of the ' +
        'array; use region.value() or region.channel(), or run on Node or Bun',
    )
  }

  /** The Mutex of that name. */
  mutex(name: string, options?: RecoverOptions): Mutex {
    return new Mutex(options, locateIn(this.scope, name))
  }

  /** The RWMutex of that name. */
  rwMutex(name: string, options?: RecoverOptions): RWMutex {
    return new RWMutex(options, locateIn(this.scope, name))
  }

  /** The WaitGroup of that name. */
  waitGroup(name: string): WaitGroup {
    return new WaitGroup(undefined, locateIn(this.scope, name))
  }

  /** The Once of that name. */
  once(name: string, options?: OnceOptions): Once {
    return new Once(options, locateIn(this.scope, name))
  }

  /** The Cond of that name. Every user must give it the same lock. */
  cond(name: string, locker: Locker): Cond {
    return new Cond(locker, locateIn(this.scope, name))
  }

  /** The Semaphore of that name. Every user must give the same `permits`. */
  semaphore(name: string, permits: number): Semaphore {
    return new Semaphore(permits, locateIn(this.scope, name))
  }

  /**
   * The SharedValue of that name. Every user must give the same `maxBytes`. If its maker gives no
   * `initial`, it is `null` until a store.
   */
  value<T = unknown>(name: string, options?: SharedValueOptions<T>): SharedValue<T> {
    return new SharedValue(options, locateIn(this.scope, name))
  }

  /** The Channel of that name. Every user must give the same `capacity` and `maxBytes`. */
  channel<T = unknown>(name: string, options?: ChannelOptions): Channel<T> {
    return new Channel(options, locateIn(this.scope, name))
  }

  /** The KeyedMutex of that name. */
  keyedMutex(name: string, options?: RecoverOptions): KeyedMutex {
    return new KeyedMutex(options, locateIn(this.scope, name))
  }

  /** Every object, with its holders and waiters. Changes nothing and never waits. */
  inspect(): RegionSnapshot {
    checkOpen(this.scope)
    return inspectRegion(this.scope.home)
  }

  /**
   * Rejects this object's pending waits, and ends its use of the region. Throws, changing nothing,
   * while it holds something. Other Region objects for the same file go on working.
   */
  close(): void {
    const { scope } = this
    if (scope.closed) return
    const held = findHeld(scope)
    if (held !== undefined) {
      throw regionError(
        'IN_USE',
        this.path,
        `it cannot be closed while this thread holds ${labelOf(held)}`,
      )
    }
    cancelAll(scope)
    closeScope(scope)
  }

  /** The same as `close()`, for `using`. */
  [Symbol.dispose](): void {
    this.close()
  }

  /** @internal */
  toJSON(): never {
    throw new TypeError(SEND_PATH)
  }

  /** @internal */
  [inspect.custom](): string {
    return `[Region ${quotePath(this.path)}${this.scope.closed ? ', closed' : ''}]`
  }
}
