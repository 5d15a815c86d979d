// What every public object has in common. Each keeps its workings in private fields, so that it shows
// its API alone, and a subclass can use any name.
import { inspect } from 'node:util'
import type { InspectContext } from 'node:util'
import type { NamedSnapshot, ThreadInfo } from '../base/snapshots'
import { checkUsable, nameOf } from './local'
import type { Access } from './local'
import { isRemoved } from './settings'
import type { Local, View } from './state'
import { native } from './thread'

/** @internal How the library reaches into a public object, which may be from another load of it. */
export const ACCESS: unique symbol = Symbol.for(`shmsync.access.${native.copyId}`)

/**
 * @internal A structured clone copies only ordinary properties. It fails on one that holds a symbol,
 * and its error shows the symbol's description. No class member can clash with this name.
 */
export const UNCLONABLE = 'cannot be cloned'

const SEND_HANDLE =
  'a shmsync primitive cannot be copied: send its .handle, and pass that to from()'
const ADVICE = Symbol(SEND_HANDLE)
const EVERYTHING: View = { waiters: true }

/** @internal */
export function snapshotOf(local: Local, view: View): NamedSnapshot {
  const { kind } = local
  return Object.assign({ kind: kind.name, name: nameOf(local) }, kind.inspect(local, view))
}

/** @internal What `inspect()` returns. */
export function inspectOpen<Snapshot>(access: Access, view = EVERYTHING): Snapshot {
  checkUsable(access)
  return snapshotOf(access.local, view) as Snapshot
}

/** @internal The live threads that hold a primitive, or one key, at no cost for its waiters. */
export function holdersOf({ local, key }: Access): ThreadInfo[] {
  return local.kind.holders(snapshotOf(local, { waiters: false, key }))
}

/** An object that stands for something in shared memory. To share it, send its `handle`. */
export abstract class Primitive {
  /** @internal */
  readonly [UNCLONABLE]: symbol = ADVICE
  readonly #access: Access

  /** @internal */
  constructor(access: Access) {
    this.#access = access
  }

  /** @internal */
  get [ACCESS](): Access {
    return this.#access
  }

  /** @internal */
  toJSON(): never {
    throw new TypeError(`${this.#access.label}: ${SEND_HANDLE}`)
  }

  /** @internal */
  [inspect.custom](depth: number, options: InspectContext): string {
    const { label, local, scope } = this.#access
    if (scope.closed || depth < 0) return `[${label}${scope.closed ? ', closed' : ''}]`
    if (isRemoved(local)) return `[${label}, deleted]`
    const state = local.kind.inspect(local, EVERYTHING)
    return `${label} ${inspect(state, { ...options, depth: depth + 1 })}`
  }
}
