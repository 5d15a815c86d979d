// This thread's shares of a primitive: read holds, permits or go() calls. They are counted in a word
// of its own, which it changes with one atomic step until another thread revokes the lease.
import { labelOf } from './local'
import type { Cell } from './local'
import { wordsAt } from './member'
import type { Home } from './member'
import type { Lane } from '../addon/native'
import { layout, native } from './thread'

export interface Lease {
  readonly link: number
  readonly words: Int32Array
  held: number
  /** How many no guard or callback owns, counting read holds that a Cond has suspended. */
  bare: number
  /** How far `held` may rise without the core. */
  quota: number
}

/** The most primitives, in one home, that a thread can hold or await shares of at once. */
const MAX_LEASES = 65536
/** Idle leases are kept for their next use, until there are this many. */
const IDLE_LEASES = 4096
const SHIFT = Math.log2(layout.leaseOne) | 0
const WORD = layout.leaseOffset >> 2

function trim(home: Home): void {
  for (const cell of home.leased) {
    const { lease } = cell
    if (lease!.held > 0 || lease!.bare > 0 || cell.queues !== undefined) continue
    native.closeLease(home.index, lease!.link)
    cell.lease = undefined
    home.leased.delete(cell)
  }
  home.trimLeasesAt = Math.min(home.leased.size * 2 + IDLE_LEASES, MAX_LEASES)
}

export function leaseOf(cell: Cell, lane: Lane): Lease {
  if (cell.lease !== undefined) return cell.lease
  const { home } = cell
  if (home.leased.size >= home.trimLeasesAt) trim(home)
  if (home.leased.size >= MAX_LEASES) {
    throw new RangeError(
      `${labelOf(cell)}: a thread can hold read locks, permits and go() calls of at most ${MAX_LEASES} primitives at once`,
    )
  }
  const link = native.openLease(home.index, cell.ref, lane)
  home.leased.add(cell)
  return (cell.lease = {
    link,
    words: wordsAt(home, link * layout.blockSize),
    held: 0,
    bare: 0,
    quota: 0,
  })
}

/** Changes the count, unless the lease has been revoked or does not stretch that far. */
export function adjust(lease: Lease, delta: number): boolean {
  const held = (lease.held + delta) | 0
  const word = lease.held << SHIFT
  if (
    held > lease.quota ||
    Atomics.compareExchange(lease.words, WORD, word, held << SHIFT) !== word
  )
    return false
  lease.held = held
  return true
}

/** Catches up with a change that the core has made. */
export function refresh(lease: Lease): void {
  lease.held = Atomics.load(lease.words, WORD) >> SHIFT
}
