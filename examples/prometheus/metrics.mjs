// Turns this thread's waits and recoveries into Prometheus metrics. Import it once.
import { subscribe } from 'node:diagnostics_channel'
import { Counter, Histogram } from 'prom-client'

const waits = new Histogram({
  name: 'shmsync_wait_seconds',
  help: 'Time spent waiting, by calls that had to wait',
  labelNames: ['kind', 'lock', 'outcome'],
  buckets: [0.0001, 0.001, 0.01, 0.1, 1, 10],
})
const recoveries = new Counter({
  name: 'shmsync_recoveries_total',
  help: 'Abandoned locks that were recovered',
  labelNames: ['kind', 'lock'],
})

/**
 * Keys, and the ids of locks that have no name, would make time series without end.
 * @param {import('shmsync').EventSubject} event
 */
const labelsOf = ({ kind, name, region }) => ({ kind, lock: region === null ? 'unnamed' : name })

subscribe('shmsync:contention', (/** @type {import('shmsync').ContentionEvent} */ event) => {
  waits.observe({ ...labelsOf(event), outcome: event.outcome }, event.waitedMs / 1000)
})
subscribe('shmsync:recovery', (/** @type {import('shmsync').RecoveryEvent} */ event) => {
  recoveries.inc(labelsOf(event))
})
