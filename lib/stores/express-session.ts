// `shmsync/express-session`. A session is its JSON text, as in that library's other stores, and
// expires with its cookie.
import { nextTick } from 'node:process'
import { Store } from 'express-session'
import type { SessionData } from 'express-session'
import { RegionError } from '../index'
import type { SharedMap } from '../index'
import { checkStore, Keyspace } from './keyspace'
import type { StoreOptions } from './keyspace'

export interface SessionStoreOptions extends StoreOptions {
  /** The milliseconds that an idle session lasts if its cookie has no expiry. The default is a day. */
  ttl?: number | undefined
}

type Callback<T = void> = (error: Error | null, result?: T) => void
type Defer = (callback: () => void) => void

const DAY = 86_400_000
/** A deadline is a little later than its cookie's expiry, since the map reads the clock again. */
const CLOCK_SLACK = 1000

/** Does `action` now, and calls back later, as callers expect. With no callback, a failure throws. */
function answer<T>(
  callback: Callback<T> | undefined,
  action: () => T,
  defer: Defer = nextTick,
): void {
  let result: T
  try {
    result = action()
  } catch (error) {
    if (callback === undefined) throw error
    return defer(() => callback(error as Error))
  }
  if (callback !== undefined) defer(() => callback(null, result))
}

/** A store for express-session, whose sessions are the same for all who share the map. */
export class SessionStore extends Store {
  readonly prefix: string
  readonly #map: SharedMap<string>
  readonly #keys: Keyspace
  readonly #ttl: number

  constructor(map: SharedMap, options: SessionStoreOptions = {}) {
    super()
    this.prefix = checkStore(map, options, 'sess:', ['ttl'])
    const { ttl = DAY } = options
    if (typeof ttl !== 'number' || !(ttl > 0)) {
      throw new RangeError(`ttl must be a number of milliseconds above 0, not ${String(ttl)}`)
    }
    this.#map = map as SharedMap<string>
    this.#keys = new Keyspace(map, this.prefix)
    this.#ttl = ttl
  }

  // As with the library's own store, a busy server then reads all the requests that are ready before
  // it answers any, which takes less CPU than serving each from start to end.
  override get(id: string, callback: Callback<SessionData | null>): void {
    answer(callback, () => this.#read(this.#keys.of(id)), setImmediate)
  }

  override set(id: string, session: SessionData, callback?: Callback): void {
    answer(callback, () => {
      const stored = this.#keys.of(id)
      const ttl = this.#timeLeft(session)
      if (ttl <= 0) this.#map.delete(stored)
      else this.#map.set(stored, JSON.stringify(session), { ttl })
    })
  }

  /** Saves the cookie alone, so it neither undoes another request's changes nor a logout. */
  override touch(id: string, session: SessionData, callback?: Callback): void {
    answer(callback, () => {
      const stored = this.#keys.of(id)
      const ttl = this.#timeLeft(session)
      if (ttl <= 0) this.#map.delete(stored)
      else if (this.#map.expire(stored, ttl)) this.#saveCookie(stored, session)
    })
  }

  override destroy(id: string, callback?: Callback): void {
    answer(callback, () => void this.#map.delete(this.#keys.of(id)))
  }

  /** Gives the sessions by id. */
  override all(callback: Callback<Record<string, SessionData>>): void {
    answer(callback, () => {
      const sessions = this.#keys.keys().map(([stored, id]) => [id, this.#read(stored)])
      return Object.fromEntries(sessions.filter(([, session]) => session !== null))
    })
  }

  override length(callback: Callback<number>): void {
    answer(callback, () => this.#keys.keys().reduce((count) => count + 1, 0))
  }

  override clear(callback?: Callback): void {
    answer(callback, () => this.#keys.clear())
  }

  #read(stored: string): SessionData | null {
    const text = this.#map.get(stored)
    if (text === undefined) return null
    const session = JSON.parse(text) as { cookie?: { expires?: string | null } }
    // On a full map, `touch` moves the deadline and cannot save the cookie. Saving the session later
    // with its old expiry would end it.
    if (session.cookie?.expires) {
      const deadline = this.#map.expiresAt(stored) ?? 0
      if (deadline > Date.parse(session.cookie.expires) + CLOCK_SLACK && deadline < Infinity)
        session.cookie.expires = new Date(deadline).toISOString()
    }
    return session as SessionData
  }

  #timeLeft(session: SessionData): number {
    const expires = session.cookie?.expires
    return expires ? new Date(expires).getTime() - Date.now() : this.#ttl
  }

  #saveCookie(stored: string, { cookie }: SessionData): void {
    try {
      this.#map.update(stored, (text) => text && JSON.stringify({ ...JSON.parse(text), cookie }))
    } catch (error) {
      // The session's deadline has moved already, so a full map keeps its users logged in.
      if (!(error instanceof RegionError && error.code === 'ERR_SYNC_REGION_FULL')) throw error
    }
  }
}
