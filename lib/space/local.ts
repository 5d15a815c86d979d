// Making and finding this thread's local state for a primitive, in process memory or in a region.
import { regionError } from '../base/errors'
import { quote } from '../base/text'
import type { FoundObject, NamedObject, Parameters } from '../addon/native'
import { checkOpen, MAX_VIEW_BYTES, NO_WORDS, processScope, wordsAt } from './member'
import {
  checkPresent,
  forgetRemoved,
  givenIn,
  isRemoved,
  settingOf,
  writeSettings,
} from './settings'
import type { WantedSettings } from './settings'
import type { Kind, Local, Member, Scope, Tally } from './state'
import { layout, native, thread } from './thread'

export const NO_PARAMETERS: Parameters = [0, 0]
export const NO_SETTINGS: WantedSettings = { values: [] }

const fixedSizes: number[] = []

/** The bytes of a cell. */
export function sizeOf(kind: Kind, parameters: Parameters): number {
  if (kind.size !== undefined) return kind.size(parameters)
  if (parameters !== NO_PARAMETERS) return native.cellSize(kind.id, parameters[0], parameters[1])
  return (fixedSizes[kind.id] ??= native.cellSize(kind.id, 0, 0))
}

/** The part of a `Kind` that keeps no state, and that no thread holds. */
export const NEVER_HELD = {
  createState: (): undefined => undefined,
  isHeld: (): boolean => false,
  holders: (): never[] => [],
}

/** For holds that no scope need answer for. Process memory is never closed, so it uses this. */
export const UNCOUNTED: Tally = { bare: 0, guarded: 0 }

/** A primitive as it is reached through one scope: what a public object keeps private. */
export class Access<State = unknown> {
  readonly local: Local<State>
  readonly state: State
  readonly scope: Scope
  readonly tally: Tally

  constructor({ local, scope, tally }: Pick<Access<State>, 'local' | 'scope' | 'tally'>) {
    this.local = local
    this.state = local.state
    this.scope = scope
    this.tally = tally
  }

  /** What messages call it. */
  get label(): string {
    return labelOf(this.local)
  }

  /** The key that it is for, if it is one lock of a KeyedMutex. */
  get key(): string | undefined {
    return undefined
  }
}

/** Gives a new object its primitive, once the object has checked its arguments. */
export type Locate<State = undefined> = (kind: Kind<State>, wanted: Wanted) => Access<State>

/** A kind has either settings, which may change, or parameters, which are fixed when it is made. */
export type Wanted = Parameters | WantedSettings

export function parametersIn(wanted: Wanted): Parameters {
  return Array.isArray(wanted) ? (wanted as Parameters) : NO_PARAMETERS
}

export function settingsIn(wanted: Wanted): WantedSettings {
  return Array.isArray(wanted) ? NO_SETTINGS : (wanted as WantedSettings)
}

/** Throws if its region has been closed, or it has been deleted. */
export function checkUsable({ local, scope }: Pick<Access, 'local' | 'scope'>): void {
  checkOpen(scope)
  checkPresent(local)
}

/** A setting that is never zero, as `maxBytes` is. It reads as zero only once the object is unusable. */
export function limitOf(access: Access, index: number): number {
  const limit = access.scope.closed ? 0 : settingOf(access.local, index)
  if (limit === 0) checkUsable(access)
  return limit
}

export function accessTo<State>(local: Local, scope: Scope): Access<State> {
  const tally =
    local.name === undefined ? UNCOUNTED : scope.tallies.getOrInsert(local, { bare: 0, guarded: 0 })
  return new Access({ local: local as Local<State>, scope, tally })
}

function makeLocal(
  member: Member,
  kind: Kind,
  { name, parameters, ref }: Pick<Local, 'name' | 'parameters' | 'ref'>,
  words: Int32Array,
  at = 0,
): Local {
  const state = kind.createState()
  return { member, kind, parameters, name, ref, words, at, queues: undefined, state }
}

const SLAB_BYTES = 4096
let slab: Int32Array = new Int32Array(0)
let slabAddress = 0
let slabUsed = 0

/** Makes a primitive in process memory. */
export function allocate<State>(kind: Kind<State>, wanted: Wanted): Access<State> {
  const access = allocateCell(kind, parametersIn(wanted))
  if (kind.settings !== undefined) writeSettings(access.local, settingsIn(wanted))
  return access
}

