// This thread's counted holds of a primitive: read holds, permits or go() calls. They are counted in
// a word of its own, which it changes with one atomic step until another thread revokes the lease.
import type { Role } from '../addon/native'
import type { Access } from './local'
import { wordsAt } from './member'
import type { Lease, Leased, Local, Member, Tally } from './state'
import { layout, native } from './thread'

/** The most primitives, in one space, that a thread can hold or await counted holds of at once. */
const MAX_LEASES = 65536
/** Idle leases are kept for their next use, until there are this many. */
const IDLE_LEASES = 4096
const SHIFT = Math.log2(layout.leaseOne) | 0
const WORD = layout.leaseOffset >> 2

export function heldIn({ lease }: Leased): number {
  return lease?.held ?? 0
}

/** Whether a scope has taken something that is still held. With no tally, any scope will do. */
export function isCharged(tally: Tally | undefined): boolean {
  return tally === undefined || tally.bare + tally.guarded > 0
}

/** The part of a `Kind` whose holds are counted in leases. */
export const LEASED = {
  createState: (): Leased => ({ lease: undefined, bare: 0 }),
  isHeld: ({ state }: Local<Leased>, tally?: Tally): boolean =>
    heldIn(state) > 0 && isCharged(tally),
}

function trim(member: Member): void {
  for (const local of member.leased) {
    const { state, queues } = local
    if (heldIn(state) > 0 || queues !== undefined) continue
    native.closeLease(member.index, state.lease!.link)
    state.lease = undefined
    member.leased.delete(local)
  }
  member.trimLeasesAt = Math.min(member.leased.size * 2 + IDLE_LEASES, MAX_LEASES)
}

export function leaseOf(access: Access<Leased>, role: Role): Lease {
  const { local, state } = access
  if (state.lease !== undefined) return state.lease
  const { member } = local
  native.checkStack()
  if (member.leased.size >= member.trimLeasesAt) trim(member)
  if (member.leased.size >= MAX_LEASES) {
    throw new RangeError(
      `${access.label}: a thread can hold read locks, permits and go() calls of at most ${MAX_LEASES} primitives at once`,
    )
  }
  const link = native.openLease(member.index, local.ref, role)
  state.lease = { link, words: wordsAt(member, link * layout.blockSize), held: 0, limit: 0 }
  member.leased.add(local)
  return state.lease
}

/** Takes or releases holds, unless the lease has been revoked or does not stretch that far. */
export function tryFastAdd(
  { state, tally }: Access<Leased>,
  lease: Lease,
  delta: number,
  guarded: boolean,
): boolean {
  const held = (lease.held + delta) | 0
  const word = lease.held << SHIFT
  if (held > lease.limit) return false
  if (Atomics.compareExchange(lease.words, WORD, word, held << SHIFT) !== word) return false
  // What `noteAdded` does. To call it could overflow the stack, with the change half made.
  lease.held = held
  if (guarded) tally.guarded += delta
  else {
    tally.bare += delta
    state.bare += delta
  }
  return true
}

/** Counts holds for their owner alone, as when they have left the lease already. */
export function charge({ state, tally }: Access<Leased>, delta: number, guarded: boolean): void {
  if (guarded) tally.guarded += delta
  else {
    tally.bare += delta
    state.bare += delta
  }
}

/** Counts holds that the core has just added, or is about to take away. */
export function noteAdded(access: Access<Leased>, delta: number, guarded: boolean): void {
  charge(access, delta, guarded)
  access.state.lease!.held += delta
}

/** Bare holds may be released through another scope than took them. This moves them over first. */
export function gatherBare({ local, tally }: Access<Leased>, count: number): void {
  for (const { tallies } of local.member.scopes) {
    const other = tallies.get(local)
    if (other === undefined || other === tally) continue
    const moved = Math.min(other.bare, count - tally.bare)
    other.bare -= moved
    tally.bare += moved
  }
}
