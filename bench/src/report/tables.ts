// Markdown tables, aligned so that they also read well in a terminal.
import { markdownTable } from 'markdown-table'
import { figures, label, spread } from '../harness/judge.js'
import type { Metric, Results, RowResult, TrialResult } from '../harness/model.js'
import { inUnitsOf, times, withSpread } from './format.js'

const ROW_HEADINGS = ['Case', 'shmsync', 'Peer', 'Result (spread)', 'Target', 'Verdict']

export function rowCells(row: RowResult): string[] {
  const { id, metric, target, ours, peer, score, verdict, reason } = row
  const units = inUnitsOf(metric)
  const [format, relation] = {
    ratio: [times, '≥'] as const,
    limit: [units, '≤'] as const,
    excess: [(value: number) => (value < 0 ? '' : '+') + units(value), '≤'] as const,
  }[target.kind]
  return [
    id,
    ours ? units(ours.median) : '',
    peer ? `${units(peer.median)} ${peer.name}` : '',
    score ? withSpread(score, format) : '',
    target.bound === undefined ? '' : `${relation} ${format(target.bound)}`,
    reason ? `${verdict}: ${oneLine(reason)}` : verdict,
  ]
}

const TRIAL_COLUMNS: [string, Metric][] = [
  ['Wait p50', 'waitP50'],
  ['Wait p99', 'waitP99'],
  ['CPU', 'cpu'],
  ['Smallest share', 'smallestShare'],
]

const TRIAL_HEADINGS = ['Case', 'Lock', 'Rate (spread)', ...TRIAL_COLUMNS.map(([name]) => name)]

function trialCells(trial: TrialResult): string[] {
  const { group, skipped, failed } = trial
  const name = label(trial)
  if (skipped) return [group, name, `skipped: ${skipped}`]
  if (failed) return [group, name, `failed: ${oneLine(failed)}`]
  const medians = TRIAL_COLUMNS.map(([, metric]) => {
    const values = figures(trial, metric)
    return values.length > 0 ? inUnitsOf(metric)(spread(values).median) : ''
  })
  return [group, name, withSpread(spread(figures(trial, 'rate')), inUnitsOf('rate')), ...medians]
}

function oneLine(text: string): string {
  return text.replaceAll(/[\s|]+/g, ' ').trim()
}

export function rowTable(rows: RowResult[]): string {
  return markdownTable([ROW_HEADINGS, ...rows.map(rowCells)])
}

export function trialTable(trials: TrialResult[]): string {
  const rated = trials.filter((trial) => trial.samples.every((sample) => 'rate' in sample))
  return markdownTable([TRIAL_HEADINGS, ...rated.map(trialCells)])
}

export function conditions({ node, machine, rounds, windowMs }: Results): string {
  return `Node ${node} on ${machine}; medians of up to ${rounds} rounds of ${windowMs} ms.`
}
