import { addon } from './addon.js'

/**
 * The work around a lock. It is in C++, because a loop in JavaScript is several times slower in one of
 * V8's compilers than in another, and contestants would do different work.
 */
export const { spin } = addon

let turnsPerNs: number | undefined

/** Calibrated once, by the fastest of many tries, so that we and the peers do the same work. */
export function turnsFor(nanoseconds: number): number {
  const TURNS = 100_000
  turnsPerNs ??= Math.max(
    ...Array.from({ length: 300 }, () => {
      const start = performance.now()
      spin(TURNS)
      return TURNS / ((performance.now() - start) * 1e6)
    }),
  )
  return Math.round(nanoseconds * turnsPerNs)
}

export function cpuMs(): number {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000
}

/** A clock that all processes share. */
export function hostClockMs(): number {
  return Number(process.hrtime.bigint()) / 1e6
}
