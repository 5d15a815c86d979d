// The parts that the kinds build their snapshots from. None waits, or writes to shared memory.
import type { HolderInfo, LockState, ThreadInfo, WaiterInfo } from '../base/snapshots'
import type { NativeLock, NativeRecord, Role } from '../addon/native'
import type { Local, Queue, View } from '../space/state'
import { native, thread } from '../space/thread'

/** Adds what only some kinds show of a waiter, given the permits that it wants. */
type Detail<Extra> = (amount: number) => Extra

export function longestFirst<T extends WaiterInfo>(waiters: T[]): T[] {
  return waiters.sort((a, b) => b.waitingMs - a.waitingMs)
}

/** This thread's async callers come from its queues, where every one of them can be seen. */
export function mergeWaiters<Extra = unknown>(
  records: NativeRecord[],
  queues: Iterable<Queue | undefined>,
  detail?: Detail<Extra>,
): (WaiterInfo & Extra)[] {
  const now = native.now()
  const waiters: (WaiterInfo & Extra)[] = []
  const add = (waiter: WaiterInfo, amount: number): unknown =>
    waiters.push(Object.assign(waiter, detail?.(amount)))
  for (const { pid, threadId, isAlive, isOwn, isAsync, since, callers, amount } of records) {
    if (!isAlive || callers === 0 || (isOwn && isAsync)) continue
    const waitingMs = Math.max(0, now - since)
    add({ pid, threadId, waitingMs, async: isAsync, queued: callers - 1 }, amount)
  }
  for (const queue of queues) {
    for (let wait = queue?.head; wait !== undefined; wait = wait.next) {
      const waitingMs = now - wait.since
      add({ pid: process.pid, threadId: thread.id, waitingMs, async: true, queued: 0 }, wait.amount)
    }
  }
  return longestFirst(waiters)
}

export function recordsOf({ member, ref }: Local, role: Role): NativeRecord[] {
  return native.inspectRecords(member.index, ref, role)
}

export function waitersIn<Extra = unknown>(
  local: Local,
  view: View,
  role: Role,
  detail?: Detail<Extra>,
): (WaiterInfo & Extra)[] {
  if (!view.waiters) return []
  const records = recordsOf(local, role)
  const queue = local.queues?.get(role)
  return records.length === 0 && queue === undefined ? [] : mergeWaiters(records, [queue], detail)
}

export function waitersByMode<Mode extends string>(
  local: Local,
  view: View,
  ...modes: [Mode, Role][]
): (WaiterInfo & { mode: Mode })[] {
  return longestFirst(
    modes.flatMap(([mode, role]) => waitersIn(local, view, role, () => ({ mode }))),
  )
}

export function holdersIn(leases: NativeRecord[], alive = true): HolderInfo[] {
  return leases
    .filter(({ isAlive, held }) => isAlive === alive && held > 0)
    .map(({ pid, threadId, held }) => ({ pid, threadId, count: held }))
}

export function total(holders: HolderInfo[]): number {
  return holders.reduce((sum, { count }) => sum + count, 0)
}

export function lockState({ owner, deadOwner }: NativeLock, waiters: WaiterInfo[]): LockState {
  return { locked: owner !== null, abandoned: deadOwner !== null, owner, deadOwner, waiters }
}

export function ownerOf({ owner }: Pick<LockState, 'owner'>): ThreadInfo[] {
  return owner === null ? [] : [owner]
}
