// A Piscina pool whose workers share one price table, instead of holding a copy each.
import { Piscina } from 'piscina'
import { Once, RWMutex } from 'shmsync'

/**
 * @typedef {object} Shared What every worker is given.
 * @property {string} source A URL that gives the prices as a JSON array.
 * @property {Float64Array} prices
 * @property {import('shmsync').Handle<'RWMutex'>} lock
 * @property {import('shmsync').Handle<'Once'>} filled
 */

/**
 * @param {string} source
 * @param {number} products
 */
export function createPool(source, products) {
  /** @type {Shared} */
  const workerData = {
    source,
    prices: new Float64Array(new SharedArrayBuffer(products * Float64Array.BYTES_PER_ELEMENT)),
    lock: new RWMutex().handle,
    filled: new Once({ retry: true }).handle, // a failed download is tried again by the next task
  }
  const filename = new URL('worker.mjs', import.meta.url).href
  return new Piscina({ filename, workerData, minThreads: 3, maxThreads: 3 })
}
