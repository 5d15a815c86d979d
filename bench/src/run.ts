// Runs a suite, prints its table and saves its results.
import { mkdirSync, writeFileSync } from 'node:fs'
import { availableParallelism, cpus, release, type } from 'node:os'
import { dirname, posix, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { groupBy } from './harness/groups.js'
import { judge } from './harness/judge.js'
import type { Results, Row, Timing, Trial } from './harness/model.js'
import { takeTurns } from './harness/turns.js'
import { conditions, rowTable, trialTable } from './report/tables.js'

export interface RunOptions extends Timing {
  json?: string
  details?: boolean
}

export async function runRows(
  suite: Results['suite'],
  rows: Row[],
  options: RunOptions,
): Promise<void> {
  const results = begin(suite, options)
  for (const [group, members] of groupBy(rows, ({ id }) => posix.dirname(id))) {
    announce(group)
    const trials = members.flatMap((row) => [row.ours, ...row.peers])
    const taken = await takeTurns(group, trials, options)
    results.trials.push(...taken.values())
    results.rows.push(...members.map((row) => judge(row, taken)))
  }
  if (options.details) console.log(`${trialTable(results.trials)}\n`)
  const tally = [...groupBy(results.rows, ({ verdict }) => verdict)]
    .map(([verdict, those]) => `${those.length} ${verdict}`)
    .join(', ')
  console.log(`${rowTable(results.rows)}\n\n${tally}.`)
  finish(results, options)
}

export async function runMatrix(
  cells: { group: string; trial: Trial }[],
  options: RunOptions,
): Promise<void> {
  const results = begin('matrix', options)
  for (const [group, members] of groupBy(cells, (cell) => cell.group)) {
    announce(group)
    const trials = members.map(({ trial }) => trial)
    results.trials.push(...(await takeTurns(group, trials, options)).values())
  }
  console.log(`${trialTable(results.trials)}\n`)
  finish(results, options)
}

function announce(group: string): void {
  console.error(`${process.uptime().toFixed(0).padStart(4)} s  ${group}`)
}

function begin(suite: Results['suite'], { rounds, windowMs }: Timing): Results {
  const script = suite === 'native' ? 'bench:native' : 'bench'
  const args = process.argv.slice(suite === 'native' ? 3 : 2)
  return {
    suite,
    command: [`npm run ${script}`, ...(args.length > 0 ? ['--', ...args] : [])].join(' '),
    date: new Date().toISOString(),
    node: process.versions.node,
    machine: `${availableParallelism()} cores of ${cpus()[0]?.model}, ${type()} ${/^[\d.]+/.exec(release())?.[0]}`,
    rounds,
    windowMs,
    rows: [],
    trials: [],
  }
}

/** A missed target is a result. Only a trial that broke, or failed its check, fails the command. */
function finish(results: Results, { json }: RunOptions): void {
  const usual = `../build/results/${results.suite}-node${parseInt(results.node)}.json`
  const path = json ? resolve(json) : fileURLToPath(new URL(usual, import.meta.url))
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, JSON.stringify(results, null, 1))
  console.log(`${conditions(results)}\nSaved in ${path}`)
  const failed = results.rows.some(({ verdict }) => verdict === 'failed')
  if (failed || results.trials.some((trial) => trial.failed)) process.exitCode = 1
}
