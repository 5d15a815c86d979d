// An exact limit: `limit` requests in a window that starts with a client's first request.
import { SLOTS } from './config.mjs'

/** @typedef {import('./config.mjs').Client} Client */
/**
 * Counts a request. Gives how many the client has left after it, or -1 if it is refused.
 * @typedef {(client: Client, windowMs: number) => number | Promise<number>} Limiter
 */

/**
 * The counting, with no lock.
 * @param {Float64Array} used
 * @param {Float64Array} windowEnds
 * @returns {(client: Client, windowMs: number) => number}
 */
export function counter(used, windowEnds) {
  return ({ slot, limit }, windowMs) => {
    const now = Date.now()
    if (now >= windowEnds[slot]) {
      // In this order, a worker killed between the two leaves the next one to do both again.
      used[slot] = 0
      windowEnds[slot] = now + windowMs
    }
    return used[slot] < limit ? limit - ++used[slot] : -1
  }
}

/**
 * @param {import('shmsync').Region} region
 * @returns {Limiter}
 */
export function sharedLimiter(region) {
  const count = counter(
    region.array('used', Float64Array, SLOTS),
    region.array('window-ends', Float64Array, SLOTS),
  )
  const mutex = region.mutex('limiter', { recover: 'ignore' })
  // The section is a few instructions long, so blocking for it costs less than a promise would.
  return (client, windowMs) => mutex.withLock(() => count(client, windowMs))
}
