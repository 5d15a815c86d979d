import { constants } from 'node:os'
import { Command, InvalidArgumentError, Option, program } from 'commander'
import * as service from './cases/service.js'
import type { Row } from './harness/model.js'
import { run, type RunOptions } from './run.js'
import { SUBJECTS } from './subjects/index.js'
import { FORMS } from './subjects/subject.js'

/** Each is a file in cases/ that exports `rows()`. */
const SUITES = {
  locks: 'the locks alone and beside other peers, their waits, recovery and footprint',
  channel: 'Channel beside child.send and postMessage',
  map: 'SharedMap beside lmdb-js, Redis and lru-cache; needs redis-server on the PATH',
  interfaces: 'every primitive through every form, in one thread; meant for --against',
  native: 'the C++ core beside Go and C++ locks; use npm run bench:native',
}

type Parser<T> = (text: string) => T

function count(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text)
  throw new InvalidArgumentError('Give a whole number, 1 or more.')
}

function work(text: string): number[] {
  if (/^\d+(\.\d+)?\+\d+(\.\d+)?$/.test(text)) return text.split('+').map(Number)
  throw new InvalidArgumentError('Give the microseconds inside and outside the lock, as 0.2+2.')
}

function oneOf(choices: readonly string[]): Parser<string> {
  return (text) => {
    if (choices.includes(text)) return text
    throw new InvalidArgumentError(`Choose from ${choices.join(', ')}.`)
  }
}

function axis(name: keyof service.Shapes, description: string, parse: Parser<unknown>): Option {
  const values = service.SHAPES[name]
  return new Option(`--${name} <list>`, description)
    .default(values, values.map((value) => [value].flat().join('+')).join())
    .argParser((list) => list.split(',').map(parse))
}

function matching<T extends { id: string }>(rows: T[], filters: string[]): T[] {
  const chosen = rows.filter(
    ({ id }) => filters.length === 0 || filters.some((filter) => new RegExp(filter).test(id)),
  )
  if (chosen.length === 0) program.error('No case matches. --list names them.')
  return chosen
}

type Options = RunOptions & service.Shapes & { list?: boolean }

function suite(name: string, rows: (options: Options) => Row[] | Promise<Row[]>): Command {
  return program
    .command(name, { isDefault: name === 'service' })
    .argument('[filter...]', 'regular expressions; runs the cases that match any')
    .option('-l, --list', 'name the cases, and run nothing')
    .option('-r, --rounds <n>', 'turns that each contestant takes', count, 3)
    .option('-w, --window-ms <ms>', 'length of a turn', count, 100)
    .option('--against <root>', 'also compare with the package that is built in this directory')
    .option('--no-peers', 'compare with that build alone')
    .option('--json <file>', 'save the results')
    .action(async (filters: string[], options: Options) => {
      const chosen = matching(await rows(options), filters)
      if (!options.peers && !options.against) program.error('--no-peers needs --against.')
      if (options.list) console.log(chosen.map(({ id }) => id).join('\n'))
      else await run(chosen, options)
    })
}

program.name('npm run bench --')

suite('service', service.rows)
  .description('processes that work inside and outside a lock, beside pthread (the default)')
  .addOption(axis('lock', 'what they contend for', oneOf(Object.keys(SUBJECTS))))
  .addOption(axis('processes', 'how many', count))
  .addOption(axis('work', 'microseconds inside+outside the lock', work))
  .addOption(axis('form', `how they call it: ${FORMS.join(', ')}`, oneOf(FORMS)))
  .addOption(axis('cpus', 'whether each keeps to one CPU', oneOf(service.SHAPES.cpus)))

for (const [name, description] of Object.entries(SUITES)) {
  const load = async (): Promise<Row[]> =>
    ((await import(`./cases/${name}.js`)) as { rows(): Row[] }).rows()
  suite(name, load).description(description)
}

program
  .command('page')
  .description('put saved figures on the performance page; bench/figures.sh calls this')
  .argument('<folder>', 'where bench/figures.sh saved them')
  .action(async (folder: string) => (await import('./report/page.js')).writePage(folder))

// npm starts us in bench/, and paths are meant from where it was called.
process.chdir(process.env.INIT_CWD ?? '.')
// Exiting, unlike dying of the signal, removes the scratch files.
for (const signal of ['SIGINT', 'SIGTERM'] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]))
}
await program.parseAsync()
