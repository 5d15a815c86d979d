// The vocabulary of the benchmarks: a row compares trials, and a trial yields metrics.

export const UNITS = {
  rate: '/s',
  waitP99: 'ms',
  longestWait: 'ms',
  loopDelayP99: 'ms',
  longestPause: 'ms',
  /** Turns of a caller's event loop before it had the lock. */
  loopTurns: 'count',
  time: 'ms',
  asyncTime: 'ms',
  /** Of one core. */
  cpu: '%',
  /** The operations of the contender that made fewest, against an even share. */
  smallestShare: '%',
  /** The reads of a cache that found nothing. */
  missRate: '%',
  bytes: 'B',
  atomicCalls: 'count',
  nativeCalls: 'count',
  lostUpdates: 'count',
} as const

export type Metric = keyof typeof UNITS
export type Metrics = Partial<Record<Metric, number>>

/** A trial that is set up and warm. It uses no CPU between samples, while others take their turn. */
export interface Session {
  /** Rejects if the run's own check fails. */
  sample(): Promise<Metrics>
  close(): Promise<void>
}

export interface Trial {
  /** What is measured, as tables show it. */
  name: string
  /** Tells apart trials of one name. Rows of one group share the trials that they have in common. */
  key: string
  /** A cap for trials whose every round takes seconds. */
  maxRounds?: number | undefined
  /** `build` is the root of another build of the package, to measure in place of this one. */
  open(windowMs: number, build?: string): Promise<Session>
}

export type Target =
  /** How many times better we are than the peer: a higher rate, or less of anything else. */
  | { kind: 'ratio'; bound?: number }
  /** Our own figure. */
  | { kind: 'limit'; bound?: number }
  /** Our figure less the peer's. */
  | { kind: 'excess'; bound: number }

export interface Row {
  /** A path. Rows in one folder are a group, whose trials take turns. */
  id: string
  metric: Metric
  ours: Trial
  /** The best of these is the one compared. */
  peers: Trial[]
  target: Target
  /** Further targets, on the medians of the other metrics. Returns the names of those missed. */
  misses?: ((ours: Metrics, peer: Metrics, windowMs: number) => string[]) | undefined
}

export interface Spread {
  median: number
  min: number
  max: number
}

/** A trial's name, and the median of each of its metrics. */
export type Medians = Metrics & { name: string }

export interface RowResult {
  id: string
  metric: Metric
  target: Target
  verdict: 'met' | 'missed' | 'no target' | 'skipped' | 'failed'
  reason?: string | undefined
  ours?: Medians
  /** The best peer. */
  peer?: Medians | undefined
  /** What the target bounds, taken round by round. */
  score?: Spread
}

/** A trial's figures, one entry a round, or the reason why it failed. */
export interface TrialResult {
  name: string
  samples: Metrics[]
  failed?: string
}

export interface Timing {
  rounds: number
  windowMs: number
}

export interface Results extends Timing {
  command: string
  date: string
  node: string
  machine: string
  rows: RowResult[]
}
