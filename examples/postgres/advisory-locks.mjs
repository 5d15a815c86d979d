// Locks by key across hosts, on PostgreSQL 14 or later. A host's callers queue on a KeyedMutex
// first, so the database sees one connection a key from each host, however many are waiting.
import pg from 'pg'
import { TimeoutError } from 'shmsync'

/** @import { AsyncLocker, AsyncWaitOptions, KeyedMutex } from 'shmsync' */

const LOCK_NOT_AVAILABLE = '55P03'

export class AdvisoryLocks {
  /**
   * @param {KeyedMutex} local Shared by the processes of this host.
   * @param {pg.PoolConfig} [config] By default, from PGHOST and the other PG variables.
   */
  constructor(local, config) {
    this.local = local
    // A pool of its own, with no cap, so that a holder never waits for a waiter's connection.
    this.pool = new pg.Pool({ connectionTimeoutMillis: 10_000, ...config, max: Infinity })
    // A broken connection fails its next query, which is where it is reported.
    this.pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}))
  }

  /**
   * Stands in for `KeyedMutex.locker(key)`.
   * @param {string} key
   * @returns {AsyncLocker}
   */
  locker(key) {
    return {
      withLockAsync: async (fn, options) => {
        const release = await this.#acquire(key, options)
        try {
          return await fn()
        } finally {
          await release()
        }
      },
      lockAsync: async (options) => {
        const release = await this.#acquire(key, options)
        /** @type {Promise<void> | undefined} */
        let released
        const unlock = () => (released ??= release())
        return { unlock, [Symbol.dispose]: () => void unlock() }
      },
    }
  }

  /**
   * @param {string} key
   * @param {AsyncWaitOptions} [options]
   * @returns {Promise<() => Promise<void>>} Releases, and rejects if the lock was lost meanwhile.
   */
  async #acquire(key, options = {}) {
    if ('recover' in options) throw new TypeError('PostgreSQL cannot tell when to run recover')
    const deadline = performance.now() + (options.timeout ?? Infinity)
    const guard = await this.local.lockAsync(key, { ...options, recover: 'ignore' })
    const client = await this.#lockInDatabase(key, deadline, options.signal).catch((error) => {
      guard.unlock()
      throw error
    })
    return async () => {
      try {
        await client.query('SELECT pg_advisory_unlock_all()')
        client.release()
      } catch (cause) {
        client.release(true)
        throw new Error(`The lock on ${JSON.stringify(key)} was lost while held`, { cause })
      } finally {
        guard.unlock()
      }
    }
  }

  /**
   * @param {string} key
   * @param {number} deadline
   * @param {AbortSignal} [signal]
   * @returns {Promise<pg.PoolClient>} The connection that holds the lock.
   */
  async #lockInDatabase(key, deadline, signal) {
    const client = await this.pool.connect()
    const hangUp = () => void client.end()
    signal?.addEventListener('abort', hangUp)
    try {
      signal?.throwIfAborted()
      const left = Math.max(1, Math.ceil(deadline - performance.now()))
      // Without the check, a waiter that hung up or was killed would stay in the database's queue.
      await client.query(
        `SET client_connection_check_interval = 250; SET lock_timeout = ${left < 2 ** 31 ? left : 0}`,
      )
      await client.query('SELECT pg_advisory_lock(hashtextextended($1, 0))', [key])
      signal?.throwIfAborted()
      return client
    } catch (error) {
      client.release(true) // closing it also frees a lock that was granted at the last moment
      signal?.throwIfAborted()
      if (!(error instanceof pg.DatabaseError && error.code === LOCK_NOT_AVAILABLE)) throw error
      throw new TimeoutError(`Timed out waiting for ${JSON.stringify(key)} in PostgreSQL`)
    } finally {
      signal?.removeEventListener('abort', hangUp)
    }
  }
}
