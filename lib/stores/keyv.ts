// `shmsync/keyv`. A failure is a rejection, which Keyv reports as an error event.
import { EventEmitter } from 'node:events'
import { keyvStorageCapability } from 'keyv'
import type {
  KeyvStorageAdapter,
  KeyvStorageCapability,
  KeyvStorageEntry,
  KeyvStorageGetResult,
} from 'keyv'
import type { SharedMap } from '../index'
import { checkStore, Keyspace } from './keyspace'
import type { StoreOptions } from './keyspace'

export type KeyvStoreOptions = StoreOptions

/** What is stored under a shortened key, so that iteration can give the whole key. */
interface Labelled {
  key: string
  value: unknown
}

const LONGEST_NAMESPACE = 512

/** A storage adapter for Keyv, whose entries are the same for all who share the map. */
export class KeyvStore extends EventEmitter implements KeyvStorageAdapter {
  readonly prefix: string
  readonly #map: SharedMap
  #namespace: string | undefined
  #keys!: Keyspace

  /** Each Keyv needs a store of its own, because it sets the store's namespace. */
  constructor(map: SharedMap, options: KeyvStoreOptions = {}) {
    super()
    this.prefix = checkStore(map, options, 'keyv:')
    this.#map = map
    this.namespace = undefined
  }

  get namespace(): string | undefined {
    return this.#namespace
  }

  set namespace(namespace: string | undefined) {
    // In quotes, so that no namespace's keys begin like another's.
    const quoted = JSON.stringify(namespace ?? '')
    if (quoted.length > LONGEST_NAMESPACE) {
      throw new RangeError(`A namespace has at most ${LONGEST_NAMESPACE} characters as JSON`)
    }
    this.#namespace = namespace
    this.#keys = new Keyspace(this.#map, this.prefix + quoted)
  }

  get capabilities(): KeyvStorageCapability {
    return keyvStorageCapability(this)
  }

  async get<Value>(key: string): Promise<KeyvStorageGetResult<Value>> {
    return this.#read(key)
  }

  async getMany<Value>(keys: string[]): Promise<KeyvStorageGetResult<Value | undefined>[]> {
    return keys.map((key) => this.#read(key))
  }

  async has(key: string): Promise<boolean> {
    return this.#map.has(this.#keys.of(key))
  }

  async hasMany(keys: string[]): Promise<boolean[]> {
    return keys.map((key) => this.#map.has(this.#keys.of(key)))
  }

  /** With no `expires`, the entry gets the map's own `ttl`, if it has one. */
  async set(key: string, value: unknown, expires?: number): Promise<boolean> {
    return this.#write(key, value, expires)
  }

  async setMany<Value>(entries: KeyvStorageEntry<Value>[]): Promise<boolean[]> {
    return entries.map(({ key, value, expires }) => this.#write(key, value, expires))
  }

  async delete(key: string): Promise<boolean> {
    return this.#map.delete(this.#keys.of(key))
  }

  async deleteMany(keys: string[]): Promise<boolean[]> {
    return keys.map((key) => this.#map.delete(this.#keys.of(key)))
  }

  /** Deletes the entries of this namespace alone, or with none, those that have none. */
  async clear(): Promise<void> {
    this.#keys.clear()
  }

  async *iterator<Value>(): AsyncGenerator<(string | Awaited<Value> | undefined)[], void> {
    const keys = this.#keys
    for (const [stored, key] of keys.keys()) {
      const found = this.#map.get(stored)
      if (found === undefined) continue
      const entry = keys.isShortened(key) ? (found as Labelled) : { key, value: found }
      yield [entry.key, entry.value as Awaited<Value>]
    }
  }

  /** Does nothing: the map belongs to whoever made it. */
  async disconnect(): Promise<void> {}

  #read<Value>(key: string): KeyvStorageGetResult<Value> {
    const found = this.#map.get(this.#keys.of(key))
    const value = this.#keys.isShortened(key) ? (found as Labelled | undefined)?.value : found
    return value as KeyvStorageGetResult<Value>
  }

  #write(key: string, value: unknown, expires: number | undefined): true {
    const stored = this.#keys.of(key)
    const ttl = expires === undefined ? undefined : expires - Date.now()
    const entry = this.#keys.isShortened(key) ? ({ key, value } satisfies Labelled) : value
    if (ttl !== undefined && ttl <= 0) this.#map.delete(stored)
    else this.#map.set(stored, entry, { ttl })
    return true
  }
}
