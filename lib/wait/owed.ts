// Releases that overflowed the stack, to be made again as soon as there is room: after the next release
// that succeeds, before this thread sleeps, or in a microtask.

export const owed = new Set<{ unlock(): void }>()
let isReleasing = false

/** An `unlock()` that overflows again puts itself back. */
export function releaseOwed(): void {
  if (owed.size === 0 || isReleasing) return
  isReleasing = true
  try {
    // A copy, or one that is put back would be met again.
    for (const guard of Array.from(owed)) {
      owed.delete(guard)
      try {
        guard.unlock()
      } catch (error) {
        if ((error as Error).name === 'RangeError') owed.add(guard)
        throw error
      }
    }
  } finally {
    isReleasing = false
  }
}
