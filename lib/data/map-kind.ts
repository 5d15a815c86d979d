// SharedMap as a kind of object: its settings, a thread's state for it, and its snapshot.
import type { NamedSnapshot, ThreadInfo, WaiterInfo } from '../base/snapshots'
import { settingOf } from '../space/settings'
import type { Kind, Local } from '../space/state'
import { native } from '../space/thread'
import { longestFirst, mergeWaiters } from '../diagnostics/inspection'
import type { KeysState } from '../locks/key-lock'
import { KEYED_MUTEX } from '../locks/keyed-mutex'
import { LoadCache } from './map-cache'
import type { Templates } from './map-templates'

/** @internal */
declare module '../addon/native' {
  interface Native {
    inspectMap(
      member: number,
      ref: number,
    ): Pick<SharedMapSnapshot, Total | 'writers'> & { records: NativeRecord[] }
  }
}

type Total = 'entries' | 'bytes' | 'storedBytes' | 'evictions'

export interface SharedMapSnapshot extends NamedSnapshot<'SharedMap'> {
  /** It may count some that have expired. */
  entries: number
  /** What the entries count against `maxBytes`. The map is full when this is 7/8 of it. */
  bytes: number
  /** The memory that it has taken, with the room that is yet to be used or cleaned. */
  storedBytes: number
  maxBytes: number
  evict: boolean
  /** How many entries it has ever evicted. */
  evictions: number
  /** The threads that are in the middle of a write. */
  writers: ThreadInfo[]
  /** The keys that `getOrCompute` is computing, and who does. */
  computing: (ThreadInfo & { key: string })[]
  /** With the `key` that they wait to have computed, unless they wait to write. */
  waiters: (WaiterInfo & { key?: string })[]
}

/** @internal The keys are those that this thread is computing. */
export interface MapState extends KeysState {
  readonly cache: LoadCache
  templates: Templates | undefined
}

/** @internal */
export const SHARED_MAP: Kind<MapState, SharedMapSnapshot> = {
  id: 11,
  name: 'SharedMap',
  hasStorage: true,
  settings: [
    { name: 'maxBytes', default: 2 ** 26 },
    { name: 'evict', default: 0, isFlag: true },
  ],
  createState: () => ({
    ...KEYED_MUTEX.createState(),
    cache: new LoadCache(),
    templates: undefined,
  }),
  isHeld: (local, tally) => KEYED_MUTEX.isHeld(local, tally),
  inspect(local: Local<MapState>, view) {
    const { records, writers, ...totals } = native.inspectMap(local.member.index, local.ref)
    const { keys, waiters } = KEYED_MUTEX.inspect(local, view)
    return {
      ...totals,
      maxBytes: settingOf(local, 0),
      evict: settingOf(local, 1) !== 0,
      writers: view.key === undefined ? writers : [],
      computing: keys.flatMap(({ key, owner }) => (owner === null ? [] : [{ ...owner, key }])),
      waiters: longestFirst([...waiters, ...mergeWaiters(records, [])]),
    }
  },
  holders: ({ writers, computing }) => [...writers, ...computing],
  obstacles: ({ writers, computing, waiters }) => [
    { waiters: waiters.filter(({ key }) => key === undefined), blockers: writers },
    ...computing.map(({ key, ...thread }) => ({
      key,
      waiters: waiters.filter((waiter) => waiter.key === key),
      blockers: [thread],
    })),
  ],
}
