// The values that a thread's `load()` has decoded. Each is good for as long as its key's stamp stays
// the same, and after that for as long as the core finds the same version.
import type { Access } from '../space/local'
import { isRemoved } from '../space/settings'
import { layout } from '../space/thread'
import { decode } from './codec'
import type { Kept } from './codec'
import { freeze } from './freeze'
import { ABSENT, Field, Found, frame, idFound, placeFound, Purpose, read } from './map-core'
import { isStagedPlain, keep, stagedLength, unstage } from './transfer'

interface Loaded {
  /** Undefined if freezing does not protect it, so that each caller needs a copy from `kept`. */
  value: unknown
  kept: Kept | undefined
  version: number
  deadline: number
  /** The index of the stamp in the local state's words. */
  stampAt: number
  stamp: number
  bytes: number
  wasUsed: boolean
}

const MAX_BYTES = 2 ** 25
/** Roughly what an entry takes besides its key and its encoded value. */
const OVERHEAD = 200
const MISSES_KEPT = 2 ** 16
const FIRST_STAMP = layout.mapStampsOffset >> 2

export class LoadCache {
  readonly entries = new Map<string, Loaded>()
  bytes = 0
  /** Goes round the entries, and drops those that have not been used since it last came by. */
  hand: Iterator<[string, Loaded], undefined> | undefined = undefined
  /** The ids of versions that have lately been loaded while the cache was full. */
  missed: Float64Array | undefined = undefined
}

/**
 * Whether to keep the value that has just been found. To keep one costs more than to decode it, so a
 * full cache takes only those that come a second time.
 */
function admits(cache: LoadCache, bytes: number): boolean {
  if (cache.bytes + bytes <= MAX_BYTES) return true
  const missed = (cache.missed ??= new Float64Array(MISSES_KEPT))
  const place = placeFound(MISSES_KEPT)
  const before = missed[place]
  missed[place] = idFound()
  return before === missed[place]
}

function forget(cache: LoadCache, key: string, loaded: Loaded): void {
  cache.entries.delete(key)
  cache.bytes -= loaded.bytes
}

function makeRoom(cache: LoadCache, bytes: number): void {
  // An iterator that stood still would keep every table that the Map has outgrown since.
  if (cache.bytes + bytes <= MAX_BYTES) cache.hand?.next()
  while (cache.bytes + bytes > MAX_BYTES && cache.entries.size > 0) {
    const next = cache.hand?.next().value
    if (next === undefined) cache.hand = cache.entries.entries()
    else if (next[1].wasUsed) next[1].wasUsed = false
    else forget(cache, ...next)
  }
}

function copyFor(map: Access, kept: Kept): unknown {
  const value = decode(map, map.local.member.path, kept)
  freeze(value)
  return value
}

/** The key's value if it is cached and certainly current, or else undefined. */
export function tryFastLoad({ local, scope }: Access, cache: LoadCache, key: string): unknown {
  const loaded = cache.entries.get(key)
  if (loaded === undefined || scope.closed || isRemoved(local)) return undefined
  if (Atomics.load(local.words, loaded.stampAt) !== loaded.stamp) return undefined
  if (loaded.deadline !== Infinity && loaded.deadline <= Date.now()) return undefined
  loaded.wasUsed = true
  return loaded.value
}

export function load(map: Access, cache: LoadCache, key: string): unknown {
  const before = cache.entries.get(key)
  const found = read(map, key, Purpose.Load, before?.version ?? ABSENT)
  const deadline = frame[Field.Deadline]!
  // An odd stamp means that a write is under way. The even one before it will not come back.
  const stamp = frame[Field.Stamp]! & ~1
  if (before !== undefined) {
    if (found !== Found.Nothing && frame[Field.Version] === before.version) {
      if (found === Found.Number) before.value = frame[Field.Number]
      before.deadline = deadline
      before.stamp = stamp
      before.wasUsed = true
      return before.kept === undefined ? before.value : copyFor(map, before.kept)
    }
    forget(cache, key, before)
  }
  if (found === Found.Nothing) return undefined

  const isNumber = found === Found.Number
  const bytes = OVERHEAD + key.length + (isNumber ? 0 : stagedLength())
  const isKept = admits(cache, bytes)
  const loaded: Loaded = {
    value: isNumber ? frame[Field.Number] : undefined,
    kept: undefined,
    version: frame[Field.Version]!,
    deadline,
    stampAt: (map.local.at + FIRST_STAMP + frame[Field.StampIndex]!) | 0,
    stamp,
    bytes,
    wasUsed: false,
  }
  let { value } = loaded
  if (!isNumber) {
    const kept = isStagedPlain() ? undefined : keep()
    const { path } = map.local.member
    value = kept === undefined ? unstage(map, path) : decode(map, path, kept)
    if (freeze(value, kept === undefined)) loaded.value = value
    else loaded.kept = kept
  }
  if (!isKept) return value
  makeRoom(cache, bytes)
  cache.entries.set(key, loaded)
  cache.bytes += bytes
  return value
}
