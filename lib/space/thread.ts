// The state of this thread. A test runner may load the package many times in one thread, in separate
// globals, and every load must see the same holds and queues. So it hangs on the thread's real global.
import { regionError } from '../base/errors'
import { createPacer } from '../base/pace'
import type { Pacer } from '../base/pace'
import { loadAddon } from '../addon/load'
import type { Hooks, Native } from '../addon/native'
import type { Local, Member, Queue, Scope } from './state'

interface ThreadState {
  native: Native
  /** Node's `threadId`. */
  id: number
  /** The latest load's, so that its callers get its error classes. */
  regionError: Hooks['regionError']
  pace: Pacer
  members: Set<Member>
  processScope?: Scope
  /** The primitives in process memory that a second object might be made for, by address. */
  aliased: Map<number, WeakRef<Local>>
  /** The core's waits point into cells, which these three keep from being collected. */
  queues: Set<Queue>
  pinned: Set<object>
  blockedOn?: unknown
  /** What `perThread()` has made. */
  parts: Map<string, unknown>
}

const settled = Promise.resolve()

// On the main thread, loading worker_threads would take longer than loading all of this package.
function threadIdOf(native: Native): number {
  return native.isFirstThread ? 0 : process.getBuiltinModule('node:worker_threads').threadId
}

function start(native: Native): ThreadState {
  const state: ThreadState = {
    native,
    id: threadIdOf(native),
    regionError,
    pace: createPacer(native.now),
    members: new Set(),
    aliased: new Map(),
    queues: new Set(),
    pinned: new Set(),
    parts: new Map(),
  }
  const drain = (): void => {
    for (const member of state.members) {
      for (const id of native.takeDue(member.index)) member.due.get(id)?.()
    }
  }
  native.start(state.id, {
    // Node runs up to a thousand calls from a notifier in a row, without turning the event loop.
    drain: () => void (state.pace()?.then(drain) ?? drain()),
    drainSoon: () => void (state.pace() ?? settled).then(drain),
    // Arguments are passed on the stack.
    probeStack: (bytes) => Reflect.apply(Boolean, undefined, Array<unknown>(bytes / 8).fill(0)),
    regionError: (code, path, reason) => state.regionError(code, path, reason),
  })
  return state
}

const addon = loadAddon()
const { realGlobal } = addon
const key = Symbol.for(`shmsync.thread.${addon.copyId}`)
if (!(key in realGlobal)) Object.defineProperty(realGlobal, key, { value: start(addon) })

export const thread = Reflect.get(realGlobal, key) as ThreadState
thread.regionError = regionError

// Inherited, because the addon's own object is a hash table, which every call would have to search.
export const native = Object.create(thread.native) as Native
export const layout = native.layout

/** A module's own state, which all loads of the package in this thread are to share. */
export function perThread<T>(name: string, create: () => T): T {
  return thread.parts.getOrInsertComputed(name, create) as T
}

/** Calls back in a microtask or, if the event loop is overdue for a turn, after that. */
export function soon(callback: () => void): void {
  void (thread.pace() ?? settled).then(callback)
}
