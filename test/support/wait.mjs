import { setTimeout as sleep } from 'node:timers/promises'

const PATIENCE_MS = 30_000

/** Polls until `condition`, which may be async, gives something truthy, and returns that. */
export async function until(condition, describe = () => String(condition)) {
  const deadline = performance.now() + PATIENCE_MS
  for (;;) {
    const result = await condition()
    if (result) return result
    if (performance.now() > deadline) throw new Error(`Never came true: ${describe()}`)
    await sleep(1)
  }
}

/** Waits until exactly `count` threads wait for `primitive`. */
export function untilWaiting(primitive, count = 1) {
  const waitingThreads = () =>
    new Set(primitive.inspect().waiters.map(({ pid, threadId }) => `${pid}/${threadId}`))
  return until(
    () => waitingThreads().size === count,
    () => `${count} waiting in ${JSON.stringify(primitive.inspect())}`,
  )
}

/** Gives `promise` a `settled` property, and lets it reject before anything awaits it. */
export function track(promise) {
  const settle = () => (promise.settled = true)
  promise.settled = false
  promise.then(settle, settle)
  return promise
}

/** The error that `fn` throws. */
export function thrownBy(fn) {
  try {
    fn()
  } catch (error) {
    return error
  }
  throw new Error(`Did not throw: ${fn}`)
}
