// The waits of a SharedValue: to store, and to hear of a store.
import { Role, Status } from '../addon/native'
import type { Mode } from '../addon/native'
import { checkUsable, limitOf } from '../space/local'
import type { Access } from '../space/local'
import type { Local } from '../space/state'
import { layout, native } from '../space/thread'
import { block } from '../wait/blocking'
import { Wait } from '../wait/wait'
import { encode } from './codec'
import type { Encoded } from './codec'
import { stage } from './transfer'

declare module '../addon/native' {
  interface Native {
    currentValue(...args: At): number
    /** Copies the value out, and returns what `currentValue` was for it. */
    loadValue(...args: At): number
    storeValue(...args: [...Begin, ref: number, expectedStores: number]): number
    reserveValue(...args: [...Begin, ref: number, milliseconds: number]): number
    unreserveValue(...args: At): void
    watchValue(...args: [...Begin, ref: number, seenStores: number]): number
  }
}

/** A number of stores that matches any in a store, and none in a watch. */
export const ANY_STORES = -1
/** The place of `maxBytes` among the settings. */
export const MAX_BYTES = 0

/** The number of stores, the initial value's included, in what `currentValue` returns. */
export function storesIn(current: number): number {
  return Math.floor(current / 2 ** layout.valueStoresShift)
}

export function storesOf({ member, ref }: Local): number {
  return storesIn(native.currentValue(member.index, ref))
}

/** Its result is false if there have not been exactly `expectedStores`, and nothing was stored. */
export class StoreWait extends Wait<boolean> {
  readonly encoded: Encoded
  readonly maxBytes: number
  readonly expectedStores: number

  constructor(owner: Access, value: unknown, expectedStores: number) {
    super(owner, Role.Store)
    this.maxBytes = limitOf(owner, MAX_BYTES)
    this.encoded = encode(owner, value, this.maxBytes)
    this.expectedStores = expectedStores
  }

  begin(mode: Mode, since: number): number {
    const { member, ref } = this.owner.local
    stage(this.owner, this.encoded, this.maxBytes)
    return native.storeValue(member.index, mode, since, ref, this.expectedStores)
  }

  complete(status: Status): boolean {
    return status === Status.Done
  }
}

class ReserveWait extends Wait<void> {
  readonly milliseconds: number

  constructor(owner: Access, milliseconds: number) {
    super(owner, Role.Store)
    this.milliseconds = milliseconds
  }

  begin(mode: Mode, since: number): number {
    const { member, ref } = this.owner.local
    return native.reserveValue(member.index, mode, since, ref, this.milliseconds)
  }

  complete(): void {}
}

/** Makes other writers wait, until `unreserve()` or for that long. */
export function reserve(value: Access, milliseconds: number, left: number, timeout: number): void {
  block(new ReserveWait(value, milliseconds), left, timeout)
}

export function unreserve({ local: { member, ref } }: Access): void {
  if (member.index >= 0) native.unreserveValue(member.index, ref)
}

/** One iteration of `watch()`. */
export interface Watcher<T> {
  /** The number of stores at its last value. */
  seenStores: number
  /** Gives the present value, and brings `seenStores` up to it. */
  load(): T
}

export class WatchWait<T> extends Wait<T> {
  readonly watcher: Watcher<T>

  constructor(owner: Access, watcher: Watcher<T>) {
    checkUsable(owner)
    // One that has a value to catch up with must not queue behind those that wait for the next.
    super(owner, watcher.seenStores === storesOf(owner.local) ? Role.Watch : watcher)
    this.watcher = watcher
  }

  begin(mode: Mode, since: number): number {
    const { member, ref } = this.owner.local
    return native.watchValue(member.index, mode, since, ref, this.watcher.seenStores)
  }

  complete(): T {
    return this.watcher.load()
  }
}
