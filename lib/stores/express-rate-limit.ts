// `shmsync/express-rate-limit`. A client is one number in the map, which expires with its window.
import type { ClientRateLimitInfo, Options, Store } from 'express-rate-limit'
import type { SharedMap } from '../index'
import { checkStore, Keyspace } from './keyspace'
import type { StoreOptions } from './keyspace'

export type RateLimitStoreOptions = StoreOptions

/** A store for express-rate-limit, whose counts are exact across all who share the map. */
export class RateLimitStore implements Store {
  readonly localKeys: boolean = false
  readonly prefix: string
  readonly #map: SharedMap<number>
  readonly #keys: Keyspace
  #window: { ttl: number } | undefined

  /** Each limiter needs a store of its own, with a `prefix` or a map of its own. */
  constructor(map: SharedMap, options: RateLimitStoreOptions = {}) {
    this.prefix = checkStore(map, options, 'rl:')
    this.#map = map as SharedMap<number>
    this.#keys = new Keyspace(map, this.prefix)
  }

  init({ windowMs }: Pick<Options, 'windowMs'>): void {
    this.#window = { ttl: windowMs }
  }

  async get(key: string): Promise<ClientRateLimitInfo | undefined> {
    const stored = this.#keys.of(key)
    const end = this.#map.expiresAt(stored)
    const hits = this.#map.get(stored)
    return hits === undefined ? undefined : this.#describe(stored, hits, end)
  }

  async increment(key: string): Promise<ClientRateLimitInfo> {
    if (this.#window === undefined) {
      throw new Error('The store has no window yet: give it to rateLimit(), which calls init()')
    }
    const stored = this.#keys.of(key)
    const end = this.#map.expiresAt(stored)
    const hits = this.#map.increment(stored, 1, this.#window)
    return this.#describe(stored, hits, hits > 1 ? end : undefined)
  }

  /** Never goes below 0, and starts no window. */
  async decrement(key: string): Promise<void> {
    this.#map.update(this.#keys.of(key), (hits) => hits && hits - 1)
  }

  async resetKey(key: string): Promise<void> {
    this.#map.delete(this.#keys.of(key))
  }

  async resetAll(): Promise<void> {
    this.#keys.clear()
  }

  /** Does nothing: there is no timer, and the counts belong to the other instances too. */
  shutdown(): void {}

  /**
   * `end` was read before the hits, so that a client who is refused as one window ends is not told to
   * wait out the next.
   */
  #describe(stored: string, totalHits: number, end: number | undefined): ClientRateLimitInfo {
    return { totalHits, resetTime: new Date(end ?? this.#map.expiresAt(stored) ?? Date.now()) }
  }
}
