// The parts of what `inspect()` returns: plain, JSON-safe data. They are read one after another, so
// under load they may be of slightly different instants.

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

/** What every object's snapshot begins with. */
export interface NamedSnapshot<Kind extends string = string> {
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
