// From what the contenders report of one run, in any language, to its figures.
import { max, mean, min, quantile, sum } from 'simple-statistics'
import type { Metrics } from './model.js'

/** Few enough that reading the clock does not show in the rate. */
const TIMED_OPERATIONS = 2000

export interface Report {
  /** Operations that finished inside the window. Absent if this contender only serves others. */
  operations?: number | undefined
  /** What this contender added to the counter. */
  writes: number
  /** Sampled waits, in milliseconds. */
  waits: number[]
  loopDelayP99?: number
}

export interface Outcome {
  reports: Report[]
  /** How much the counter grew. */
  counter: number
  elapsedMs: number
  cpuMs: number
}

/** One operation in how many to time, given the rate of the run before, if there was one. */
export function strideFor(rate: number, windowMs: number): number {
  const stride = rate > 0 ? (rate * windowMs) / 1000 / TIMED_OPERATIONS : 100
  // Odd, so as not to fall in step with a pattern such as one write in ten.
  return stride | 1
}

/** Throws if the counter is wrong, unless the lock is known to lose updates: those are counted. */
export function summarize(outcome: Outcome, losesUpdates = false): Metrics & { rate: number } {
  const { reports, counter, elapsedMs, cpuMs } = outcome
  const writes = sum(reports.map((report) => report.writes))
  if (counter !== writes && !losesUpdates) {
    throw new Error(`the counter is ${counter} after ${writes} updates`)
  }

  const counts = reports.flatMap((report) => report.operations ?? [])
  const waits = reports.flatMap((report) => report.waits)
  const delays = reports.flatMap((report) => report.loopDelayP99 ?? [])
  return {
    rate: (1000 * sum(counts)) / elapsedMs,
    ...(losesUpdates && { lostUpdates: writes - counter }),
    cpu: (100 * cpuMs) / elapsedMs,
    ...(sum(counts) > 0 && { smallestShare: (100 * min(counts)) / mean(counts) }),
    ...(waits.length > 0 && { waitP50: quantile(waits, 0.5), waitP99: quantile(waits, 0.99) }),
    ...(delays.length > 0 && { loopDelayP99: max(delays) }),
  }
}
