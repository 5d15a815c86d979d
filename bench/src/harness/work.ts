const sink = new Int32Array(1)

/** Burns CPU without touching shared memory or the clock. */
export function spin(turns: number): void {
  let state = sink[0]!
  for (let turn = 0; turn < turns; turn++) state = (Math.imul(state, 1664525) + 1013904223) | 0
  sink[0] = state
}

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
