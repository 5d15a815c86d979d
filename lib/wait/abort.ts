// One listener on a signal for any number of waits: an EventTarget takes time in proportion to its
// listeners to add another, and warns at ten.
import { addAbortListener } from 'node:events'

interface Watch {
  callbacks: Set<() => void>
  listener: Disposable
}

const watches = new WeakMap<AbortSignal, Watch>()

/** Returns the function that stops listening. */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  let watch = watches.get(signal)
  if (watch === undefined) {
    const callbacks = new Set<() => void>()
    // Newest first, so that no wait is handed the turn of one that is aborted with it.
    const listener = addAbortListener(signal, () =>
      [...callbacks].reverse().forEach((abort) => abort()),
    )
    watches.set(signal, (watch = { callbacks, listener }))
  }
  const { callbacks, listener } = watch
  callbacks.add(callback)
  return () => {
    callbacks.delete(callback)
    if (callbacks.size > 0) return
    watches.delete(signal)
    listener[Symbol.dispose]()
  }
}
