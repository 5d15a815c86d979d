// This thread's membership of a space: of process memory, or of one region file.
import type { Cell } from './local'
import { regionError } from '../base/errors'
import type { FileOptions } from '../addon/native'
import type { Queue } from '../wait/queue'
import { layout, native, thread } from './thread'

export interface Home {
  /** The addon's number for it, or -1 once it has been left. */
  index: number
  /** This thread's id in it. */
  readonly self: number
  /** The region's file, or '' for process memory. */
  readonly path: string
  /** The file's device and inode, which every path to it shares. */
  readonly fileId: string
  scopes: number
  /** The cells of a region that this thread has used, by name. */
  readonly cells: Map<string, Cell>
  /** What to do when the notifier reports a wait or an alarm, by its id. */
  readonly due: Map<number, () => void>
  readonly leased: Set<Cell>
  trimLeasesAt: number
  /** The queues that other threads' inspection does not yet show as they are. */
  readonly unreported: Set<Queue>
  willReport: boolean
  /** The scope that all objects made from handles share. It is never closed. */
  handleScope?: Scope
}

/** One use of a home, such as a Region object, which can be closed without the others. */
export interface Scope {
  readonly home: Home
  closed: boolean
  /** The shares and keys that have been taken through it, less those released through it. */
  holds: number
  /** The cells of a region whose `taker` it has been. Counting their holds would slow every lock. */
  readonly taken: Set<Cell>
}

function enter(index: number, path: string, fileId: string): Home {
  const home: Home = {
    index,
    self: native.threadIdIn(index),
    path,
    fileId,
    scopes: 0,
    cells: new Map(),
    due: new Map(),
    leased: new Set(),
    trimLeasesAt: 0,
    unreported: new Set(),
    willReport: false,
  }
  if (home.self !== 0) thread.homes.add(home)
  return home
}

function scopeOf(home: Home): Scope {
  home.scopes++
  return { home, closed: false, holds: 0, taken: new Set() }
}

export function processScope(): Scope {
  return (thread.processScope ??= scopeOf(enter(native.joinProcess(), '', '')))
}

/** A thread joins each file once, so that all its objects for one primitive agree. */
export function openScope(options: FileOptions): Scope {
  const known = options.observe ? '' : native.fileId(options.path)
  if (known !== '') for (const home of thread.homes) if (home.fileId === known) return scopeOf(home)

  const index = native.joinRegion(options)
  return scopeOf(enter(index, options.path, native.fileIdOf(index)))
}

export function closeScope(scope: Scope): void {
  const { home } = scope
  scope.closed = true
  for (const cell of scope.taken) if (cell.taker === scope) cell.taker = undefined
  if (--home.scopes > 0) return
  thread.homes.delete(home)
  native.leave(home.index)
  home.index = -1
}

export function checkOpen(scope: Scope): void {
  if (scope.closed) throw closedError(scope)
}

export function closedError(scope: Scope): Error {
  return regionError('CLOSED', scope.home.path, 'it has been closed')
}

/** A view of the home's own memory. */
export function wordsAt(home: Home, offset: number, size = layout.blockSize): Int32Array {
  return new Int32Array(native.share(home.index, offset, size))
}
