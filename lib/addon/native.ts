// The addon's functions and the numbers that they take and return. See native/binding/. Each
// primitive declares its own functions in its own file.
import type { ThreadInfo } from '../base/snapshots'

/** How a wait ended. A call that begins a wait returns one of these, or the wait's positive id. */
export const enum Status {
  Done = 0,
  Pending = -1,
  TimedOut = -2,
  Abandoned = -3,
  Deadlock = -4,
  Closed = -5,
  Conflict = -6,
  Admitted = -7,
}

export const enum Mode {
  Try,
  Timed,
  Untimed,
  Async,
}

export const enum Release {
  Released,
  NotHeld,
  HeldOtherwise,
}

/** What a record says of its thread: what it waits for, or what it has a lease on. */
export const enum Role {
  Lock,
  Read,
  ReadHold,
  Acquire,
  Permits,
  Group,
  Task,
  Cond,
  Key,
  Send,
  Receive,
  Store,
  Watch,
}

/** The constants of the shared structures, as the addon was compiled with them. */
export interface Layout {
  locked: number
  woken: number
  waiters: number
  guarded: number
  readers: number
  ownerShift: number
  mutexBytes: number
  leaseOne: number
  maxHolds: number
  leaseOffset: number
  groupOne: number
  maxGroupCount: number
  valueStoresShift: number
  valueOffset: number
  blockSize: number
  maxNameBytes: number
  removedStamp: number
  maxKeyLength: number
  mapShards: number
  mapStampsOffset: number
}

export interface Hooks {
  /** A notifier has waits or alarms that are due. */
  drain(): void
  /** The running call has woken one of this thread's own async waits. */
  drainSoon(): void
  /** Throws RangeError unless the stack has that many bytes to spare. */
  probeStack(bytes: number): void
  regionError(code: string, path: string, reason: string): Error
}

export interface FileOptions {
  path: string
  mustOwn: boolean
  temporary: boolean
  create?: boolean
  resetIfUnused?: boolean | undefined
  mode?: number
  /** Take no slot, for inspection only. */
  observe?: boolean
}

export type Parameters = readonly [number, number]

export interface NamedObject {
  name: string
  kind: number
  size: number
  parameters: Parameters
  ref: number
}

export interface FoundObject extends NamedObject {
  /** The link of its name's entry. */
  entry: number
  /** How many objects of that name were deleted before it. */
  generation: number
}

export interface NativeRecord extends ThreadInfo {
  isAlive: boolean
  isOwn: boolean
  isAsync: boolean
  since: number
  callers: number
  amount: number
  held: number
}

export interface NativeLock {
  owner: ThreadInfo | null
  deadOwner: ThreadInfo | null
}

/** The first arguments of a call that begins a wait. `since` is 0 for now. */
export type Begin = [member: number, mode: Mode, since: number]
/** The first arguments of a call about one cell. */
export type At = [member: number, ref: number]

export interface Native {
  copyId: number
  /** The thread's own, where a test runner has given this module another. */
  realGlobal: object
  /** True only on the thread that the process began with, which is no worker. */
  isFirstThread: boolean
  layout: Layout
  start(threadId: number, hooks: Hooks): void
  /** Throws RangeError unless the stack has room to finish taking a lock, and to release it. */
  checkStack(): void
  /** Tells the garbage collector of memory that collecting would free. */
  adjustExternalMemory(bytes: number): void

  joinProcess(): number
  joinRegion(options: FileOptions): number
  leave(member: number): void
  removeRegion(options: FileOptions): boolean
  /** The same for every path to one file, and '' if there is none. */
  fileId(path: string): string
  /** The same, for the file that has been joined, wherever its path now leads. */
  fileIdOf(member: number): string
  regionDirectory(): string
  userId(): number
  memberId(member: number): number
  /** Changes how this thread is shown to others, alive or dead. */
  setIdentity(member: number, pid: number, threadId: number): void
  nonceOf(member: number): string
  lockDescriptor(member: number): number
  cellSize(kind: number, ...parameters: Parameters): number
  findObject(member: number, name: string): FoundObject | undefined
  findOrMakeObject(
    member: number,
    name: string,
    kind: number,
    size: number,
    ...parameters: Parameters
  ): FoundObject
  /** False if the settings disagree with those of the object's other users. */
  askForObject(
    member: number,
    entry: number,
    given: (number | undefined)[],
    defaults: (number | undefined)[],
    resize: boolean,
  ): boolean
  setting(member: number, ref: number, index: number): number
  deleteObject(member: number, name: string): boolean
  /** A cell whose storage is freed when the buffer has been collected in every thread. */
  makeProcessCell(kind: number, size: number): ArrayBufferLike
  keepProcessCell(ref: number, size: number): void
  findKeptCell(ref: number): ArrayBufferLike | undefined
  listObjects(member: number): NamedObject[]
  /**
   * The space's memory, which is unmapped at `leave()` unless a buffer `keepsMapped`. A plain
   * ArrayBuffer over the same memory, where the runtime cannot make a shared one.
   */
  share(member: number, offset: number, size: number, keepsMapped: boolean): ArrayBufferLike
  addressOf(view: ArrayBufferView): number
  isInRegion(view: ArrayBufferView): boolean
  transferBuffer(): ArrayBuffer
  lend(bytes: Uint8Array): void
  takeApart(): Buffer
  uniqueNumber(): number
  randomDigits(): string

  /** Milliseconds on a clock that all processes share, and that fake timers leave alone. */
  now(this: void): number
  /** `checkStack()` and `now()` in one call, for a wait that is about to be queued. */
  arrive(): number
  sleep(wait: number, deadline: number): Status
  poll(wait: number): Status
  repair(wait: number): void
  end(wait: number): void
  setQueued(wait: number, count: number): void
  setAlarm(member: number, at: number): number
  clearAlarm(member: number, alarm: number, at: number): void
  /** The ids of the waits that have been woken, then of some alarms that are due. */
  takeDue(member: number): number[]
  keepAlive(isWaiting: boolean): void
  openLease(...args: [...At, role: Role]): number
  closeLease(member: number, lease: number): void

  /** What `listObjects` gives, oldest first and by column. */
  tabulateObjects(
    member: number,
  ): { names: string[] } & Record<'refs' | 'kinds' | 'sizes' | 'firsts' | 'seconds', Float64Array>
  /** The first word of a cell. */
  inspectWord(...args: At): number
  inspectRecords(...args: [...At, role: Role]): NativeRecord[]
  listMembers(member: number): ThreadInfo[]
  lastDeadlock(member: number): (ThreadInfo & { ref: number; key?: string })[]
}
