// The C++ core, and the package from JavaScript, beside Go and C++ locks in the shapes of Go's own
// benchmarks. The core has only the slow paths, so these are figures to know and not targets.
import { execFile } from 'node:child_process'
import { availableParallelism } from 'node:os'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import type { Metrics, Row, Trial } from '../harness/model.js'
import type { Among } from '../harness/remote.js'
import { scratchDirectory } from '../harness/scratch.js'
import { openSession } from '../harness/session.js'
import { type Outcome, strideFor, summarize } from '../harness/summary.js'
import { turnsFor } from '../harness/work.js'
import type { SubjectName } from '../subjects/index.js'
import { each, faster, US } from '../harness/rows.js'
import { lock as fromJavaScript } from '../team/locks.js'

/** Go counts as the better of pinned threads and of goroutines, which cannot be pinned. */
const GO = ['go-threads', 'goroutines']
const PEERS = {
  mutex: [...GO, 'pthread', 'robust-pthread', 'nsync', 'abseil'],
  rwmutex: [...GO, 'pthread', 'nsync', 'abseil'],
  'add-done': [...GO, 'nsync'],
  wait: [...GO, 'nsync'],
}

interface Shape {
  kind: keyof typeof PEERS
  contenders: number
  among?: Among
  insideNs?: number
  outsideNs?: number
  /** One operation in this many writes an RWMutex. By default all read. */
  writeEvery?: number
  /** One operation in this many gives up the CPU, in place of its work outside the lock. */
  yieldEvery?: number
}

function contest(lock: string, shape: Shape): Trial {
  const { kind, contenders, among = 'threads', insideNs = 0, outsideNs = 0 } = shape
  const { writeEvery = 0, yieldEvery = 0 } = shape
  const name = GO.includes(lock) ? 'contest-go' : 'contest'
  const program = fileURLToPath(new URL(`../../build/${name}`, import.meta.url))
  const work = [insideNs, outsideNs].map(turnsFor)
  const args = [`${kind}/${lock}`, among, contenders, ...work, writeEvery, yieldEvery]
  return {
    name: lock,
    key: args.join(' '),
    open(windowMs) {
      const directory = scratchDirectory()
      const killer = new AbortController()
      let rate = 0
      const sample = async (ms: number): Promise<Metrics> => {
        const all = [...args, strideFor(rate, ms), ms, directory].map(String)
        const { stdout } = await promisify(execFile)(program, all, {
          signal: killer.signal,
          maxBuffer: 2 ** 28,
        })
        const metrics = summarize(JSON.parse(stdout) as Outcome)
        rate = metrics.rate
        return metrics
      }
      return openSession(
        {
          directory,
          prepare: () => sample(10),
          sample: () => sample(windowMs),
          kill: async () => killer.abort(),
        },
        windowMs,
      )
    },
  }
}

/** The package's nearest subject, if a caller in JavaScript can have this shape. */
function subjectFor({ kind, writeEvery, yieldEvery }: Shape): SubjectName | undefined {
  if (writeEvery ?? yieldEvery) return undefined
  return (
    { mutex: 'mutex', rwmutex: 'rwmutex-read', 'add-done': 'waitgroup', wait: undefined } as const
  )[kind]
}

function versus(id: string, shape: Shape): Row[] {
  const names = shape.among === 'processes' ? ['robust-pthread'] : PEERS[shape.kind]
  const peers = names.map((name) => contest(name, shape))
  const go = peers.filter(({ name }) => GO.includes(name))
  const subject = subjectFor(shape)
  const core = faster(`${id}/core`, contest('shmsync', shape), peers)
  if (!subject || go.length === 0) return [core]
  return [core, faster(`${id}/package`, fromJavaScript(subject, shape), go)]
}

export function rows(): Row[] {
  const cores = availableParallelism()
  const work = { outsideNs: 100 }
  const shapes: Record<string, Shape> = {
    'mutex/uncontended': { kind: 'mutex', contenders: 1 },
    'mutex/contended': { kind: 'mutex', contenders: cores },
    'mutex/processes': { kind: 'mutex', contenders: 8 * cores, among: 'processes' },
    'mutex/slack': { kind: 'mutex', contenders: 10 * cores },
    'mutex/work': { kind: 'mutex', contenders: cores, ...work },
    'mutex/work-slack': { kind: 'mutex', contenders: 10 * cores, ...work },
    // Spinning pays when a CPU has nothing else to run, and is a waste when it has.
    'mutex/spin': { kind: 'mutex', contenders: cores, insideNs: 2 * US },
    'mutex/no-spin': { kind: 'mutex', contenders: 4 * cores, outsideNs: US / 2, yieldEvery: 4 },
    'rwmutex/uncontended': { kind: 'rwmutex', contenders: 1, writeEvery: 3 },
    'rwmutex/read': { kind: 'rwmutex', contenders: cores },
    'rwmutex/write-1-in-10': { kind: 'rwmutex', contenders: cores, writeEvery: 10 },
    'rwmutex/write-1-in-100': { kind: 'rwmutex', contenders: cores, writeEvery: 100 },
    'rwmutex/work-write-1-in-10': {
      kind: 'rwmutex',
      contenders: cores,
      writeEvery: 10,
      insideNs: 100,
    },
    'rwmutex/work-write-1-in-100': {
      kind: 'rwmutex',
      contenders: cores,
      writeEvery: 100,
      insideNs: 100,
    },
    'waitgroup/uncontended': { kind: 'add-done', contenders: 1 },
    'waitgroup/add-done': { kind: 'add-done', contenders: cores },
    'waitgroup/add-done-work': { kind: 'add-done', contenders: cores, insideNs: 100 },
    'waitgroup/wait': { kind: 'wait', contenders: cores },
    'waitgroup/wait-work': { kind: 'wait', contenders: cores, ...work },
  }
  return each(Object.entries(shapes), ([id, shape]) => versus(id, shape))
}
