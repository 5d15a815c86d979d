// The pool's tasks. Piscina cancels a running task by terminating its thread, at any instruction.
import { workerData } from 'piscina'
import { Once, RWMutex } from 'shmsync'

/** @type {import('./pool.mjs').Shared} */
const shared = workerData
const { source, prices } = shared
const filled = Once.from(shared.filled)
// A writer that was terminated may have left some prices old and some new.
const lock = RWMutex.from(shared.lock, { recover: async () => prices.set(await download()) })

/** @returns {Promise<number[]>} */
async function download() {
  const response = await fetch(source)
  if (!response.ok) throw new Error(`The price list failed with status ${response.status}`)
  const list = await response.json()
  if (Array.isArray(list) && list.length === prices.length) return list
  throw new Error(`The price list must be an array of ${prices.length} prices`)
}

/** Replaces the table. Readers wait for the copy, and not for the download. */
export async function reload() {
  const list = await download()
  await lock.withLockAsync(() => prices.set(list))
}

/**
 * The price of a basket, all from one version of the table.
 * @param {number[]} products
 * @returns {Promise<number>}
 */
export async function quote(products) {
  await filled.doAsync(reload)
  return lock.withRLockAsync(() => products.reduce((sum, product) => sum + prices[product], 0))
}
