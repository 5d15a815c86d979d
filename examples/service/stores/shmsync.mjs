// One host: shared memory, with no server to run.
import { RateLimitStore } from 'shmsync/express-rate-limit'
import { SessionStore } from 'shmsync/express-session'
import { KeyvStore } from 'shmsync/keyv'
import { region } from '../shared.mjs'

export const limits = new RateLimitStore(region.map('limits'))
export const sessions = new SessionStore(region.map('sessions'))
// Only the cache may drop entries when it is full, so it has a map of its own.
export const cache = new KeyvStore(region.map('cache', { evict: true }))
