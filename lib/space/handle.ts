// Sending a primitive to another thread, and refusing whatever would only look like it.
import { types } from 'node:util'
import { regionError } from '../base/errors'
import { checkInteger } from '../base/options'
import { show } from '../base/text'
import type { Parameters } from '../addon/native'
import {
  accessInBuffer,
  accessTo,
  askFor,
  NO_SETTINGS,
  localOfObject,
  NO_PARAMETERS,
  registerAlias,
  sizeOf,
} from './local'
import type { Access } from './local'
import { checkOpen, closeScope, handleScopeOf, openScope } from './member'
import { fileOf } from './region-path'
import { checkPresent } from './settings'
import type { Kind } from './state'
import { native } from './thread'

/**
 * Stands for a primitive in `workerData` or a message; pass it to the class's `from()` there. One
 * from a region is plain JSON, and works in other processes too.
 */
export interface Handle<Name extends string = string> {
  readonly shmsync: Name
}

interface RegionHandle extends Handle {
  region: string
  nonce: string
  name: string
  /** How many objects of that name were deleted before it, if any were. */
  generation?: number
}

interface BufferHandle extends Handle {
  buffer: SharedArrayBuffer
  byteOffset: number
  parameters: Parameters
  /** The address of a cell that is not in `buffer`, which then only shows that this is its process. */
  kept?: number
}

// Each copy of the package has its own table of threads, and would take the other's owners for dead.
function stampOf(kind: Kind): number {
  return (native.copyId << 4) | kind.id
}

/** @internal */
export function handleOf<Name extends string>({ local, scope }: Access): Handle<Name> {
  checkOpen(scope)
  const { member, kind, name, words, at, parameters } = local
  const shmsync = kind.name as Name
  if (name !== undefined) {
    const generation = native.findObject(member.index, name)?.generation
    checkPresent(local) // second, so that the generation is not that of a later object
    const nonce = native.nonceOf(member.index)
    const handle = { shmsync, region: member.path, nonce, name }
    return (generation ? { ...handle, generation } : handle) as Handle<Name>
  }
  registerAlias(local)
  Atomics.store(words, at + 1, stampOf(kind))
  const { buffer } = words
  const handle = { shmsync, buffer, byteOffset: words.byteOffset + at * 4, parameters }
  if (types.isSharedArrayBuffer(buffer)) return handle
  // Deno cannot share the core's memory as a buffer, and so cannot tell when its last user has gone.
  native.keepProcessCell(local.ref, words.byteLength)
  return { ...handle, buffer: new SharedArrayBuffer(1), kept: local.ref } as Handle<Name>
}

function accessInRegion<State>(
  { region, nonce, name, generation = 0 }: RegionHandle,
  kind: Kind<State>,
): Access<State> {
  const scope = openScope({ ...fileOf(region), create: false })
  const { member } = scope
  try {
    const object =
      native.nonceOf(member.index) === nonce ? native.findObject(member.index, name) : undefined
    if (object?.kind !== kind.id || object.generation !== generation) {
      throw regionError(
        'REMOVED',
        region,
        "the handle's object has been deleted, or its region replaced, since it was made",
      )
    }
    askFor(member, object, kind, NO_SETTINGS)
    return accessTo(localOfObject(member, object, kind), handleScopeOf(member))
  } finally {
    closeScope(scope)
  }
}

function wordsIn(buffer: ArrayBufferLike, byteOffset: number, size: number): Int32Array {
  checkInteger('byteOffset', byteOffset, 0, Number.MAX_SAFE_INTEGER)
  if (byteOffset % 8 !== 0 || !(byteOffset + size <= buffer.byteLength)) {
    throw new RangeError(
      `byteOffset must be a multiple of 8 that leaves ${size} bytes in the buffer of ${buffer.byteLength}, not ${byteOffset}`,
    )
  }
  return new Int32Array(buffer, byteOffset, size >> 2)
}

function foreignMemory(kind: Kind): TypeError {
  return new TypeError(
    `Those bytes are not a ${kind.name} of this copy of shmsync: they hold other data, or were made by ` +
      'another installed copy. Install one copy, or share a Region, which any copy can use',
  )
}

/** @internal */
export function accessOf<State>(handle: unknown, kind: Kind<State>): Access<State> {
  const given = (handle ?? {}) as Partial<RegionHandle & BufferHandle>
  if (given.shmsync !== kind.name) {
    const what =
      typeof given.shmsync === 'string' ? `the handle of a ${show(given.shmsync)}` : show(handle)
    throw new TypeError(`${kind.name}.from() takes the \`.handle\` of a ${kind.name}, not ${what}`)
  }
  if (typeof given.region === 'string' && typeof given.name === 'string') {
    return accessInRegion(given as RegionHandle, kind)
  }
  const { buffer, byteOffset, parameters, kept } = given as BufferHandle
  if (!types.isSharedArrayBuffer(buffer) || !Array.isArray(parameters)) {
    throw new TypeError(
      `This ${kind.name}'s handle has lost its shared memory. Send \`.handle\` with postMessage or ` +
        'workerData, not as JSON; to reach another process, make the primitive in a Region',
    )
  }
  const memory = kept === undefined ? buffer : native.findKeptCell(kept)
  if (memory === undefined) throw foreignMemory(kind)
  const words = wordsIn(memory, byteOffset, sizeOf(kind, parameters))
  if (Atomics.load(words, 1) !== stampOf(kind)) throw foreignMemory(kind)
  return accessInBuffer(words, kind, parameters)
}

/** @internal The mutex in a user's own buffer. */
export function accessAt<State>(
  buffer: SharedArrayBuffer,
  byteOffset: number,
  kind: Kind<State>,
): Access<State> {
  if (!types.isSharedArrayBuffer(buffer)) {
    throw new TypeError(`Mutex.at() takes a SharedArrayBuffer, not ${show(buffer)}`)
  }
  const words = wordsIn(buffer, byteOffset, sizeOf(kind, NO_PARAMETERS))
  if (native.isInRegion(words)) {
    throw new TypeError(
      "Mutex.at() would not exclude other processes from a region's array: use region.mutex()",
    )
  }
  // The stamp is read last: a thread that has begun to use these bytes stamped them first.
  const isBlank = words.every((_, index) => Atomics.load(words, index) === 0)
  if (isBlank) Atomics.compareExchange(words, 1, 0, stampOf(kind))
  if (Atomics.load(words, 1) !== stampOf(kind)) throw foreignMemory(kind)
  return accessInBuffer(words, kind, NO_PARAMETERS)
}