/** Small cells share a buffer, a cache line each. One with storage frees it when its buffer goes. */
function allocateCell<State>(kind: Kind<State>, parameters: Parameters): Access<State> {
  const scope = processScope()
  const size = Math.ceil(sizeOf(kind, parameters) / layout.blockSize) * layout.blockSize
  const accessAt = (ref: number, words: Int32Array, at: number): Access<State> =>
    accessTo(makeLocal(scope.member, kind, { name: undefined, parameters, ref }, words, at), scope)
  if (kind.hasStorage) {
    const words = new Int32Array(native.makeProcessCell(kind.id, size))
    return accessAt(native.addressOf(words), words, 0)
  }
  if (slabUsed + size > slab.byteLength) {
    const words = new Int32Array(new SharedArrayBuffer(Math.max(size, SLAB_BYTES)))
    const address = native.addressOf(words)
    if (size >= SLAB_BYTES) return accessAt(address, words, 0)
    slab = words
    slabAddress = address
    slabUsed = (layout.blockSize - (address % layout.blockSize)) % layout.blockSize
    if (slabUsed + size > SLAB_BYTES) slabUsed = 0
  }
  const offset = slabUsed
  slabUsed += size
  return accessAt(slabAddress + offset, slab, offset >> 2)
}

const forgetAlias = new FinalizationRegistry<number>((address) => {
  if (thread.aliased.get(address)?.deref() === undefined) thread.aliased.delete(address)
})

/** Lets `accessInBuffer` find a primitive in process memory. */
export function registerAlias(local: Local): void {
  if (thread.aliased.get(local.ref)?.deref() === local) return
  thread.aliased.set(local.ref, new WeakRef(local))
  forgetAlias.register(local, local.ref)
}

/** The primitive at the start of `words`, which is in process memory. */
export function accessInBuffer<State>(
  words: Int32Array,
  kind: Kind<State>,
  parameters: Parameters,
): Access<State> {
  const scope = processScope()
  const ref = native.addressOf(words)
  const local =
    thread.aliased.get(ref)?.deref() ??
    makeLocal(scope.member, kind, { name: undefined, parameters, ref }, words)
  registerAlias(local)
  return accessTo(local, scope)
}

/** Refuses an object whose description, which comes from a region's file, does not hold together. */
export function checkObject(
  member: Member,
  object: NamedObject,
  kind: Kind | undefined,
): asserts kind {
  if (kind !== undefined && sizeOf(kind, object.parameters) === object.size) return
  throw regionError('DAMAGED', member.path, `the description of ${quote(object.name)} is corrupt`)
}

/** This thread's local state for the object of that name, unless that has been deleted. */
export function knownLocal(member: Member, name: string): Local | undefined {
  const local = member.locals.get(name)
  if (local === undefined || !isRemoved(local)) return local
  forgetRemoved(local)
  return undefined
}

/** Tells the core that this thread uses the object. False if the settings are refused. */
export function askFor(
  member: Member,
  object: FoundObject,
  kind: Kind,
  wanted: WantedSettings,
): boolean {
  const defaults = kind.settings?.map((setting) => setting.default) ?? []
  return native.askForObject(
    member.index,
    object.entry,
    givenIn(wanted),
    defaults,
    wanted.resize === true,
  )
}

export function localOfObject(member: Member, object: NamedObject, kind: Kind): Local {
  const known = knownLocal(member, object.name)
  if (known !== undefined) return known
  checkObject(member, object, kind)
  const words = wordsAt(member, object.ref, Math.min(object.size, MAX_VIEW_BYTES))
  return member.locals.getOrInsert(object.name, makeLocal(member, kind, object, words))
}

/** Enough to inspect an object with, and nothing is kept if this thread has never used it. */
export function localToInspect(member: Member, object: NamedObject, kind: Kind): Local {
  const known = member.locals.get(object.name)
  return known?.ref === object.ref ? known : makeLocal(member, kind, object, NO_WORDS)
}

/** What stands for a primitive that has no name: the same in every thread. */
export function nameOfRef(ref: number): string {
  return `#${ref.toString(36)}`
}

export function nameOf(local: Local): string {
  return local.name ?? nameOfRef(local.kind.identify?.(local) ?? local.ref)
}

export function labelOf(local: Local): string {
  return `${local.kind.name} ${local.name === undefined ? nameOf(local) : quote(local.name)}`
}
