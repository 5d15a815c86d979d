// The quick test of whether JSON can carry a value, which most values pass.
import { builtInOf, isBare } from './built-ins'

/** How deeply a value may be nested. Serialisers recurse, and so do most programs that read it. */
export const MAX_DEPTH = 1000

/** The objects that a walk has met. Most values have few, and a short list is quicker than a Set. */
export class Seen {
  readonly #few: object[] = []
  #many: Set<object> | undefined

  /** False if it has been met before. */
  add(object: object): boolean {
    if (this.#many !== undefined) return this.#many.size < this.#many.add(object).size
    if (this.#few.includes(object)) return false
    if (this.#few.push(object) > 32) this.#many = new Set(this.#few)
    return true
  }
}

export function symbolKeyOf(object: object): symbol | undefined {
  for (const key of Object.getOwnPropertySymbols(object)) {
    if (Object.prototype.propertyIsEnumerable.call(object, key)) return key
  }
  return undefined
}

/** Whether an array has an element at every index, and no other properties. */
export function isDense(array: unknown[]): boolean {
  if (Object.values(array).length !== array.length) return false
  for (let index = 0; index < array.length; index++) if (!(index in array)) return false
  return true
}

/** Takes from `room` no more than the value's JSON would need. Below zero means no. */
function measure(value: unknown, room: number, depth: number, seen: Seen | undefined): number {
  if (typeof value === 'string') return room - value.length - 2
  if (typeof value === 'number')
    return Number.isFinite(value) && !Object.is(value, -0) ? room - 1 : -1
  if (typeof value === 'boolean' || value === null) return room - 4
  if (typeof value !== 'object' || depth === MAX_DEPTH) return -1

  const builtIn = builtInOf(value)
  if (builtIn !== 'Object' && builtIn !== 'Array') return -1
  if (typeof (value as { toJSON?: unknown }).toJSON === 'function') return -1
  if (seen !== undefined && (!seen.add(value) || isBare(value))) return -1

  room -= 2
  if (Array.isArray(value)) {
    // A hole reads as undefined, which fails.
    for (let index = 0; index < value.length && room >= 0; index++)
      room = measure(value[index], room, depth + 1, seen)
    if (room >= 0 && Object.values(value).length !== value.length) return -1
  } else {
    for (const key in value) {
      room = measure((value as Record<string, unknown>)[key], room - key.length, depth + 1, seen)
      if (room < 0) return -1
    }
  }
  return room < 0 || symbolKeyOf(value) !== undefined ? -1 : room
}

/** Whether JSON gives the value back exactly. It gives up on one that needs over `maxBytes`. */
export function isJsonTree(value: unknown, maxBytes: number): boolean {
  return measure(value, maxBytes, 0, new Seen()) >= 0
}

/**
 * As `isJsonTree`, but lets JSON make two objects of one that appears twice, and give a prototype
 * to an object that has none.
 */
export function isJsonContent(value: unknown, maxBytes: number): boolean {
  return measure(value, maxBytes, 0, undefined) >= 0
}
