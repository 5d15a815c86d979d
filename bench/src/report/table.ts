// A Markdown table, aligned so that it also reads well in a terminal.
import { markdownTable } from 'markdown-table'
import type { Metric, Results, RowResult } from '../harness/model.js'
import { type Format, inUnitsOf, times, withSpread } from './format.js'

type Column = (row: RowResult) => string | undefined

function scoreFormat({ metric, target }: RowResult): Format {
  const units = inUnitsOf(metric)
  if (target.kind === 'ratio') return times
  return (value) => (target.kind === 'excess' && value >= 0 ? '+' : '') + units(value)
}

/** Our figure, then the peer's. */
function both(metric: Metric): Column {
  return ({ ours, peer }) =>
    [ours?.[metric], peer?.[metric]]
      .filter((value) => value !== undefined)
      .map(inUnitsOf(metric))
      .join(' : ')
}

const COLUMNS: Record<string, Column> = {
  Case: ({ id }) => id,
  shmsync: ({ ours, metric }) => ours && inUnitsOf(metric)(ours[metric]!),
  Peer: ({ peer, metric }) => peer && `${inUnitsOf(metric)(peer[metric]!)} ${peer.name}`,
  'Result (spread)': (row) => row.score && withSpread(row.score, scoreFormat(row)),
  'Wait p99': both('waitP99'),
  'Longest wait': both('longestWait'),
  'Least share': both('smallestShare'),
  CPU: both('cpu'),
  Target(row) {
    const { kind, bound } = row.target
    return bound === undefined ? '' : `${kind === 'ratio' ? '≥' : '≤'} ${scoreFormat(row)(bound)}`
  },
  Verdict: ({ verdict, reason }) =>
    reason ? `${verdict}: ${reason.replaceAll(/[\s|]+/g, ' ')}` : verdict,
}

export function table({ rows, node, machine, rounds, windowMs }: Results): string {
  const columns = Object.entries(COLUMNS).filter(([, cell]) => rows.some(cell))
  const cells = rows.map((row) => columns.map(([, cell]) => cell(row)))
  const tally = [...Map.groupBy(rows, ({ verdict }) => verdict)]
    .map(([verdict, those]) => `${those.length} ${verdict}`)
    .join(', ')
  return `${markdownTable([columns.map(([heading]) => heading), ...cells])}

${tally}. "a : b" is shmsync's figure, then the peer's.
Node ${node} on ${machine}; medians of up to ${rounds} rounds of at least ${windowMs} ms.`
}
