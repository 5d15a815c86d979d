// The addon's functions and the numbers that they take and return. See native/binding/.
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

export const enum Lane {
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
}

export interface Layout {
  locked: number
  woken: number
  waiters: number
  guarded: number
  readers: number
  ownerShift: number
  mutexBytes: number
  leaseOne: number
  maxShares: number
  leaseOffset: number
  groupOne: number
  maxGroupCount: number
  valueVersionShift: number
  valueOffset: number
  blockSize: number
  maxNameBytes: number
  maxKeyLength: number
}

export interface Hooks {
  /** A notifier has mail. */
  summon(): void
  /** The running call has woken one of this thread's own async waits. */
  mailForSelf(): void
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

export interface NativeKey extends NativeLock {
  table: number
  key: string
  records: NativeRecord[]
}

/** The first arguments of a call that begins a wait. `since` is 0 for now. */
type Begin = [home: number, mode: Mode, since: number]
type At = [home: number, ref: number]
type Key = [table: number, key: string]
type Shape = [capacity: number, maxBytes: number]

export interface Native {
  copyId: number
  /** The thread's own, where a test runner has given this module another. */
  realGlobal: object
  /** True only on the thread that the process began with, which is no worker. */
  isFirstThread: boolean
  layout: Layout
  start(threadId: number, hooks: Hooks): void

  joinProcess(): number
  joinRegion(options: FileOptions): number
  leave(home: number): void
  removeRegion(options: FileOptions): boolean
  /** The same for every path to one file, and '' if there is none. */
  fileId(path: string): string
  /** The same, for the file that has been joined, wherever its path now leads. */
  fileIdOf(home: number): string
  regionDirectory(): string
  userId(): number
  threadIdIn(home: number): number
  /** Changes how this thread is shown to others, alive or dead. */
  setIdentity(home: number, pid: number, threadId: number): void
  nonceOf(home: number): string
  lockDescriptor(home: number): number
  findObject(home: number, name: string): NamedObject | undefined
  findOrMakeObject(
    home: number,
    name: string,
    kind: number,
    size: number,
    ...parameters: Parameters
  ): NamedObject
  listObjects(home: number): NamedObject[]
  /** A plain ArrayBuffer over the same memory, where the runtime cannot make a shared one. */
  share(home: number, offset: number, size: number): SharedArrayBuffer | ArrayBuffer
  addressOf(view: ArrayBufferView): number
  isInRegion(view: ArrayBufferView): boolean
  useScratch(view: ArrayBufferView): void
  transferBuffer(): ArrayBuffer
  lend(bytes: Uint8Array): void
  takeApart(): Buffer
  uniqueNumber(): number
  randomDigits(): string

  /** Milliseconds on a clock that all processes share, and that fake timers leave alone. */
  now(): number
  sleep(wait: number, deadline: number): Status
  poll(wait: number): Status
  repair(wait: number): void
  end(wait: number): void
  setQueued(wait: number, count: number): void
  setAlarm(home: number, at: number): number
  clearAlarm(home: number, alarm: number, at: number): void
  collect(home: number): number[]
  keepAlive(isWaiting: boolean): void

  lock(...args: [...Begin, ref: number, mayHaveReaders: boolean, guarded: boolean]): number
  unlock(...args: [...At, mayHaveReaders: boolean, guarded: boolean]): Release
  markRecovered(...args: At): void
  rlock(...args: [...Begin, ref: number, lease: number, mayJoin: boolean]): number
  lockIfIdle(...args: [...At, guarded: boolean]): boolean
  rlockIfIdle(...args: [...At, lease: number]): boolean
  runlock(...args: [...At, lease: number]): void
  downgrade(...args: [...At, lease: number]): void

  /** The claim that now holds the key, or 0. */
  lockIdleKey(home: number, ...args: [...Key, guarded: boolean, disposable: boolean]): number
  unlockClaim(home: number, claim: number, guarded: boolean): Release
  lockKey(...args: [...Begin, ...Key, guarded: boolean, disposable: boolean]): number
  unlockKey(home: number, ...args: [...Key, guarded: boolean]): Release
  markKeyRecovered(home: number, ...key: Key): void
  holdsKey(home: number, ...key: Key): boolean

  openLease(...args: [...At, lane: Lane]): number
  closeLease(home: number, lease: number): void
  acquire(...args: [...Begin, ref: number, permits: number, lease: number, count: number]): number
  release(...args: [...At, permits: number, lease: number, count: number]): void

  groupAdd(...args: [...At, delta: number]): boolean
  startTask(...args: [...At, lease: number]): void
  finishTask(...args: [...At, lease: number]): void
  groupCount(...args: At): number
  groupReset(...args: At): void
  drawTicket(...args: At): number
  groupWait(...args: [...Begin, ref: number, ticket: number]): number

  condWait(...args: [...Begin, ref: number, lockHome: number, lock: number]): number
  condExtend(wait: number): boolean
  condWithdraw(wait: number): boolean
  condFinishSignal(wait: number): void
  signal(...args: At): void
  broadcast(...args: At): void

  channelSize(...shape: Shape): number
  send(...args: [...Begin, ref: number, ...Shape]): number
  receive(...args: [...Begin, ref: number, ...Shape]): number
  closeChannel(...args: [...At, ...Shape]): void
  channelLength(...args: [...At, ...Shape]): number
  isChannelClosed(...args: [...At, ...Shape]): boolean
  valueSize(maxBytes: number): number
  currentValue(...args: [...At, maxBytes: number]): number
  loadValue(...args: [...At, maxBytes: number]): number
  /** An `expectedVersion` of -1 accepts any. */
  storeValue(...args: [...Begin, ref: number, maxBytes: number, expectedVersion: number]): number

  /** What `listObjects` gives, oldest first and by column. */
  tabulateObjects(
    home: number,
  ): { names: string[] } & Record<'refs' | 'kinds' | 'sizes' | 'firsts' | 'seconds', Float64Array>
  /** The first word of a cell. */
  inspectWord(...args: At): number
  inspectLock(...args: At): NativeLock & { starving: boolean }
  inspectLane(...args: [...At, lane: Lane]): NativeRecord[]
  inspectKey(home: number, ...key: Key): NativeLock
  /** A `table` of 0 means all. */
  inspectKeys(home: number, table: number): NativeKey[]
  deadMember(...args: [...At, orLast: boolean]): ThreadInfo | null
  listUsers(home: number): ThreadInfo[]
  lastDeadlock(home: number): (ThreadInfo & { ref: number; key?: string })[]
}
