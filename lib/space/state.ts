// What one thread knows of the spaces that it has joined. A test runner may load the package many
// times in one thread, and all the loads work on these same objects: so never test for their class.
import type { NamedSnapshot, ThreadInfo, WaiterInfo } from '../base/snapshots'
import type { Parameters } from '../addon/native'

/** This thread's membership of a space: of process memory, or of one region file. */
export interface Member {
  /** The addon's number for it, or -1 once it has left. */
  index: number
  /** What other threads know it by, and what a lock that it holds has as its owner. */
  readonly id: number
  /** The region's file, or '' for process memory. */
  readonly path: string
  /** The file's device and inode, which every path to it shares. */
  readonly fileId: string
  readonly scopes: Set<Scope>
  /** The scope that all objects made from handles share. */
  handleScope?: WeakRef<Scope>
  /** The primitives of a region that this thread has used, by name. */
  readonly locals: Map<string, Local>
  /** What to do when the notifier reports a wait or an alarm, by its id. */
  readonly due: Map<number, () => void>
  readonly leased: Set<Local<Leased>>
  trimLeasesAt: number
  /** The queues that other threads' inspection does not yet show as they are. */
  readonly unreported: Set<Queue>
  willReport: boolean
}

/** One use of a space, such as a Region object, which can be closed without the others. */
export interface Scope {
  readonly member: Member
  closed: boolean
  /** Whether its objects have been collected, so that it is to close as soon as it holds nothing. */
  isCollected: boolean
  readonly tallies: Map<Local, Tally>
}

/** The read holds, permits, keys or `go()` calls of one primitive that were taken through one scope. */
export interface Tally {
  bare: number
  guarded: number
}

/** A primitive as this thread knows it. All the thread's objects for that primitive share one. */
export interface Local<State = unknown> {
  readonly member: Member
  readonly kind: Kind
  readonly parameters: Parameters
  /** Its name in a region. */
  readonly name: string | undefined
  /** Where its cell is: an offset in a region, or an address. */
  readonly ref: number
  /** The cell begins at `words[at]`. Keep no copy of `words`: leaving a region replaces it. */
  words: Int32Array
  readonly at: number
  /** This thread's async callers. Absent while there are none. */
  queues: Map<QueueKey, Queue> | undefined
  /** What only its kind needs. */
  readonly state: State
}

/** Everything that the rest of the library needs to know of one kind of object. */
export interface Kind<State = unknown, Snapshot extends NamedSnapshot = NamedSnapshot> {
  /** Part of the region format. */
  readonly id: number
  readonly name: Snapshot['kind']
  /** The bytes of its cell. Without this, the core's table of kinds says. */
  size?(parameters: Parameters): number
  /** The kind and its parameters, for a message. Without this, the kind's name says all. */
  describe?(parameters: Parameters): string
  /** What its openers may set and change, in the order of its cell's `settings`. */
  readonly settings?: readonly Setting[]
  /** Whether it keeps its contents in the core's bulk storage. */
  readonly hasStorage?: boolean
  /** What stands for one that has no name. Without this, its address does. */
  identify?(local: Local): number
  createState(): State
  /** Whether this thread holds it: through the scope that has that tally or, with none, at all. */
  isHeld(local: Local<State>, tally?: Tally): boolean
  inspect(local: Local<State>, view: View): Omit<Snapshot, 'kind' | 'name'>
  /** The live threads that hold it, in any way. */
  holders(snapshot: Snapshot): ThreadInfo[]
  /** Who is behind whom. Without this, every waiter is behind all the holders. */
  obstacles?(snapshot: Snapshot): Obstacle[]
}

export interface Setting {
  readonly name: string
  /** Without one, an opener that leaves the setting out cannot make the object. */
  readonly default?: number
  readonly isFlag?: boolean
}

/** How much an inspection is to read. */
export interface View {
  /** Waiters take time in proportion to their number, so only `inspect()` lists them. */
  readonly waiters: boolean
  /** The only key of interest. */
  readonly key?: string | undefined
  /** Whether every other object of the region is being inspected with this same view. */
  readonly wholeRegion?: boolean
}

/** Some waiters, and the threads that stand in their way. */
export interface Obstacle {
  key?: string
  waiters: WaiterInfo[]
  blockers: ThreadInfo[]
}

/** A view of this thread's record that counts its holds of one primitive. */
export interface Lease {
  readonly link: number
  words: Int32Array
  held: number
  /** How far `held` may rise without the core. */
  limit: number
}

/** The state of a kind whose holds are counted in leases. */
export interface Leased {
  lease: Lease | undefined
  /** How many holds no guard or callback owns, counting those that a Cond has suspended. */
  bare: number
}

/** A role, a key of a KeyedMutex, or a run of a Cond's waiters. */
export type QueueKey = number | string | object

/** As much of a queued wait as inspection needs. */
export interface Queued {
  readonly since: number
  readonly amount: number
  readonly next: Queued | undefined
}

/** This thread's async callers of one primitive, in one role. */
export interface Queue<Wait extends Queued = Queued> {
  readonly local: Local
  readonly key: QueueKey
  head: Wait | undefined
  tail: Wait | undefined
  length: number
  /** The id of the head's wait in the core, or 0 if it has none. */
  waitId: number
  isDrainDue: boolean
  isUnreported: boolean
  readonly drain: () => void
}
