// What `inspect()` returns: plain, JSON-safe data. Its parts are read one after another, so under
// load they may be of slightly different instants.

/** A thread: its process's id, and its `worker_threads` id, which is 0 for a main thread and
 * negative for `shmsync run`. */
export interface ThreadInfo {
  pid: number
  threadId: number
}

export interface WaiterInfo extends ThreadInfo {
  waitingMs: number
  /** Whether it waits without blocking its thread. */
  async: boolean
  /** How many more async callers are queued behind it, in its thread, and not listed. */
  queued: number
}

/** A thread that has read holds, permits or `go()` calls, and how many. */
export interface HolderInfo extends ThreadInfo {
  count: number
}

interface Named<Kind extends string> {
  kind: Kind
  /** Its name in a region, or a `#` and an id in process memory. */
  name: string
}

export interface LockState {
  /** Whether a live thread holds it. */
  locked: boolean
  /** Whether a holder has died, and nobody has recovered since. */
  abandoned: boolean
  owner: ThreadInfo | null
  deadOwner: ThreadInfo | null
  /** Longest first. */
  waiters: WaiterInfo[]
}

export interface MutexSnapshot extends Named<'Mutex'>, LockState {
  /** Whether it is passing in arrival order. */
  starving: boolean
}

export interface RWMutexSnapshot extends Named<'RWMutex'>, LockState {
  starving: boolean
  readers: HolderInfo[]
  waiters: (WaiterInfo & { mode: 'read' | 'write' })[]
}

export interface WaitGroupSnapshot extends Named<'WaitGroup'> {
  count: number
  /** The threads with `go()` calls pending. */
  members: HolderInfo[]
  /** Whether a member has died since the last `reset()`. */
  abandoned: boolean
  deadOwner: ThreadInfo | null
  waiters: WaiterInfo[]
}

export interface OnceSnapshot extends Named<'Once'> {
  done: boolean
  /** Whether the run threw. */
  failed: boolean
  /** The thread that is running it. */
  owner: ThreadInfo | null
  waiters: WaiterInfo[]
}

export interface CondSnapshot extends Named<'Cond'> {
  waiters: WaiterInfo[]
}

export interface SemaphoreSnapshot extends Named<'Semaphore'> {
  permits: number
  available: number
  holders: HolderInfo[]
  waiters: (WaiterInfo & { permits: number })[]
}

export interface SharedValueSnapshot extends Named<'SharedValue'> {
  version: number
  maxBytes: number
  waiters: WaiterInfo[]
}

export interface ChannelSnapshot extends Named<'Channel'> {
  length: number
  capacity: number
  maxBytes: number
  closed: boolean
  waiters: (WaiterInfo & { mode: 'send' | 'receive' })[]
}

export interface KeyedMutexSnapshot extends Named<'KeyedMutex'> {
  /** The keys that are held or abandoned. */
  keys: (LockState & { key: string })[]
  /** The waiters for all of them. */
  waiters: (WaiterInfo & { key: string })[]
}

export interface ArraySnapshot extends Named<'array'> {
  type: string
  length: number
}

export type PrimitiveSnapshot =
  | MutexSnapshot
  | RWMutexSnapshot
  | WaitGroupSnapshot
  | OnceSnapshot
  | CondSnapshot
  | SemaphoreSnapshot
  | SharedValueSnapshot
  | ChannelSnapshot
  | KeyedMutexSnapshot

export type ObjectSnapshot = PrimitiveSnapshot | ArraySnapshot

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

export interface RegionSnapshot {
  path: string
  /** The live threads that have it open. */
  users: ThreadInfo[]
  /** In the order in which they were made. */
  objects: ObjectSnapshot[]
  suspects: SuspectedCycle[]
}
