// For comparison: the same limit without shared memory. Workers ask the primary, which counts.
import cluster from 'node:cluster'
import { SLOTS } from './config.mjs'
import { counter } from './limiter.mjs'

/** Runs in the primary. */
export function answerWorkers() {
  const count = counter(new Float64Array(SLOTS), new Float64Array(SLOTS))
  cluster.on('message', (worker, { client, windowMs }) => {
    worker.send(count(client, windowMs), () => {}) // the worker may have died since it asked
  })
}

/** @returns {import('./limiter.mjs').Limiter} */
export function ipcLimiter() {
  /** @type {((remaining: number) => void)[]} Answers come in the order of the questions. */
  const waiting = []
  process.on('message', (remaining) => waiting.shift()?.(Number(remaining)))
  return (client, windowMs) =>
    new Promise((resolve) => {
      waiting.push(resolve)
      process.send?.({ client, windowMs })
    })
}
