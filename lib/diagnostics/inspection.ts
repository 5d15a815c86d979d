// Snapshots of primitives. Taking one never waits, and never writes to shared memory.
import { kindOf, nameOf } from '../space/local'
import type { Cell } from '../space/local'
import { wordsAt } from '../space/member'
import type { Home } from '../space/member'
import { ARRAY, ARRAY_TYPES, ONCE } from '../kinds'
import { Lane } from '../addon/native'
import type { NamedObject, NativeKey, NativeLock, NativeRecord } from '../addon/native'
import { Progress, progressOf } from '../signals/once-state'
import type { Queue } from '../wait/queue'
import type * as Snapshots from '../base/snapshots'
import type {
  HolderInfo,
  LockState,
  PrimitiveSnapshot,
  ThreadInfo,
  WaiterInfo,
} from '../base/snapshots'
import { findSuspects } from './suspects'
import { layout, native, thread } from '../space/thread'

/** A cell, or as much of one as it takes to look at an object that this thread has never used. */
type Subject = Pick<Cell, 'home' | 'kind' | 'parameters' | 'name' | 'ref' | 'queues'> &
  Partial<Pick<Cell, 'words' | 'at'>>
type KeysOf = (cell: Subject) => NativeKey[]
type Waiter = WaiterInfo & { amount: number }

const IDLE = { owner: null, deadOwner: null, starving: false }

function longestFirst<T extends WaiterInfo>(waiters: T[]): T[] {
  return waiters.sort((a, b) => b.waitingMs - a.waitingMs)
}

/** This thread's async callers come from its queues, where every one of them can be seen. */
function merge(records: NativeRecord[], queues: Iterable<Queue | undefined>): Waiter[] {
  const now = native.now()
  const waiters: Waiter[] = []
  for (const { pid, threadId, isAlive, isOwn, isAsync, since, callers, amount } of records) {
    if (!isAlive || callers === 0 || (isOwn && isAsync)) continue
    const waitingMs = Math.max(0, now - since)
    waiters.push({ pid, threadId, waitingMs, async: isAsync, queued: callers - 1, amount })
  }
  for (const queue of queues) {
    for (let request = queue?.head; request !== undefined; request = request.next) {
      const { since, amount } = request
      waiters.push({
        pid: process.pid,
        threadId: thread.id,
        waitingMs: now - since,
        async: true,
        queued: 0,
        amount,
      })
    }
  }
  return longestFirst(waiters)
}

function plain({ amount: _amount, ...waiter }: Waiter): WaiterInfo {
  return waiter
}

function wordOf(cell: Subject): number {
  return native.inspectWord(cell.home.index, cell.ref)
}

function recordsOf(cell: Subject, lane: Lane): NativeRecord[] {
  return native.inspectLane(cell.home.index, cell.ref, lane)
}

function waitersIn(cell: Subject, lane: Lane): Waiter[] {
  const records = recordsOf(cell, lane)
  const queue = cell.queues?.get(lane)
  return records.length === 0 && queue === undefined ? [] : merge(records, [queue])
}

function waitersByMode<M extends string>(
  cell: Subject,
  ...modes: [M, Lane][]
): (WaiterInfo & { mode: M })[] {
  return longestFirst(
    modes.flatMap(([mode, lane]) =>
      waitersIn(cell, lane).map((waiter) => ({ ...plain(waiter), mode })),
    ),
  )
}

function holdersIn(records: NativeRecord[], alive = true): HolderInfo[] {
  return records
    .filter(({ isAlive, held }) => isAlive === alive && held > 0)
    .map(({ pid, threadId, held }) => ({ pid, threadId, count: held }))
}

function total(holders: HolderInfo[]): number {
  return holders.reduce((sum, { count }) => sum + count, 0)
}

function lockState({ owner, deadOwner }: NativeLock, waiters: Waiter[]): LockState {
  return {
    locked: owner !== null,
    abandoned: deadOwner !== null,
    owner,
    deadOwner,
    waiters: waiters.map(plain),
  }
}

function mutexState(cell: Subject): LockState & { starving: boolean } {
  const lock = wordOf(cell) === 0 ? IDLE : native.inspectLock(cell.home.index, cell.ref)
  const state = lockState(lock, waitersIn(cell, Lane.Lock))
  return Object.assign(state, { starving: lock.starving && state.waiters.length > 0 })
}

/** The number by which the core knows a KeyedMutex. Addresses are used again, so not by its own. */
export function tableOf(cell: Subject): number {
  return cell.name === undefined ? cell.parameters[0] : cell.ref
}

type State<Kind> = Omit<Extract<PrimitiveSnapshot, { kind: Kind }>, 'kind' | 'name'>

