// Runs rows, prints their table and saves their results.
import { mkdirSync, writeFileSync } from 'node:fs'
import { availableParallelism, cpus, release, type } from 'node:os'
import { dirname, posix } from 'node:path'
import { againstBuild } from './harness/builds.js'
import { judge } from './harness/judge.js'
import type { Results, Row, Timing } from './harness/model.js'
import { takeTurns } from './harness/turns.js'
import { table } from './report/table.js'

export interface RunOptions extends Timing {
  json?: string
  /** The root of another build of the package. */
  against?: string
  peers: boolean
}

/** A missed target is a result. Only a trial that broke, or failed its check, fails the command. */
export async function run(chosen: Row[], options: RunOptions): Promise<void> {
  const { rounds, windowMs, json, against, peers } = options
  const rows = chosen.flatMap((row) => [
    ...(peers ? [row] : []),
    ...(against ? [againstBuild(row, against)] : []),
  ])
  const results: Results = {
    command: process.argv.slice(2).join(' '),
    date: new Date().toISOString(),
    node: process.versions.node,
    machine: `${availableParallelism()} cores of ${cpus()[0]?.model}, ${type()} ${release()}`,
    rounds,
    windowMs,
    rows: [],
  }
  for (const [group, members] of Map.groupBy(rows, ({ id }) => posix.dirname(id))) {
    if (process.stderr.isTTY) console.error(group)
    const trials = members.flatMap((row) => [row.ours, ...row.peers])
    const taken = await takeTurns(trials, options)
    results.rows.push(...members.map((row) => judge(row, taken, windowMs)))
    if (json) save(json, results)
  }
  console.log(table(results))
  if (results.rows.some(({ verdict }) => verdict === 'failed')) process.exitCode = 1
}

function save(path: string, results: Results): void {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, JSON.stringify(results, null, 1))
}
