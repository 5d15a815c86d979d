import { constants } from 'node:os'
import { Command, InvalidArgumentError, Option, program } from 'commander'
import { AXES, matrixTrials, type Selection } from './cases/matrix.js'
import { nativeRows } from './cases/native.js'
import { targetRows } from './cases/targets.js'
import { matches } from './harness/groups.js'
import type { Row } from './harness/model.js'
import { runMatrix, type RunOptions, runRows } from './run.js'

function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least) return Number(text)
    throw new InvalidArgumentError(`Give a whole number, ${least} or more.`)
  }
}

function measuring(name: string, description: string): Command {
  return program
    .command(name, { isDefault: name === 'targets' })
    .description(description)
    .option('-r, --rounds <n>', 'turns that each contestant takes', wholeNumber(1), 5)
    .option('-w, --window-ms <ms>', 'length of a turn', wholeNumber(1), 40)
    .option('--json <file>', 'where to save the results (default: under bench/build/results)')
}

function rowSuite(suite: 'targets' | 'native', description: string, allRows: () => Row[]): void {
  measuring(suite, description)
    .argument('[filter...]', 'regular expressions; runs the rows whose case matches any')
    .option('-l, --list', 'name the cases, and run nothing')
    .option('-d, --details', "also show each contestant's waits, CPU and fairness")
    .action(async (filters: string[], options: RunOptions & { list?: boolean }) => {
      const rows = allRows().filter(({ id }) => matches(id, filters))
      if (rows.length === 0) program.error('No case matches. --list names them.')
      if (options.list) console.log(rows.map(({ id }) => id).join('\n'))
      else await runRows(suite, rows, options)
    })
}

function axisOption(axis: string, values: (string | number)[]): Option {
  const parse = (text: string): string | number => {
    if (typeof values[0] === 'number') return wholeNumber(values[0])(text)
    if (values.includes(text)) return text
    throw new InvalidArgumentError(`Choose from ${values.join(', ')}.`)
  }
  return new Option(`--${axis} <list>`, `all = ${values.join(', ')}`)
    .default(values.slice(0, 1), String(values[0]))
    .argParser((list) => (list === 'all' ? values : list.split(',').map(parse)))
}

program.name('npm run bench --')

rowSuite('targets', 'every target of the package, beside its peer (the default)', targetRows)
rowSuite('native', 'the C++ core beside Go and C++ locks; use npm run bench:native', nativeRows)

const matrix = measuring('matrix', 'any part of the full matrix; work is in nanoseconds')
for (const [axis, values] of Object.entries(AXES)) matrix.addOption(axisOption(axis, values))
matrix.action(async (options: RunOptions & Selection) => {
  const { subject, form, place, contenders, tasks, inside, outside } = options
  const cells = matrixTrials({ place, contenders, tasks, inside, outside, subject, form })
  if (cells.length === 0) program.error('None of those subjects has that form in that place.')
  await runMatrix(cells, options)
})

program
  .command('report')
  .description('Markdown tables and SVG charts from saved results')
  .argument('<file...>', 'JSON results')
  .option('-o, --out <directory>', 'where to write', 'bench/build/report')
  .option('--only <filter...>', 'regular expressions; keeps the cases that match any', [])
  .action(async (files: string[], { out, only }: { out: string; only: string[] }) => {
    const { writeReport } = await import('./report/write.js')
    console.log(files.flatMap((file) => writeReport(file, out, only)).join('\n'))
  })

// npm starts us in bench/, and paths are meant from where it was called.
process.chdir(process.env.INIT_CWD ?? '.')
// Exiting, unlike dying of the signal, removes the scratch files.
for (const signal of ['SIGINT', 'SIGTERM'] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]))
}
await program.parseAsync()
