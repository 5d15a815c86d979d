// From what the contenders report of one run, in any language, to its figures.
import { mean, min, quantile, sum } from 'simple-statistics'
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
  /** Further figures, of which the team's is the greatest. */
  worst?: Metrics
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
  const worst: Record<string, number> = {}
  for (const [metric, value] of reports.flatMap((report) => Object.entries(report.worst ?? {}))) {
    worst[metric] = Math.max(value, worst[metric] ?? value)
  }
  return {
    rate: (1000 * sum(counts)) / elapsedMs,
    ...(losesUpdates && { lostUpdates: writes - counter }),
    cpu: (100 * cpuMs) / elapsedMs,
    ...(sum(counts) > 0 && { smallestShare: (100 * min(counts)) / mean(counts) }),
    ...(waits.length > 0 && { waitP99: quantile(waits, 0.99) }),
    ...worst,
  }
}
