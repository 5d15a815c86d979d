/// <reference lib="esnext.disposable" preserve="true" />
import { inspect } from 'node:util'
import { RegionError, regionError } from '../base/errors'
import { checkFlag, checkInteger, checkNames } from '../base/options'
import type { RecoverOptions, ResizeOptions } from '../base/options'
import { quotePath } from '../base/text'
import { labelOf } from '../space/local'
import { checkOpen, closeScope, findHeld, openScope } from '../space/member'
import { UNCLONABLE } from '../space/primitive'
import { fileOf, listTemporary, newTemporaryPath } from '../space/region-path'
import type { Scope } from '../space/state'
import { native } from '../space/thread'
import { cancelAll } from '../wait/queue'
import { KeyedMutex } from '../locks/keyed-mutex'
import type { Locker } from '../locks/locker'
import { Mutex } from '../locks/mutex'
import { RWMutex } from '../locks/rw-mutex'
import { Semaphore } from '../locks/semaphore'
import { Cond } from '../signals/cond'
import { Once } from '../signals/once'
import type { OnceOptions } from '../signals/once'
import { WaitGroup } from '../signals/wait-group'
import { ARRAY, arrayAt, arrayParameters } from '../data/array'
import type { TypedArrayClass } from '../data/array'
import { Channel } from '../data/channel'
import type { ChannelOptions } from '../data/channel'
import { SharedMap } from '../data/shared-map'
import type { SharedMapOptions } from '../data/shared-map'
import { SharedValue } from '../data/shared-value'
import type { SharedValueOptions } from '../data/shared-value'
import { deleteNamed, locateIn, namedObject } from './directory'
import { inspectRegion } from './inspection'
import type { RegionSnapshot } from './inspection'

export interface RegionOptions {
  /** Start from empty if nobody has the region open. */
  resetIfUnused?: boolean | undefined
  /** The permissions of a file that this call makes. The default is `0o600`. */
  mode?: number | undefined
}

const OWNER_ONLY = 0o600
const SEND_PATH = 'a Region cannot be copied: send its .path, and pass that to Region.open()'
const ADVICE = Symbol(SEND_PATH)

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

/**
 * Memory that processes on one host share, holding named primitives and arrays. Whoever comes first
 * makes the region or an object in it, and the contents last until the file is removed.
 */
export class Region {
  /** @internal */
  readonly [UNCLONABLE]: symbol = ADVICE
  /** The region's file. `Region.open()` takes it, in any process. */
  readonly path: string
  readonly #scope: Scope

  private constructor(scope: Scope) {
    if (scope?.member === undefined)
      throw new TypeError('A Region comes from Region.open() or Region.temp()')
    this.#scope = scope
    this.path = scope.member.path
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
    const { ref, size } = namedObject(this.#scope, name, ARRAY, arrayParameters(type, length))
    return arrayAt(this.#scope.member, ref, size, type)
  }

  /** The Mutex of that name. */
  mutex(name: string, options?: RecoverOptions): Mutex {
    return new Mutex(options, locateIn(this.#scope, name))
  }

  /** The RWMutex of that name. */
  rwMutex(name: string, options?: RecoverOptions): RWMutex {
    return new RWMutex(options, locateIn(this.#scope, name))
  }

  /** The WaitGroup of that name. */
  waitGroup(name: string): WaitGroup {
    return new WaitGroup(undefined, locateIn(this.#scope, name))
  }

  /** The Once of that name. */
  once(name: string, options?: OnceOptions): Once {
    return new Once(options, locateIn(this.#scope, name))
  }

  /** The Cond of that name. Every user must give it the same lock. */
  cond(name: string, locker: Locker): Cond {
    return new Cond(locker, locateIn(this.#scope, name))
  }

  /** The Semaphore of that name. `permits` is a setting, which may be left out once it exists. */
  semaphore(name: string, permits?: number, options?: ResizeOptions): Semaphore {
    return new Semaphore(permits, locateIn(this.#scope, name), options)
  }

  /** The SharedValue of that name. If its maker gives no `initial`, it is `null` until a store. */
  value<T = unknown>(name: string, options: SharedValueOptions<T> & { initial: T }): SharedValue<T>
  /** With no `initial`, it is `null` until the first store. */
  value<T = unknown>(name: string, options?: SharedValueOptions<T>): SharedValue<T | null>
  value<T>(name: string, options?: SharedValueOptions<T>): SharedValue<T> {
    return new SharedValue(options, locateIn(this.#scope, name))
  }

  /** The SharedMap of that name. A setting that is left out stays as it is. */
  map<T = unknown>(name: string, options?: SharedMapOptions): SharedMap<T> {
    return new SharedMap(options, locateIn(this.#scope, name))
  }

  /** The Channel of that name. `capacity` and `maxBytes` are settings. */
  channel<T = unknown>(name: string, options?: ChannelOptions): Channel<T> {
    return new Channel(options, locateIn(this.#scope, name))
  }

  /** The KeyedMutex of that name. */
  keyedMutex(name: string, options?: RecoverOptions): KeyedMutex {
    return new KeyedMutex(options, locateIn(this.#scope, name))
  }

  /**
   * Removes the object of that name, frees its storage, and says whether there was one. Throws while
   * it is held or awaited, or is an array that another thread has asked for.
   */
  delete(name: string): boolean {
    return deleteNamed(this.#scope, name)
  }

  /** Every object, with its holders and waiters. Changes nothing and never waits. */
  inspect(): RegionSnapshot {
    checkOpen(this.#scope)
    return inspectRegion(this.#scope.member)
  }

  /**
   * Rejects this object's pending waits, and ends its use of the region. Throws, changing nothing,
   * while it holds something. Other Region objects for the same file go on working.
   */
  close(): void {
    const scope = this.#scope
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
    return `[Region ${quotePath(this.path)}${this.#scope.closed ? ', closed' : ''}]`
  }
}
