// The locks outside the service shapes. Ratios are of rates, so "within 2× of the time" is 1/2.
import type { Row, Trial } from '../harness/model.js'
import type { Among } from '../harness/remote.js'
import { probe } from '../probes/trial.js'
import type { SubjectName } from '../subjects/index.js'
import type { Form } from '../subjects/subject.js'
import type { Bystander } from '../roles/bystander.js'
import type { BusyLoop } from '../roles/busy-loop.js'
import type { PingPong } from '../roles/ping-pong.js'
import { teamTrial } from '../team/trial.js'
import { type Crowd, lock, mixed, type Usage, user } from '../team/locks.js'
import { above, atMost, each, faster, MIB, smaller, US } from '../harness/rows.js'

const SPACES = ['memory', 'region'] as const
/** What "unchanged, within noise" and "flat" are taken to mean. */
const UNCHANGED = 0.9
const FLAT = 1 / 1.5
/** A window that holds enough rare waits for a p99. */
const TAIL = { minWindowMs: 300 }

function uncontended(): Row[] {
  return each(SPACES, (space) => {
    const id = (name: string): string => `uncontended/${space}/${name}`
    const ours = (subject: SubjectName, form?: Form): Trial => lock(subject, { space, form })
    const mutex = ours('mutex')
    const idleReaders = Array<Bystander>(64).fill({ role: 'bystander', subject: 'rwmutex-read' })
    const writer = mixed(user('rwmutex-write'), idleReaders, { space })
    return [
      faster(id('bare-vs-floor'), mutex, lock('two-atomics'), 0.9),
      faster(id('bare-vs-atomics-lock'), mutex, lock('atomics-lock'), 0.9),
      faster(id('bare-vs-file-lock'), mutex, lock('fs-native-extensions'), 30),
      faster(id('with-lock'), ours('mutex', 'with'), mutex, 0.8),
      faster(id('guard'), ours('mutex', 'guard'), mutex, 0.8),
      faster(id('many-locks-and-callbacks'), ours('many-locks', 'with'), mutex),
      faster(id('read-lock'), ours('rwmutex-read'), mutex, 1 / 1.3),
      faster(id('write-lock-64-idle-readers'), writer, mutex, 1 / 2),
      faster(id('semaphore'), ours('semaphore-1'), mutex, 1 / 1.3),
      faster(id('waitgroup'), ours('waitgroup'), mutex, 1 / 1.3),
      faster(id('value-load-100b'), ours('value-load-100b'), mutex, 1),
      faster(id('value-load-1mb'), ours('value-load-1mb'), mutex, 1),
      faster(id('fresh-key'), ours('keyed-10-held'), mutex),
      faster(id('fresh-key-given'), ours('keyed-given'), mutex),
      faster(id('fresh-key-100000-held'), ours('keyed-100000-held'), ours('keyed-10-held'), FLAT),
    ]
  })
}

function contended(): Row[] {
  const processes = each([2, 16], (contenders) => {
    const crowd: Crowd = { among: 'processes', contenders }
    const ours = lock('mutex', crowd)
    return [
      faster(`processes/${contenders}/file-lock`, ours, lock('fs-native-extensions', crowd), 30),
    ]
  })
  const threads = each([2, 4, 16], (contenders) => {
    const ours = lock('mutex', { contenders })
    const v8 = lock('v8-mutex', { contenders, form: 'with' })
    return [
      faster(`threads/${contenders}/v8-mutex`, ours, v8, 2),
      faster(`threads/${contenders}/atomics-lock`, ours, lock('atomics-lock', { contenders }), 1),
    ]
  })
  const readers = lock('rwmutex-read', { contenders: 2 })
  return [
    ...processes,
    ...threads,
    faster('readers/two-vs-one', readers, lock('rwmutex-read', { name: 'one reader' }), 1.8),
    faster('readers/two-vs-counter', readers, lock('atomics-reader', { contenders: 2 }), 2),
  ]
}

function awaited(): Row[] {
  const form = 'with-async'
  const inOneThread = each([1, 64, 10_000], (tasks) =>
    faster(
      `async/tasks-${tasks}/async-mutex`,
      lock('mutex', { form, tasks, ...TAIL }),
      lock('async-mutex', { form, tasks, ...TAIL }),
      tasks === 1 ? 4 : 2,
    ),
  )
  const threads = { form, contenders: 2 } as const
  const processes = { form: 'async', among: 'processes', contenders: 2 } as const
  const ours = lock('mutex', processes)
  const server = lock('mutex', { ...processes, ...TAIL, form, tasks: 16, watchLoop: true })
  const idle = teamTrial({
    ...TAIL,
    name: 'idle loop',
    among: 'processes',
    space: 'region',
    roles: [{ role: 'idle' }],
  })
  return [
    ...inOneThread,
    faster('async/threads/web-locks', lock('mutex', threads), lock('web-locks', threads), 10),
    faster('async/processes/file-lock', ours, lock('fs-native-extensions', processes), 10),
    faster('async/processes/proper-lockfile', ours, lock('proper-lockfile', processes), 200),
    above('async/event-loop/delay-p99', 'loopDelayP99', server, idle, 2),
  ]
}

function manyLocks(): Row[] {
  const crowds: Record<string, Usage & Crowd> = {
    blocking: { form: 'guard' },
    async: { form: 'async' },
    'tasks-64': { form: 'async', tasks: 64 },
    'processes-4': {
      form: 'guard',
      among: 'processes',
      contenders: 4,
      insideNs: US,
      outsideNs: US,
    },
  }
  const busy = (name: 'allBusyLocks' | 'busyLocksInOrder', label?: string): Trial =>
    probe(name, { label })
  return [
    ...each(Object.entries(crowds), ([name, crowd]) =>
      faster(`lock-all/${name}/in-order`, lock('lock-all', crowd), lock('in-order', crowd)),
    ),
    smaller(
      'lock-all/busy/in-order',
      'time',
      busy('allBusyLocks'),
      busy('busyLocksInOrder', 'in-order'),
    ),
  ]
}