const inspectors: {
  [Kind in PrimitiveSnapshot['kind']]: (cell: Subject, keysOf: KeysOf) => State<Kind>
} = {
  Mutex: mutexState,
  RWMutex: (cell) => ({
    ...mutexState(cell),
    readers: holdersIn(recordsOf(cell, Lane.ReadHold)),
    waiters: waitersByMode(cell, ['write', Lane.Lock], ['read', Lane.Read]),
  }),
  WaitGroup(cell) {
    const tasks = recordsOf(cell, Lane.Task)
    const members = holdersIn(tasks)
    const unnoticed = holdersIn(tasks, false).map(({ pid, threadId }) => ({ pid, threadId }))
    const deadOwner = native.deadMember(cell.home.index, cell.ref, false) ?? unnoticed[0] ?? null
    const count = Math.floor(wordOf(cell) / layout.groupOne) + total(members)
    const waiters = waitersIn(cell, Lane.Group).map(plain)
    return { count, members, abandoned: deadOwner !== null, deadOwner, waiters }
  },
  Once(cell) {
    const { owner, waiters } = mutexState(cell)
    const { home, ref, words = wordsAt(home, ref, ONCE.size(cell.parameters)), at = 0 } = cell
    const progress = progressOf({ words, at })
    return {
      done: progress >= Progress.Succeeded,
      failed: progress === Progress.Failed,
      owner,
      waiters,
    }
  },
  Cond: (cell) => ({
    waiters: merge(recordsOf(cell, Lane.Cond), cell.queues?.values() ?? []).map(plain),
  }),
  Semaphore(cell) {
    const [permits] = cell.parameters
    const holders = holdersIn(recordsOf(cell, Lane.Permits))
    const waiters = waitersIn(cell, Lane.Acquire).map((waiter) => ({
      ...plain(waiter),
      permits: waiter.amount,
    }))
    return { permits, available: Math.max(0, permits - total(holders)), holders, waiters }
  },
  SharedValue(cell) {
    const [maxBytes] = cell.parameters
    const stores = Math.floor(
      native.currentValue(cell.home.index, cell.ref, maxBytes) / 2 ** layout.valueVersionShift,
    )
    return {
      version: Math.max(0, stores - 1),
      maxBytes,
      waiters: waitersIn(cell, Lane.Store).map(plain),
    }
  },
  Channel(cell) {
    const [capacity, maxBytes] = cell.parameters
    return {
      length: native.channelLength(cell.home.index, cell.ref, capacity, maxBytes),
      capacity,
      maxBytes,
      closed: native.isChannelClosed(cell.home.index, cell.ref, capacity, maxBytes),
      waiters: waitersByMode(cell, ['send', Lane.Send], ['receive', Lane.Receive]),
    }
  },
  KeyedMutex(cell, keysOf) {
    const keys = keysOf(cell).map((lock) => ({
      key: lock.key,
      ...lockState(lock, merge(lock.records, [cell.queues?.get(lock.key)])),
    }))
    const waiters = keys.flatMap(({ key, waiters }) =>
      waiters.map((waiter) => ({ ...waiter, key })),
    )
    return { keys, waiters: longestFirst(waiters) }
  },
}

export function inspectCell<Snapshot extends PrimitiveSnapshot = PrimitiveSnapshot>(
  cell: Subject,
  keysOf: KeysOf = () => native.inspectKeys(cell.home.index, tableOf(cell)),
): Snapshot {
  const kind = cell.kind.name as PrimitiveSnapshot['kind']
  return Object.assign({ kind, name: nameOf(cell) }, inspectors[kind](cell, keysOf)) as Snapshot
}

/** The live threads that hold a primitive, in any way. */
export function holdersOf(snapshot: PrimitiveSnapshot): ThreadInfo[] {
  if ('owner' in snapshot && snapshot.owner !== null) return [snapshot.owner]
  if (snapshot.kind === 'RWMutex') return snapshot.readers
  if (snapshot.kind === 'Semaphore') return snapshot.holders
  return snapshot.kind === 'WaitGroup' ? snapshot.members : []
}

/** Reads all of a region's keys in one pass, since a pass costs as much for one KeyedMutex. */
function keysIn(home: Home): KeysOf {
  const byTable = new Map<number, NativeKey[]>()
  for (const key of native.inspectKeys(home.index, 0)) {
    if (!byTable.has(key.table)) byTable.set(key.table, [])
    byTable.get(key.table)!.push(key)
  }
  return (cell) => byTable.get(tableOf(cell)) ?? []
}

function inspectObject(home: Home, object: NamedObject, keysOf: KeysOf): Snapshots.ObjectSnapshot {
  const { name, parameters, ref } = object
  const kind = kindOf(home, object)
  if (kind !== ARRAY) {
    const cell = home.cells.get(name) ?? { home, kind, parameters, name, ref, queues: undefined }
    return inspectCell(cell, keysOf)
  }
  const [type, length] = parameters
  return { kind: 'array', name, type: ARRAY_TYPES[type]!.name, length }
}

function objectsIn(home: Home): NamedObject[] {
  const { names, refs, kinds, sizes, firsts, seconds } = native.tabulateObjects(home.index)
  return names.map((name, i) => ({
    name,
    ref: refs[i]!,
    kind: kinds[i]!,
    size: sizes[i]!,
    parameters: [firsts[i]!, seconds[i]!],
  }))
}

export function inspectRegion(home: Home): Snapshots.RegionSnapshot {
  const keysOf = keysIn(home)
  const objects = objectsIn(home).map((object) => inspectObject(home, object, keysOf))
  return {
    path: home.path,
    users: native.listUsers(home.index),
    objects,
    suspects: findSuspects(objects),
  }
}
