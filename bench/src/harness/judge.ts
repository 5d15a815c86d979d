import { extent, median, sum } from 'simple-statistics'
import type { Metric, Row, RowResult, Spread, TrialResult } from './model.js'

export function spread(values: number[]): Spread {
  const [min, max] = extent(values)
  return { median: median(values), min, max }
}

export function figures(trial: TrialResult, metric: Metric): number[] {
  return trial.samples.flatMap((sample) => sample[metric] ?? [])
}

/** The trial's name, with any updates that it lost. */
export function label(trial: TrialResult): string {
  const lost = sum(figures(trial, 'lostUpdates'))
  return lost > 0 ? `${trial.name} (lost ${lost} updates)` : trial.name
}

export function judge(row: Row, results: Map<string, TrialResult>): RowResult {
  const { id, metric, target } = row
  const head = { id, metric, target }
  const ours = results.get(row.ours.key)!
  const peers = row.peers.map((peer) => results.get(peer.key)!)

  const all = [ours, ...peers]
  const failed = all.find((trial) => trial.failed)
  if (failed) return { ...head, verdict: 'failed', reason: `${failed.name}: ${failed.failed}` }
  const own = figures(ours, metric)
  const reason = all.map((trial) => whyNoFigure(trial, metric)).find(Boolean)
  if (reason) return { ...head, verdict: 'skipped', reason, ours: own[0] ? spread(own) : undefined }

  const advantage = (a: number, b: number): number => (metric === 'rate' ? a / b : b / a)
  const best = peers
    .map((peer) => ({ name: label(peer), values: figures(peer, metric) }))
    .sort((a, b) => 1 - advantage(median(a.values), median(b.values)))[0]

  const score = spread(
    own.map((value, round) => {
      if (!best) return value
      const other = best.values[round]!
      return target.kind === 'ratio' ? advantage(value, other) : value - other
    }),
  )
  return {
    ...head,
    verdict: verdict(row, score.median),
    ours: spread(own),
    peer: best && { name: best.name, ...spread(best.values) },
    score,
  }
}

function whyNoFigure(trial: TrialResult, metric: Metric): string | undefined {
  const isBlank = trial.samples.some(
    (sample) => !(metric in sample) || (metric === 'rate' && !sample.rate),
  )
  return isBlank ? `${trial.name} finished nothing in a window; lengthen it` : trial.skipped
}

function verdict({ target }: Row, score: number): RowResult['verdict'] {
  if (target.bound === undefined) return 'no target'
  return (target.kind === 'ratio' ? score >= target.bound : score <= target.bound)
    ? 'met'
    : 'missed'
}
