// Does jobs, the urgent ones first, until there are none left or it is asked to stop.
import { setTimeout as sleep } from 'node:timers/promises'
import { withSelectedAsync } from 'shmsync'
import { openQueue } from './queue.mjs'

const MAX_ATTEMPTS = 3

const { region, urgent, routine, results } = openQueue(process.argv[2])

// A signal ends the wait for a job, and never a job that has begun.
const stop = new AbortController()
for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => stop.abort())

/**
 * @param {import('./queue.mjs').Job} job
 * @param {number} attempt
 */
async function perform(job, attempt) {
  // Otherwise a job that always kills its worker would be handed round for ever.
  if (attempt > MAX_ATTEMPTS) throw new Error(`it killed ${MAX_ATTEMPTS} workers`)
  await sleep(job.milliseconds)
  if (job.crashes && attempt === 1) process.kill(process.pid, 'SIGKILL')
}

/**
 * If this process dies before this ends, another worker gets the job.
 * @param {import('./queue.mjs').Job} job
 * @param {{ attempt: number }} delivery
 */
async function handle(job, { attempt }) {
  const error = await perform(job, attempt).catch((/** @type {Error} */ error) => error)
  await results.sendAsync({ id: job.id, attempt, error: error ?? undefined })
  return true
}

try {
  while (await withSelectedAsync([urgent, routine], handle, { signal: stop.signal }));
} catch (error) {
  if (error !== stop.signal.reason) throw error
}
region.close()
