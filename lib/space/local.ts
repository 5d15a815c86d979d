// A primitive as one thread knows it. All the thread's objects for that primitive share one cell.
import { regionError } from '../base/errors'
import { checkOpen, processScope, wordsAt } from './member'
import type { Home, Scope } from './member'
import { KEYED_MUTEX, kindById } from '../kinds'
import type { Kind } from '../kinds'
import type { Lease } from './lease'
import type { NamedObject, Parameters } from '../addon/native'
import type { Queue, QueueKey } from '../wait/queue'
import { quote, show } from '../base/text'
import { layout, native, thread } from './thread'

export interface Cell {
  readonly home: Home
  readonly kind: Kind
  readonly parameters: Parameters
  /** Its name in a region. */
  readonly name: string | undefined
  /** What the core knows it by: an offset in a region, or an address. */
  readonly ref: number
  /** Its first word is `words[at]`. */
  readonly words: Int32Array
  readonly at: number
  /** What the first word is expected to hold, so that the fast path need not read it first. */
  guess: number
  /** The scope through which this thread last took the word. */
  taker: Scope | undefined
  /** The number that guarded holds go by. It changes when a Cond suspends one, to tell that one apart. */
  hold: number
  /** The keys that this thread holds, for a KeyedMutex. */
  heldKeys: number
  /** The last of them to be taken, while it is held. */
  lastKey: string | undefined
  lastClaim: number
  lease: Lease | undefined
  /** This thread's async callers. Absent while there are none. */
  queues: Map<QueueKey, Queue> | undefined
  /** Holds that a Cond's wait has released. Absent until there has been one. */
  suspensions: Suspensions | undefined
}

export interface Suspensions {
  /** The guarded holds that are to be taken again. */
  guards: Set<number>
  lastHold: number
  /** Bare holds and read holds that could not be, whose release is to do nothing. */
  lostBare: number
  lostReads: number
}

export interface Place {
  readonly cell: Cell
  readonly scope: Scope
}

/** Gives a new object its primitive, once the object has checked its arguments. */
export type Locate = (kind: Kind, parameters: Parameters) => Place

const SLAB_BYTES = 4096
/** The fast paths need no more of a cell than this. */
const MAX_VIEW_BYTES = 512

function makeCell(
  home: Home,
  kind: Kind,
  parameters: Parameters,
  name: string | undefined,
  ref: number,
  words: Int32Array,
  at: number,
): Cell {
  return {
    home,
    kind,
    parameters,
    name,
    ref,
    words,
    at,
    guess: 0,
    taker: undefined,
    hold: 0,
    heldKeys: 0,
    lastKey: undefined,
    lastClaim: 0,
    lease: undefined,
    queues: undefined,
    suspensions: undefined,
  }
}

let slab: Int32Array = new Int32Array(0)
let slabAddress = 0
let slabUsed = 0

/** Makes a primitive in process memory. Small ones share a buffer, a cache line each. */
export const allocate: Locate = (kind, parameters) => {
  const scope = processScope()
  const size = Math.ceil(kind.size(parameters) / layout.blockSize) * layout.blockSize
  if (slabUsed + size > slab.byteLength) {
    const words = new Int32Array(new SharedArrayBuffer(Math.max(size, SLAB_BYTES)))
    const address = native.addressOf(words)
    if (size >= SLAB_BYTES) {
      return { cell: makeCell(scope.home, kind, parameters, undefined, address, words, 0), scope }
    }
    slab = words
    slabAddress = address
    slabUsed = (layout.blockSize - (address % layout.blockSize)) % layout.blockSize
    if (slabUsed + size > SLAB_BYTES) slabUsed = 0
  }
  const cell = makeCell(
    scope.home,
    kind,
    parameters,
    undefined,
    slabAddress + slabUsed,
    slab,
    slabUsed >> 2,
  )
  slabUsed += size
  return { cell, scope }
}

