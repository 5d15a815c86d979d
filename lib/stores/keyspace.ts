// The part of a map that belongs to one store.
import { SharedMap } from '../index'

export interface StoreOptions {
  /** Keeps this store's keys apart from those of others on the same map. */
  prefix?: string | undefined
}

/** The length of a map's longest key. Only the keys that have been shortened are this long. */
const LONGEST = 1024
const LONGEST_PREFIX = 256
/** No prefix has it, so no store's keys begin like another's, even for `a` and `ab`. */
const END_OF_PREFIX = '\0'

/** Checks what a store is made from, and gives its prefix. */
export function checkStore(
  map: unknown,
  options: StoreOptions,
  defaultPrefix: string,
  ownOptions: string[] = [],
): string {
  if (!(map instanceof SharedMap)) {
    throw new TypeError('A store is made from a SharedMap, such as Region.open("app").map("name")')
  }
  if (typeof options !== 'object' || options === null) {
    throw new TypeError("A store's options must be an object, such as { prefix: 'name' }")
  }
  const unknown = Object.keys(options).find((key) => key !== 'prefix' && !ownOptions.includes(key))
  if (unknown !== undefined) throw new TypeError(`Unknown option ${JSON.stringify(unknown)}`)
  const { prefix = defaultPrefix } = options
  if (typeof prefix !== 'string' || prefix.includes(END_OF_PREFIX)) {
    throw new TypeError('prefix must be a string with no NUL character')
  }
  if (prefix.length > LONGEST_PREFIX) {
    throw new RangeError(`prefix has at most ${LONGEST_PREFIX} characters, not ${prefix.length}`)
  }
  return prefix
}

export class Keyspace {
  readonly #map: SharedMap
  readonly #start: string

  constructor(map: SharedMap, prefix: string) {
    this.#map = map
    this.#start = prefix + END_OF_PREFIX
  }

  /** Whether the map's key for `key` is a digest. Keys come from the network, at any length. */
  isShortened(key: string): boolean {
    return this.#start.length + key.length >= LONGEST
  }

  /** The map's key for one of the store's. */
  of(key: string): string {
    const whole = this.#start + key
    if (whole.length < LONGEST) return whole
    const { hash } = require('node:crypto') as typeof import('node:crypto')
    const digest = hash('sha256', Buffer.from(whole, 'utf16le'))
    return whole.slice(0, LONGEST - digest.length) + digest
  }

  /** Each of the store's keys, after the map's key for it. */
  *keys(): Generator<[stored: string, key: string]> {
    for (const stored of this.#map.keys()) {
      if (stored.startsWith(this.#start)) yield [stored, stored.slice(this.#start.length)]
    }
  }

  clear(): void {
    for (const [stored] of this.keys()) this.#map.delete(stored)
  }
}
