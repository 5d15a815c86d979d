// The state of this thread. A test runner may load the package many times in one thread, in separate
// globals, and every load must see the same holds and queues. So the state hangs on the thread's real
// global, and is plain data that any load's functions can work on.
import { loadAddon } from '../addon/load'
import type { Cell } from './local'
import { regionError } from '../base/errors'
import type { Home, Scope } from './member'
import type { Scratch } from '../data/message'
import type { Hooks, Native } from '../addon/native'
import type { Queue } from '../wait/queue'
import type { Sampler } from '../diagnostics/events'

interface ThreadState {
  native: Native
  /** Node's `threadId`. */
  id: number
  /** The latest load's, so that its callers get its error classes. */
  regionError: Hooks['regionError']
  homes: Set<Home>
  processScope?: Scope
  /** The cells in process memory that a second object might be made for, by address. */
  aliased: Map<number, WeakRef<Cell>>
  /** Native waits point into cells, which these keep from being collected. */
  queues: Set<Queue>
  pinned: Set<object>
  blockedOn?: unknown
  scratch?: Scratch
  samplers: Set<Sampler>
}

// On the main thread, loading worker_threads would take longer than loading all of this package.
function threadIdOf(native: Native): number {
  if (native.isFirstThread) return 0
  return (require('node:worker_threads') as typeof import('node:worker_threads')).threadId
}

function start(native: Native): ThreadState {
  const state: ThreadState = {
    native,
    id: threadIdOf(native),
    regionError,
    homes: new Set(),
    aliased: new Map(),
    queues: new Set(),
    pinned: new Set(),
    samplers: new Set(),
  }
  const settled = Promise.resolve()
  const summon = (): void => {
    for (const home of state.homes) {
      for (const id of native.collect(home.index)) home.due.get(id)?.()
    }
  }
  native.start(state.id, {
    summon,
    mailForSelf: () => void settled.then(summon),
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
