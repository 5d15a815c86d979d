import * as Plot from '@observablehq/plot'
import { parseHTML } from 'linkedom'
import { median } from 'simple-statistics'
import { figures } from '../harness/judge.js'
import type { RowResult, TrialResult } from '../harness/model.js'
import { inUnitsOf, times } from './format.js'

const COLOURS = { ours: '#1f6feb', peer: '#8c959f', missed: '#cf6a00', ink: '#1f2328' }
const ROW_HEIGHT = 22
const CHARACTER_WIDTH = 6.6

/** A standalone SVG, with a background of its own so that it reads on a dark page too. */
function svg(labels: string[], lines: number, options: Plot.PlotOptions): string {
  const marginLeft = 24 + CHARACTER_WIDTH * Math.max(...labels.map((label) => label.length))
  const plot = Plot.plot({
    document: parseHTML('<html></html>').document,
    width: marginLeft + 560,
    height: 60 + ROW_HEIGHT * lines,
    marginLeft,
    marginRight: 70,
    marginBottom: 44,
    y: { domain: labels, label: null, tickSize: 0 },
    ...options,
  })
  plot.setAttribute('xmlns', 'http://www.w3.org/2000/svg')
  plot.setAttribute('style', `background:#fff;color:${COLOURS.ink};font-size:12px`)
  return `${plot.outerHTML}\n`
}

/** Each row's ratio with its spread, and a tick at its target. Nothing if no row has a ratio. */
export function ratioChart(rows: RowResult[]): string | undefined {
  const data = rows.flatMap(({ id, score, target, verdict }) =>
    score && target.kind === 'ratio' ? [{ id, ...score, bound: target.bound, verdict }] : [],
  )
  if (data.length === 0) return undefined
  const colour = (row: (typeof data)[number]): string =>
    row.verdict === 'missed' ? COLOURS.missed : COLOURS.ours
  const labels = data.map(({ id }) => id)
  return svg(labels, data.length, {
    x: {
      type: 'log',
      grid: true,
      inset: 12,
      tickFormat: '~g',
      label: 'times better than the peer (tick: target; orange: missed)',
      labelAnchor: 'center',
      labelArrow: false,
    },
    marks: [
      Plot.ruleX([1], { stroke: COLOURS.peer }),
      Plot.tickX(data, { x: 'bound', y: 'id', inset: 3, strokeWidth: 2 }),
      Plot.ruleY(data, { x1: 'min', x2: 'max', y: 'id', stroke: colour, strokeWidth: 2 }),
      Plot.dot(data, { x: 'median', y: 'id', fill: colour, r: 4 }),
      Plot.text(data, {
        y: 'id',
        text: (row: (typeof data)[number]) => times(row.median),
        frameAnchor: 'right',
        textAnchor: 'end',
        dx: 56,
      }),
    ],
  })
}

/** The median rate of each trial as a bar. Nothing if no trial has a rate. */
export function rateChart(trials: TrialResult[]): string | undefined {
  const data = trials.flatMap((trial) => {
    const rates = trial.failed ? [] : figures(trial, 'rate')
    if (rates.length === 0) return []
    const fill = trial.isPeer ? COLOURS.peer : COLOURS.ours
    return [{ label: `${trial.group}: ${trial.name}`, millions: median(rates) / 1e6, fill }]
  })
  if (data.length === 0) return undefined
  const labels = data.map(({ label }) => label)
  return svg(labels, data.length, {
    x: {
      grid: true,
      label: 'million operations a second',
      labelAnchor: 'center',
      labelArrow: false,
    },
    color: { type: 'identity' },
    marks: [
      Plot.barX(data, { x: 'millions', y: 'label', fill: 'fill' }),
      Plot.text(data, {
        x: 'millions',
        y: 'label',
        text: (bar: (typeof data)[number]) => inUnitsOf('rate')(bar.millions * 1e6),
        textAnchor: 'start',
        dx: 4,
      }),
    ],
  })
}
