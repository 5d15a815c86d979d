// Finds cycles of waiting in a region's snapshot. They are only suspects: a hold belongs to a
// thread, and which of the thread's tasks has it, or whether a wait will time out, is not known.
import type { ThreadInfo, WaiterInfo } from '../base/snapshots'
import { kindNamed } from './kinds'
import type { ObjectSnapshot, PrimitiveSnapshot } from './kinds'

/** One thread's wait, and a thread that stands in its way. */
export interface SuspectedWait extends ThreadInfo {
  kind: PrimitiveSnapshot['kind']
  name: string
  /** The key, for a `KeyedMutex`. */
  key?: string
  waitingMs: number
  async: boolean
  behind: ThreadInfo
}

/** Waits that may be a deadlock. Each is behind the next one's thread, and the last behind the first's. */
export interface SuspectedCycle {
  waits: SuspectedWait[]
}

/** To queue for what one's own thread holds is everyday, and suspect only when it lasts. */
const OWN_QUEUE_MS = 1000

interface Wait {
  subject: Pick<SuspectedWait, 'kind' | 'name' | 'key'>
  waiter: WaiterInfo
  blockers: ThreadInfo[]
}

function idOf({ pid, threadId }: ThreadInfo): string {
  return `${pid}/${threadId}`
}

function isSame(a: ThreadInfo, b: ThreadInfo): boolean {
  return a.pid === b.pid && a.threadId === b.threadId
}

/** Each thread's longest wait, of those that count. */
function waitsFor(subject: Wait['subject'], waiters: WaiterInfo[], blockers: ThreadInfo[]): Wait[] {
  const longest = new Map(waiters.toReversed().map((waiter) => [idOf(waiter), waiter]))
  return [...longest.values()]
    .filter(
      (waiter) =>
        waiter.waitingMs >= OWN_QUEUE_MS || !blockers.some((other) => isSame(other, waiter)),
    )
    .map((waiter) => ({ subject, waiter, blockers }))
}

function waitsIn(object: ObjectSnapshot): Wait[] {
  if (!('waiters' in object) || object.waiters.length === 0) return []
  const subject = { kind: object.kind, name: object.name }
  const kind = kindNamed(object.kind)
  const obstacles = kind.obstacles?.(object) ?? [
    { waiters: object.waiters, blockers: kind.holders(object) },
  ]
  return obstacles.flatMap(({ key, waiters, blockers }) =>
    waitsFor(key === undefined ? subject : { ...subject, key }, waiters, blockers),
  )
}

function stepOf({ subject, waiter }: Wait, blocker: ThreadInfo): SuspectedWait {
  const { pid, threadId, waitingMs, async } = waiter
  const behind = { pid: blocker.pid, threadId: blocker.threadId }
  return { pid, threadId, ...subject, waitingMs, async, behind }
}

/** Cycles through several threads, no two of which share a thread. */
function cyclesAmong(waitsOf: Map<string, Wait[]>): SuspectedWait[][] {
  const cycles: SuspectedWait[][] = []
  const seen = new Set<string>()
  const path: SuspectedWait[] = []
  const placeOnPath = new Map<string, number>()

  // Leaves the path as it found it, or shorter if the thread has gone into a cycle.
  const explore = (id: string): void => {
    const place = path.length
    seen.add(id)
    placeOnPath.set(id, place)
    for (const wait of waitsOf.get(id) ?? []) {
      for (const blocker of wait.blockers) {
        const next = idOf(blocker)
        const start = placeOnPath.get(next)
        if (next === id || (start === undefined && seen.has(next))) continue
        path.push(stepOf(wait, blocker))
        if (start === undefined) explore(next)
        else cycles.push(path.splice(start))
        if (path.length <= place) return void placeOnPath.delete(id)
        path.pop()
      }
    }
    placeOnPath.delete(id)
  }
  for (const id of waitsOf.keys()) if (!seen.has(id)) explore(id)
  return cycles
}

function waitsOnItself(waits: Wait[]): SuspectedWait[] {
  return waits
    .filter(({ waiter, blockers }) => blockers.every((other) => isSame(other, waiter)))
    .map((wait) => stepOf(wait, wait.waiter))
}

/** @internal */
export function findSuspects(objects: ObjectSnapshot[]): SuspectedCycle[] {
  const blocked = objects.flatMap(waitsIn).filter(({ blockers }) => blockers.length > 0)
  const waitsOf = Map.groupBy(blocked, ({ waiter }) => idOf(waiter))
  return [...cyclesAmong(waitsOf), ...Array.from(waitsOf.values(), waitsOnItself)]
    .filter((waits) => waits.length > 0)
    .map((waits) => ({ waits }))
}
