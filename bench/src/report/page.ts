// Puts the results that figures.sh has saved on the performance page: its tables, and its charts.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { markdownTable } from 'markdown-table'
import type { Metric, Results, RowResult } from '../harness/model.js'
import { barChart, serviceChart } from './charts.js'
import { inUnitsOf, times } from './format.js'

const DOCS = new URL('../../../docs/', import.meta.url)

/** The saved output of figures.sh, by the names of its parts. */
class Saved {
  readonly #folder: string

  constructor(folder: string) {
    this.#folder = folder
  }

  has(part: string): boolean {
    return existsSync(join(this.#folder, `${part}.txt`))
  }

  text(part: string): string {
    return readFileSync(join(this.#folder, `${part}.txt`), 'utf8')
  }

  results(part: string): Results {
    return JSON.parse(readFileSync(join(this.#folder, `${part}.json`), 'utf8')) as Results
  }

  row(part: string, id: string): RowResult {
    const row = this.results(part).rows.find((row) => row.id === id)
    if (row?.ours) return row
    throw new Error(`${part}.json has no figure for ${id}: ${row?.reason ?? 'it was not run'}`)
  }
}

function figure(row: RowResult, side: 'ours' | 'peer' = 'ours', metric = row.metric): string {
  return inUnitsOf(metric)(row[side]![metric]!)
}

function ratio(row: RowResult): string {
  return times(Number(row.score!.median.toPrecision(2)))
}

const LOCKS = {
  mutex: 'Mutex',
  'one-key': 'One key',
  'semaphore-1': 'Semaphore(1)',
  'semaphore-4': 'Semaphore(4)',
}

/** Each makes a table from the part of the same name. */
const TABLES: Record<string, (row: (id: string) => RowResult, text: string) => string[][]> = {
  calls: (row) => [
    ['Take and release', '`lock`', '`withLock`', '`lockAsync`', '`withLockAsync`'],
    ...Object.entries({
      mutex: 'Mutex',
      'rwmutex-read': 'RWMutex, to read',
      'semaphore-1': 'Semaphore',
      'one-key': 'A key of a KeyedMutex',
    }).map(([lock, name]) => [
      name,
      ...['bare', 'with', 'async', 'with-async'].map((form) =>
        inUnitsOf('time')(1000 / row(`${lock}/${form}/rate`).ours!.rate!),
      ),
    ]),
  ],

  peers: (row) => [
    ['Instead of', 'Load', 'Peer', 'shmsync', 'Ratio'],
    ...[
      ['A lock written on `Atomics`', 'one thread', 'uncontended/region/bare-vs-atomics-lock'],
      ['', '4 threads', 'threads/4/atomics-lock'],
      ["V8's experimental `Atomics.Mutex`", '4 threads', 'threads/4/v8-mutex'],
      ['async-mutex', '64 tasks', 'async/tasks-64/async-mutex'],
      ['`navigator.locks`', '2 threads, async', 'async/threads/web-locks'],
      ['File locks (fs-native-extensions)', '16 processes', 'processes/16/file-lock'],
      ['', '2 processes, async', 'async/processes/file-lock'],
      ['proper-lockfile', '2 processes, async', 'async/processes/proper-lockfile'],
      ['Two `lockAsync` calls, for `lockAllAsync`', 'free locks', 'lock-all/async/in-order'],
      ['', 'the wait for two busy locks', 'lock-all/busy/in-order'],
    ].map(([peer, load, id]) => [peer!, load!, ...versus(row(id!))]),
  ],

  fairness(row) {
    const metrics: Metric[] = ['rate', 'waitP99', 'longestWait', 'smallestShare']
    const figures = (lock: string, side: 'ours' | 'peer'): string[] =>
      metrics.map((metric) => figure(row(`unpinned/bare/16/100+100/${lock}`), side, metric))
    return [
      ['Lock', 'Rate', 'Wait, p99', 'Longest wait', 'Least share'],
      ...Object.entries(LOCKS).map(([lock, name]) => [name, ...figures(lock, 'ours')]),
      ['pthread', ...figures('mutex', 'peer')],
    ]
  },

  waits(row) {
    const both = (a: string, b: string): string => `${figure(row(a))}; async ${figure(row(b))}`
    const threads = row('hog/threads/p99-vs-atomics-lock')
    return [
      ['When', 'What', 'Figure'],
      [
        'A process holds for 100 µs and takes it straight back',
        "another's wait, p99",
        both('hog/processes/blocking-p99', 'hog/processes/async-p99'),
      ],
      [
        'A thread does the same',
        "another's wait, p99",
        `${figure(threads)}; on \`Atomics\` ${figure(threads, 'peer')}`,
      ],
      [
        'Your loop runs 50 ms tasks, and two others keep it busy',
        'most turns of your loop',
        figure(row('busy-loop/mutex')),
      ],
      [
        '2,000 calls a second time out on a lock that serves 450',
        "the loop's longest pause",
        figure(row('overload/longest-pause')),
      ],
      [
        'The holder is killed',
        'time to the next holder, p95',
        both('kill/blocking-p95', 'kill/async-p95'),
      ],
    ]
  },

  footprint(row) {
    const workers = row('waiting/64-blocked-workers-vs-atomics')
    return [
      ['What', 'Cost'],
      ["`require('shmsync')`", figure(row('start-up/require'))],
      ["A process's first open and lock", figure(row('start-up/open-and-lock'))],
      ['`shmsync run`, beyond starting Node', inUnitsOf('time')(row('cli/run').score!.median)],
      ['An empty region', figure(row('footprint/empty-region'))],
      ['10,000 async waiters', `${figure(row('waiting/10000-async-waiters'))} of a core`],
      [
        '64 blocked workers',
        `${figure(workers)} of a core; in \`Atomics.wait\` ${figure(workers, 'peer')}`,
      ],
    ]
  },

  messages: (row) => [
    ['Message', '`child.send`', 'Channel', 'Ratio', '`postMessage`', 'Channel', 'Ratio'],
    ...Object.entries({
      'json-100': '100 B object',
      'rich-64': 'With a Date, Map and Buffer',
      'text-4096': '4 KiB string',
      'bytes-65536': '64 KiB of bytes',
    }).map(([message, name]) => [
      name,
      ...['processes', 'threads'].flatMap((among) =>
        versus(row(`channel/${among}/${message}/async`)),
      ),
    ]),
    ['100 B there and back', ...versus(row('channel/round-trip/async')), '', '', ''],
  ],

  map: (row) => [
    ['Call', 'Processes', 'SharedMap', 'lmdb-js', 'Redis', 'Redis, 64 at once', 'lru-cache'],
    ...['load-object 1', 'get-object 1', 'set-object 1', 'increment-number 1']
      .concat('get-object 16', 'increment-number 16')
      .map((load) => {
        const [call, processes] = load.split(' ') as [string, string]
        const beside = (peer: string): RowResult =>
          row(`map/${call}/100000-skewed/${processes}/${peer}`)
        return [
          `\`${call.split('-')[0]}\``,
          processes,
          figure(beside('lmdb')),
          ...['lmdb', 'redis', 'pipelined'].map((peer) => figure(beside(peer), 'peer')),
          processes === '1' ? figure(beside('lru'), 'peer') : '',
        ]
      }),
  ],

  // The example prints with console.table().
  express: (_, text) =>
    text
      .split('\n')
      .filter((line) => line.startsWith('│'))
      .map((line) =>
        line
          .replace('(index)', 'Stores')
          .split(/\s*│\s*/)
          .slice(1, -1),
      ),

  native: (row) => [
    ['Load', 'Best peer', 'Its rate', 'The core', 'Ratio'],
    ...Object.entries({
      'mutex/uncontended': 'Mutex, one thread',
      'mutex/contended': 'A thread a core',
      'mutex/work': 'The same, with 100 ns of work between holds',
      'mutex/no-spin': 'Four threads a core, which often yield',
      'rwmutex/uncontended': 'RWMutex, one thread that reads and writes',
    }).map(([id, load]) => [load, row(`${id}/core`).peer!.name, ...versus(row(`${id}/core`))]),
  ],
}

function versus(row: RowResult): string[] {
  return [figure(row, 'peer'), figure(row), ratio(row)]
}

function drawCharts(saved: Saved): void {
  const draw = (name: string, svg: string): void =>
    writeFileSync(new URL(`charts/${name}.svg`, DOCS), svg)
  if (saved.has('blocking') && saved.has('async')) {
    const rows = ['blocking', 'async'].flatMap((part) => saved.results(part).rows)
    draw('locks', serviceChart(rows, LOCKS))
  }
  if (saved.has('map')) {
    const bars = ['load-object', 'get-object', 'set-object', 'increment-number'].map((call) => {
      const row = (peer: string): RowResult =>
        saved.row('map', `map/${call}/100000-skewed/1/${peer}`)
      return {
        label: call.split('-')[0]!,
        ours: row('lmdb').ours!,
        peers: ['lmdb', 'pipelined', 'redis'].map((peer) => row(peer).peer!),
      }
    })
    draw('map', barChart(bars, 'rate'))
  }
}

/** A table goes between `<!-- PART -->` and `<!-- end -->`. Parts that were not run stay as they are. */
export function writePage(folder: string): void {
  const saved = new Saved(folder)
  const path = new URL('guide/performance.md', DOCS)
  const fill = (block: string, part: string): string => {
    if (!saved.has(part === 'machine' ? 'calls' : part)) return block
    let body
    if (part === 'machine') {
      const { node, machine, rounds } = saved.results('calls')
      body = `Measured with Node ${node} on ${machine}, as medians of up to ${rounds} rounds.`
    } else body = markdownTable(TABLES[part]!((id) => saved.row(part, id), saved.text(part)))
    return `<!-- ${part} -->\n\n${body}\n\n<!-- end -->`
  }
  const page = readFileSync(path, 'utf8')
  writeFileSync(path, page.replaceAll(/<!-- (\w+) -->.*?<!-- end -->/gs, fill))
  drawCharts(saved)
}
