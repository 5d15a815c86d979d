import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { groupBy, matches } from '../harness/groups.js'
import type { Results } from '../harness/model.js'
import { rateChart, ratioChart } from './charts.js'
import { conditions, rowTable, trialTable } from './tables.js'

/**
 * For NAME.json writes NAME.md, with a table for each section, and the charts NAME-ratios.svg and
 * NAME-rates.svg. Returns the paths.
 */
export function writeReport(file: string, directory: string, filters: string[]): string[] {
  const results = JSON.parse(readFileSync(file, 'utf8')) as Results
  const rows = results.rows.filter(({ id }) => matches(id, filters))
  const trials = results.trials.filter(({ group }) => matches(group, filters))
  const sections = groupBy(rows, ({ id }) => id.split('/')[0]!)
  const markdown = [
    `\`${results.command}\`, ${results.date.slice(0, 10)}. ${conditions(results)}`,
    ...[...sections].flatMap(([name, section]) => [`### ${name}`, rowTable(section)]),
    '### Rates, waits, CPU and fairness',
    trialTable(trials),
  ]
  const outputs = {
    '.md': `${markdown.join('\n\n')}\n`,
    '-ratios.svg': ratioChart(rows),
    '-rates.svg': rateChart(trials),
  }
  mkdirSync(directory, { recursive: true })
  return Object.entries(outputs).flatMap(([ending, text]) => {
    if (!text) return []
    const path = join(directory, basename(file, '.json') + ending)
    writeFileSync(path, text)
    return [path]
  })
}
