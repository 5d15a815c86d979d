// What makes `get()` quick for a small value that is read again and again: a copy of a decoded value
// costs a fraction of decoding it. The core is still asked every time, and names the entry's version.
import type { Access } from '../space/local'
import { idFound, placeFound } from './map-core'
import { isStagedPlain, stagedLength, unstage } from './transfer'

const PLACES = 2 ** 13
/** With `PLACES`, this bounds the memory. It bounds the depth of a copy too. */
const MAX_BYTES = 512

/** Each version of an entry has one place, which it shares with others. */
export class Templates {
  /** The id of the version that was last seen. Negative if it may go. */
  readonly ids = new Float64Array(PLACES)
  /** Its value, from the second time that it is seen. No caller is ever given an object of these. */
  readonly values = Array.from<unknown>({ length: PLACES })
}

/** For a value that JSON has made. A spread keeps a key named `__proto__` as an own key. */
function copyOf(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) return value.map(copyOf)
  const copy: Record<string, unknown> = { ...value }
  for (const key in copy) {
    const part = copy[key]
    if (typeof part === 'object' && Object.hasOwn(copy, key)) copy[key] = copyOf(part)
  }
  return copy
}

/** A fresh copy of the value that the core has just copied out. */
export function freshValue(map: Access<{ templates: Templates | undefined }>): unknown {
  const { path } = map.local.member
  if (stagedLength() > MAX_BYTES || !isStagedPlain()) return unstage(map, path)
  const { ids, values } = (map.state.templates ??= new Templates())
  const id = idFound()
  const place = placeFound(PLACES)

  const resident = ids[place]!
  if (Math.abs(resident) === id) {
    ids[place] = id
    return copyOf((values[place] ??= unstage(map, path)))
  }
  // A template gives way only to the second stranger in a row.
  if (resident > 0 && values[place] !== undefined) {
    ids[place] = -resident
  } else {
    ids[place] = id
    values[place] = undefined
  }
  return unstage(map, path)
}
