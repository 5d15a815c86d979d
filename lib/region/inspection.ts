// The snapshot of a whole region. Taking one never waits, and never writes to shared memory.
import type { ThreadInfo } from '../base/snapshots'
import type { NamedObject } from '../addon/native'
import { localToInspect } from '../space/local'
import { snapshotOf } from '../space/primitive'
import type { Member } from '../space/state'
import { native } from '../space/thread'
import { kindOf } from './directory'
import type { ObjectSnapshot } from './kinds'
import { findSuspects } from './suspects'
import type { SuspectedCycle } from './suspects'

export interface RegionSnapshot {
  path: string
  /** The live threads that have it open. */
  users: ThreadInfo[]
  /** In the order in which they were made. */
  objects: ObjectSnapshot[]
  suspects: SuspectedCycle[]
}

function objectsIn(member: Member): NamedObject[] {
  const { names, refs, kinds, sizes, firsts, seconds } = native.tabulateObjects(member.index)
  return names.map((name, i) => ({
    name,
    ref: refs[i]!,
    kind: kinds[i]!,
    size: sizes[i]!,
    parameters: [firsts[i]!, seconds[i]!],
  }))
}

/** @internal */
export function inspectRegion(member: Member): RegionSnapshot {
  const view = { waiters: true, wholeRegion: true }
  const objects = objectsIn(member).map((object) =>
    snapshotOf(localToInspect(member, object, kindOf(member, object)), view),
  ) as ObjectSnapshot[]
  const users = native.listMembers(member.index)
  return { path: member.path, users, objects, suspects: findSuspects(objects) }
}
