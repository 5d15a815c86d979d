// The ways to state a target.
import type { Metric, Row, Trial } from './model.js'

export const US = 1000
export const MIB = 2 ** 20

/** Our rate is at least `bound` times the best peer's. */
export function faster(id: string, ours: Trial, peers: Trial | Trial[], bound?: number): Row {
  return { id, metric: 'rate', ours, peers: [peers].flat(), target: { kind: 'ratio', bound } }
}

/** Our figure is at least `bound` times smaller than the peer's. */
export function smaller(id: string, metric: Metric, ours: Trial, peer: Trial, bound?: number): Row {
  return { id, metric, ours, peers: [peer], target: { kind: 'ratio', bound } }
}

/** With no bound, only shows the figure. */
export function atMost(id: string, metric: Metric, ours: Trial, bound?: number): Row {
  return { id, metric, ours, peers: [], target: { kind: 'limit', bound } }
}

/** Our figure exceeds the peer's by at most `bound`. */
export function above(id: string, metric: Metric, ours: Trial, peer: Trial, bound: number): Row {
  return { id, metric, ours, peers: [peer], target: { kind: 'excess', bound } }
}

export function each<T>(values: readonly T[], rows: (value: T) => Row | Row[]): Row[] {
  return values.flatMap(rows)
}
