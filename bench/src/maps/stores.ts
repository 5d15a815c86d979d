// SharedMap and its peers, each called in the quickest way that it offers.
import { join } from 'node:path'
import type { Region } from '../shmsync.js'
import type { Value } from './load.js'

export type Call = 'load' | 'get' | 'set' | 'increment'
export type StoreName = keyof typeof STORES

export interface Setting {
  directory: string
  region(): Region
  value: Value
  entries: number
  /** Where the Redis server listens. */
  socket?: string | undefined
}

export interface Store {
  calls: Record<Call, (key: string, value: unknown) => unknown>
  /** For a store that answers with promises: how many calls to send before awaiting them. */
  depth?: number
  /** Runs a batch of `set` calls, if it has a quicker way than one at a time. */
  together?: (batch: () => void) => void
  /** Whether each process has its own. */
  isPrivate?: boolean
}

const ROOM = 2 ** 32

async function redis({ socket, value }: Setting, depth: number): Promise<Store> {
  const { createClient, RESP_TYPES } = await import('@redis/client')
  const client = await createClient({ socket: { path: socket!, tls: false } }).connect()
  const binary = client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer })
  const get =
    value === 'object'
      ? async (key: string): Promise<unknown> => JSON.parse((await client.get(key))!)
      : value.startsWith('bytes')
        ? (key: string) => binary.get(key)
        : (key: string) => client.get(key)
  const set = (key: string, content: unknown): unknown =>
    client.set(key, value === 'object' ? JSON.stringify(content) : (content as string))
  return { calls: { load: get, get, set, increment: (key) => client.incr(key) }, depth }
}

export const STORES = {
  shmsync(setting: Setting): Store {
    const map = setting.region().map('map', { maxBytes: ROOM })
    return {
      calls: {
        load: (key) => map.load(key),
        get: (key) => map.get(key),
        set: (key, value) => map.set(key, value),
        increment: (key) => map.increment(key),
      },
    }
  },

  async 'lmdb-js'({ directory }: Setting): Promise<Store> {
    const { open } = await import('lmdb')
    const db = open<unknown, string>({
      path: join(directory, 'lmdb'),
      noSync: true,
      useWritemap: true,
      overlappingSync: false,
      sharedStructuresKey: Symbol.for('structures'),
      mapSize: ROOM,
    })
    const get = (key: string): unknown => db.get(key)
    const set = (key: string, value: unknown): unknown => db.putSync(key, value)
    // Returning nothing, since lmdb-js would wait for a promise before it commits.
    const together = (batch: () => void): void =>
      db.transactionSync(() => {
        batch()
      })
    const increment = (key: string): number => {
      let sum = 0
      together(() => set(key, (sum = (get(key) as number) + 1)))
      return sum
    }
    return { calls: { load: get, get, set, increment }, together }
  },

  async 'lru-cache'({ entries }: Setting): Promise<Store> {
    const { LRUCache } = await import('lru-cache')
    const cache = new LRUCache<string, object | number>({ max: entries })
    const get = (key: string): unknown => cache.get(key)
    const set = (key: string, value: unknown): unknown => cache.set(key, value as object)
    const increment = (key: string): unknown => set(key, (get(key) as number) + 1)
    return { calls: { load: get, get, set, increment }, isPrivate: true }
  },

  Redis: (setting: Setting) => redis(setting, 1),
  'Redis by 64': (setting: Setting) => redis(setting, 64),
}
