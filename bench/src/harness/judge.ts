// From the samples of a row's trials to its result.
import { extent, median, sum } from 'simple-statistics'
import type { Medians, Metric, Row, RowResult, TrialResult } from './model.js'

function figures(trial: TrialResult, metric: Metric): number[] {
  return trial.samples.flatMap((sample) => sample[metric] ?? [])
}

function medians(trial: TrialResult): Medians {
  const lost = sum(figures(trial, 'lostUpdates'))
  const result: Medians = { name: lost > 0 ? `${trial.name} (lost ${lost} updates)` : trial.name }
  for (const metric of Object.keys(trial.samples[0]!) as Metric[]) {
    result[metric] = median(figures(trial, metric))
  }
  return result
}

export function judge(row: Row, results: Map<string, TrialResult>, windowMs: number): RowResult {
  const { id, metric, target } = row
  const head = { id, metric, target }
  const own = results.get(row.ours.key)!
  const peers = row.peers.map((peer) => results.get(peer.key)!)

  const failed = [own, ...peers].find((trial) => trial.failed)
  if (failed) return { ...head, verdict: 'failed', reason: `${failed.name}: ${failed.failed}` }
  const blank = [own, ...peers].find(({ samples }) =>
    samples.some((sample) => !(metric in sample) || (metric === 'rate' && !sample.rate)),
  )
  if (blank) return { ...head, verdict: 'skipped', reason: `${blank.name} needs a longer window` }

  const advantage = (a: number, b: number): number =>
    a === b ? 1 : metric === 'rate' ? a / b : b / a
  const [best] = peers.sort((a, b) => 1 - advantage(medians(a)[metric]!, medians(b)[metric]!))
  const scores = figures(own, metric).map((value, round) => {
    if (!best) return value
    const other = best.samples[round]![metric]!
    return target.kind === 'ratio' ? advantage(value, other) : value - other
  })
  const [min, max] = extent(scores)
  const score = { median: median(scores), min, max }
  const [ours, peer] = [medians(own), best && medians(best)]
  const result = { ...head, ours, peer, score }

  if (target.bound === undefined) return { ...result, verdict: 'no target' }
  const met = target.kind === 'ratio' ? score.median >= target.bound : score.median <= target.bound
  const missed = [...(met ? [] : [metric]), ...(row.misses?.(ours, peer ?? {}, windowMs) ?? [])]
  return { ...result, verdict: missed.length > 0 ? 'missed' : 'met', reason: missed.join(', ') }
}
