import { Region } from 'shmsync'

/** @typedef {{ id: string, milliseconds: number, queuedAt: Date, crashes?: boolean }} Job */
/** @typedef {{ id: string, attempt: number, error?: Error }} Result */

/**
 * The queue outlasts its processes, so jobs that one run leaves are there for the next.
 * @param {string} name a region's name or path
 */
export function openQueue(name) {
  const region = Region.open(name)
  return {
    region,
    /** @type {import('shmsync').Channel<Job>} */
    urgent: region.channel('urgent', { capacity: 1000 }),
    /** @type {import('shmsync').Channel<Job>} */
    routine: region.channel('routine', { capacity: 1000 }),
    /** @type {import('shmsync').Channel<Result>} */
    results: region.channel('results'),
  }
}
