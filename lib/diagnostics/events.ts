// Reporting waits and recoveries to `diagnostics_channel` and to profiles.
import { channel } from 'node:diagnostics_channel'
import type { DeadOwner } from '../base/options'
import { nameOf } from '../space/local'
import type { Access } from '../space/local'
import { native, perThread } from '../space/thread'

/** The primitive that an event is about. */
export interface EventSubject {
  /** Its class, such as `'Mutex'`. */
  kind: string
  /** Its name in a region, or a `#` and an id in process memory. */
  name: string
  /** The region's path, or null in process memory. */
  region: string | null
  /** The key, for a `KeyedMutex`. */
  key?: string
}

/** Published on `shmsync:contention` when a call that had to sleep or queue stops waiting. */
export interface ContentionEvent extends EventSubject {
  waitedMs: number
  async: boolean
  outcome: 'acquired' | 'timeout' | 'aborted' | 'failed'
}

/** Published on `shmsync:recovery` when an abandoned lock has been recovered. */
export interface RecoveryEvent extends EventSubject {
  owner: DeadOwner
}

/** @internal Told of the end of one wait. */
export type Sample = (event: ContentionEvent) => void

/** @internal Called as a wait begins, on the caller's stack. */
export type Sampler = () => Sample | undefined

/** @internal */
export type EndReport = (outcome: ContentionEvent['outcome']) => void

/** @internal The profiles that are running. */
export const samplers = perThread('samplers', () => new Set<Sampler>())

const contention = channel('shmsync:contention')
const recovery = channel('shmsync:recovery')

function subjectOf({ local, key }: Access): EventSubject {
  const subject = {
    kind: local.kind.name,
    name: nameOf(local),
    region: local.member.path || null,
  }
  return key === undefined ? subject : { ...subject, key }
}

/** @internal Undefined if nobody is listening. */
export function beginReport(access: Access, async: boolean): EndReport | undefined {
  if (samplers.size === 0 && !contention.hasSubscribers) return undefined
  const samples: Sample[] = []
  for (const sampler of samplers) {
    const sample = sampler()
    if (sample !== undefined) samples.push(sample)
  }
  if (samples.length === 0 && !contention.hasSubscribers) return undefined
  const since = native.now()
  return (outcome) => {
    const event = { ...subjectOf(access), waitedMs: native.now() - since, async, outcome }
    for (const sample of samples) sample(event)
    contention.publish(event)
  }
}

/** @internal */
export function reportRecovery(access: Access, owner: DeadOwner): void {
  if (recovery.hasSubscribers)
    recovery.publish({ ...subjectOf(access), owner } satisfies RecoveryEvent)
}
