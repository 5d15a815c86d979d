// Async calls that need not wait settle in microtasks, and an endless chain of microtasks runs no
// timer, no I/O and no signal handler. The pacer tells such a chain when to let the event loop turn.

/** After this long the pacer asks for a turn, and after as long again it makes callers wait for it. */
const SLICE_MS = 2
/** While calls come faster than this, the clock is read for only one call in several. */
const QUICK_MS = 0.1
const MAX_STRIDE = 8

/** Gives the event loop's next turn if that is overdue, and otherwise nothing. */
export type Pacer = () => Promise<void> | undefined

export function createPacer(now: () => number): Pacer {
  let turn: Promise<void> | undefined
  let sliceBeganAt = 0
  let clockReadAt = 0
  let stride = 1
  let callsToSkip = 0

  const turned = (): void => {
    turn = undefined
    sliceBeganAt = now()
  }
  const check: Pacer = () => {
    const time = now()
    stride = time - clockReadAt < QUICK_MS ? Math.min(stride * 2, MAX_STRIDE) : 1
    clockReadAt = time
    const isOver = time - sliceBeganAt >= SLICE_MS
    if (isOver && turn !== undefined) return turn
    callsToSkip = stride - 1
    if (!isOver) return undefined
    sliceBeganAt = time
    // Fake timers replace setImmediate, and leave this alone.
    turn = process.getBuiltinModule('node:timers/promises').scheduler.yield().then(turned)
    return undefined
  }
  return () => (--callsToSkip >= 0 ? undefined : check())
}
