// The charts of the performance page, as standalone SVG.
import * as Plot from '@observablehq/plot'
import { parseHTML } from 'linkedom'
import type { Medians, Metric, RowResult } from '../harness/model.js'
import { inUnitsOf } from './format.js'

const COLOURS = { ours: '#1f6feb', peer: '#8c959f', ink: '#1f2328' }
const LOCK_COLOURS = [COLOURS.ours, '#cf6a00', '#1a7f37', '#8250df']
const WIDTH = 760

/** It has a background of its own, so that it reads on a dark page too. */
function svg(options: Plot.PlotOptions): string {
  const { document } = parseHTML('<html></html>')
  const plot = Plot.plot({ document, width: WIDTH, ...options })
  plot.setAttribute('xmlns', 'http://www.w3.org/2000/svg')
  plot.setAttribute('style', `background:#fff;color:${COLOURS.ink};font-size:13px`)
  return `${plot.outerHTML}\n`
}

/** Plot's own legends are HTML, so this one is drawn as text, above the top left corner. */
function legend(names: string[], colours: string[], at: object): Plot.Markish[] {
  return names.map((name, index) =>
    Plot.text([`● ${name}`], {
      ...at,
      frameAnchor: 'top-left',
      dx: 130 * index,
      dy: -48,
      fill: colours[index],
    }),
  )
}

function describeWork(work: string): string {
  const [inside, outside] = work.split('+')
  return work === '0+0' ? 'no work' : `${inside} µs inside, ${outside} µs outside`
}

/** Rows of the service suite: each lock's rate as a ratio to pthread's, in a panel for each load. */
export function serviceChart(rows: RowResult[], names: Record<string, string>): string {
  const data = rows.map(({ id, score }) => {
    const [, form, processes, work, lock] = id.split('/') as [
      string,
      string,
      string,
      string,
      string,
    ]
    const calls = form.includes('async') ? 'async' : 'blocking'
    return {
      calls,
      processes: Number(processes),
      work: describeWork(work),
      lock: names[lock]!,
      ratio: score?.median,
    }
  })
  const distinct = <K extends keyof (typeof data)[number]>(key: K): (typeof data)[number][K][] => [
    ...new Set(data.map((point) => point[key])),
  ]
  const [locks, works, calls] = [distinct('lock'), distinct('work'), distinct('calls')]
  const point = { x: 'processes', y: 'ratio', fx: 'work', fy: 'calls' }
  return svg({
    height: 110 + 190 * calls.length,
    marginTop: 60,
    marginLeft: 85,
    marginRight: 70,
    marginBottom: 45,
    x: {
      type: 'point',
      label: 'processes',
      padding: 0.3,
      domain: distinct('processes').sort((a, b) => a - b),
    },
    y: {
      type: 'log',
      base: 2,
      grid: true,
      inset: 8,
      label: "rate, as a multiple of pthread's",
      labelAnchor: 'center',
      labelArrow: false,
      tickFormat: (ratio: number) => `${ratio}×`,
    },
    fx: { domain: works, label: null },
    fy: { domain: calls, label: null },
    color: { domain: locks, range: LOCK_COLOURS },
    marks: [
      Plot.frame({ stroke: '#d0d7de' }),
      Plot.ruleY([1], { strokeWidth: 1.5 }),
      Plot.line(data, { ...point, stroke: 'lock', strokeWidth: 2, sort: 'processes' }),
      Plot.dot(data, { ...point, fill: 'lock' }),
      legend(locks, LOCK_COLOURS, { fx: [works[0]], fy: [calls[0]] }),
    ],
  })
}

export interface Bars {
  label: string
  ours: Medians
  peers: Medians[]
}

/** Our figure above those of the peers, for each group. */
export function barChart(groups: Bars[], metric: Metric): string {
  const data = groups.flatMap(({ label, ours, peers }) =>
    [ours, ...peers].map(({ name, [metric]: value }, place) => ({
      label,
      place,
      value,
      text: `${inUnitsOf(metric)(value!)}  ${name}`,
      fill: place === 0 ? COLOURS.ours : COLOURS.peer,
    })),
  )
  const bar = { x: 'value', y: 'place', fy: 'label' }
  return svg({
    height: 20 + 22 * data.length,
    marginLeft: 90,
    marginRight: 160,
    x: { axis: null },
    y: { axis: null, type: 'band' },
    fy: { domain: groups.map(({ label }) => label), label: null, axis: 'left', padding: 0.15 },
    color: { type: 'identity' },
    marks: [
      Plot.barX(data, { ...bar, fill: 'fill' }),
      Plot.text(data, { ...bar, text: 'text', textAnchor: 'start', dx: 5 }),
    ],
  })
}