const forgetAlias = new FinalizationRegistry<number>((address) => {
  if (thread.aliased.get(address)?.deref() === undefined) thread.aliased.delete(address)
})

/** Lets `cellInBuffer` find a cell in process memory. */
export function registerAlias(cell: Cell): void {
  if (thread.aliased.get(cell.ref)?.deref() === cell) return
  thread.aliased.set(cell.ref, new WeakRef(cell))
  forgetAlias.register(cell, cell.ref)
}

/** The primitive at the start of `words`, which is in process memory. */
export function cellInBuffer(words: Int32Array, kind: Kind, parameters: Parameters): Place {
  const scope = processScope()
  const ref = native.addressOf(words)
  const cell =
    thread.aliased.get(ref)?.deref() ??
    makeCell(scope.home, kind, parameters, undefined, ref, words, 0)
  registerAlias(cell)
  return { cell, scope }
}

/** The kind of an object that a region's file describes, if the description holds together. */
export function kindOf(home: Home, object: NamedObject): Kind {
  const kind = kindById(object.kind)
  if (kind?.size(object.parameters) === object.size) return kind
  throw regionError('DAMAGED', home.path, `the description of ${quote(object.name)} is corrupt`)
}

export function cellOfObject(home: Home, object: NamedObject): Cell {
  let cell = home.cells.get(object.name)
  if (cell === undefined) {
    const words = wordsAt(home, object.ref, Math.min(object.size, MAX_VIEW_BYTES))
    cell = makeCell(
      home,
      kindOf(home, object),
      object.parameters,
      object.name,
      object.ref,
      words,
      0,
    )
    home.cells.set(object.name, cell)
  }
  return cell
}

function checkName(name: unknown): void {
  if (typeof name !== 'string' || !name.isWellFormed()) {
    throw new TypeError(`An object's name must be a well-formed string, not ${show(name)}`)
  }
  if (name === '' || Buffer.byteLength(name) > layout.maxNameBytes) {
    throw new RangeError(
      `An object's name must be 1 to ${layout.maxNameBytes} bytes of UTF-8, not ${show(name)}`,
    )
  }
}

function isShaped(found: Parameters, wanted: Parameters): boolean {
  return found[0] === wanted[0] && found[1] === wanted[1]
}

/** Finds or makes a named object, which must be of that kind and have those parameters. */
export function namedObject(
  scope: Scope,
  name: string,
  kind: Kind,
  parameters: Parameters,
): NamedObject {
  checkOpen(scope)
  checkName(name)
  const { home } = scope
  const object = native.findOrMakeObject(
    home.index,
    name,
    kind.id,
    kind.size(parameters),
    ...parameters,
  )
  const found = kindOf(home, object)
  if (found === kind && isShaped(object.parameters, parameters)) return object
  const both = `exists as ${found.describe(object.parameters)}, not as ${kind.describe(parameters)}`
  throw regionError('MISMATCH', home.path, `${quote(name)} ${both}`)
}

export function locateIn(scope: Scope, name: string): Locate {
  return (kind, parameters) => {
    const cell = scope.home.cells.get(name)
    if (!scope.closed && cell?.kind.id === kind.id && isShaped(cell.parameters, parameters)) {
      return { cell, scope }
    }
    return { cell: cellOfObject(scope.home, namedObject(scope, name, kind, parameters)), scope }
  }
}

/** What stands for a primitive that has no name: the same in every thread. */
export function nameOfRef(ref: number): string {
  return `#${ref.toString(36)}`
}

export function nameOf(cell: Pick<Cell, 'name' | 'kind' | 'parameters' | 'ref'>): string {
  return cell.name ?? nameOfRef(cell.kind.id === KEYED_MUTEX.id ? cell.parameters[0] : cell.ref)
}

export function labelOf(cell: Cell): string {
  return `${cell.kind.name} ${cell.name === undefined ? nameOf(cell) : quote(cell.name)}`
}
