// The configuration: the primary publishes a file's contents, and every worker reads them.
import { readFileSync, watchFile } from 'node:fs'

export const SLOTS = 1024

/** @typedef {{ slot: number, limit: number }} Client A client keeps its slot from one reload to the next. */
/** @typedef {{ windowMs: number, clients: Record<string, Client> }} Config Clients by API key. */

/**
 * @param {string} file
 * @returns {Config}
 */
function read(file) {
  /** @type {Config} */
  const config = JSON.parse(readFileSync(file, 'utf8'))
  if (!Number.isInteger(config.windowMs) || config.windowMs < 1) {
    throw new RangeError('windowMs must be a whole number, 1 or more')
  }
  for (const { slot, limit } of Object.values(config.clients)) {
    if (!Number.isInteger(slot) || slot < 0 || slot >= SLOTS || !Number.isInteger(limit)) {
      throw new RangeError(`each client needs a whole limit, and a slot from 0 to ${SLOTS - 1}`)
    }
  }
  return config
}

/**
 * Stores the file in `config`, now and whenever it changes.
 * @param {string} file
 * @param {import('shmsync').SharedValue<Config>} config
 */
export function publish(file, config) {
  config.store(read(file))
  watchFile(file, { interval: 250, persistent: false }, () => {
    try {
      config.store(read(file))
      console.log('Reloaded the config')
    } catch (error) {
      console.log(`Kept the old config: ${String(error)}`)
    }
  })
}