/** One caller's wait behind others that hold for 100 µs and take the lock straight back. */
function behind(hogs: SubjectName[], visitor: SubjectName, among: Among, form?: Form): Trial {
  const others = hogs.map((hog) => user(hog, { manner: 'hog', insideNs: 100 * US }))
  return mixed(user(visitor, { manner: 'visitor', form }), others, { ...TAIL, among })
}

/** A server whose event loop is busy, beside two processes that keep the lock in use. */
function busyLoop(): Row[] {
  return each(['mutex', 'one-key', 'semaphore-1', 'rwmutex-write'] as const, (subject) => {
    const roles = [50, 0, 0].map((taskMs): BusyLoop => ({ role: 'busy-loop', subject, taskMs }))
    const team = { among: 'processes', space: 'region', unpinned: true, minWindowMs: 2000 } as const
    return atMost(
      `busy-loop/${subject}`,
      'loopTurns',
      teamTrial({ ...team, name: subject, roles }),
      8,
    )
  })
}

function waits(): Row[] {
  const takeOver = probe('takeOver', { maxRounds: 3 })
  const [reader, writer] = ['rwmutex-read', 'rwmutex-write'] as const
  const p99 = (id: string, trial: Trial, ms: number): Row => atMost(id, 'waitP99', trial, ms)
  return [
    p99('hog/processes/blocking-p99', behind(['mutex'], 'mutex', 'processes'), 2),
    p99('hog/processes/async-p99', behind(['mutex'], 'mutex', 'processes', 'async'), 3),
    smaller(
      'hog/threads/p99-vs-atomics-lock',
      'waitP99',
      behind(['mutex'], 'mutex', 'threads'),
      behind(['atomics-lock'], 'atomics-lock', 'threads'),
      20,
    ),
    p99('hog/rwmutex/writer-behind-readers-p99', behind([reader, reader], writer, 'processes'), 2),
    p99('hog/rwmutex/reader-behind-writer-p99', behind([writer], reader, 'processes'), 2),
    atMost('overload/longest-pause', 'longestPause', probe('overload', { maxRounds: 1 }), 50),
    atMost('kill/blocking-p95', 'time', takeOver, 20),
    atMost('kill/async-p95', 'asyncTime', takeOver, 20),
  ]
}

function cond(): Row[] {
  const pair = (via: PingPong['via']): Trial => {
    const roles = Array<PingPong>(2).fill({ role: 'ping-pong', via })
    return teamTrial({ name: via, among: 'processes', space: 'region', roles })
  }
  return [faster('cond/ping-pong', pair('shmsync'), pair('pthread'), 1)]
}

function observing(): Row[] {
  const rate = (name: string, contenders: number, profile?: 'running' | 'finished'): Trial =>
    lock('mutex', { name, among: 'processes', contenders, profile })
  const never = (contenders: number): Trial => rate('never profiled', contenders)
  return [
    faster('profile/uncontended/switched-off', rate('off', 1, 'finished'), never(1), UNCHANGED),
    faster('profile/contended/switched-off', rate('off', 2, 'finished'), never(2), UNCHANGED),
    faster('profile/contended/rate-100', rate('on', 2, 'running'), never(2), 0.9),
    above('cli/run', 'time', probe('run'), probe('bareNode', { label: 'node -e 0' }), 30),
    atMost('cli/inspect-65536-objects', 'time', probe('inspect', { maxRounds: 3 }), 1000),
  ]
}

function footprint(): Row[] {
  const dropped = probe('madeAndDropped', { maxRounds: 3 })
  const once = probe('onceCalls', { maxRounds: 1 })
  const size = (name: 'emptyRegion' | 'transientKeys'): Trial => probe(name, { maxRounds: 1 })
  const cpu = (name: 'blockedWorkers' | 'asyncWaiters'): Trial => probe(name, { maxRounds: 3 })
  return [
    atMost('start-up/require', 'time', probe('load'), 10),
    atMost('start-up/open-and-lock', 'time', probe('firstLock')),
    atMost('footprint/new-mutex', 'time', dropped, 0.002),
    // A leak of even a word for each mutex would be twice this.
    atMost('footprint/growth-per-million-mutexes', 'bytes', dropped, 4 * MIB),
    ...each(SPACES, (space) =>
      atMost(
        `footprint/allocation-per-lock-${space}`,
        'bytes',
        probe('allocation', { space }),
        0.1,
      ),
    ),
    atMost('footprint/empty-region', 'bytes', size('emptyRegion'), MIB),
    atMost('footprint/region-after-million-keys', 'bytes', size('transientKeys'), 4 * MIB - 1),
    atMost('once/atomics-when-done', 'atomicCalls', once, 1),
    atMost('once/native-when-done', 'nativeCalls', once, 0),
    atMost('waiting/64-blocked-workers', 'cpu', cpu('blockedWorkers'), 3),
    above(
      'waiting/64-blocked-workers-vs-atomics',
      'cpu',
      cpu('blockedWorkers'),
      probe('sleepingWorkers', { label: 'Atomics.wait', maxRounds: 3 }),
      3,
    ),
    atMost('waiting/10000-async-waiters', 'cpu', cpu('asyncWaiters'), 1),
  ]
}

export function rows(): Row[] {
  return [
    uncontended,
    contended,
    awaited,
    manyLocks,
    busyLoop,
    waits,
    cond,
    observing,
    footprint,
  ].flatMap((part) => part())
}
