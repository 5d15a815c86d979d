// An async iterator over repeated waits. An async generator will not do: its return() queues behind a
// pending next(), whose wait would go on to take something that nobody is left to use.
import { Accepts, checkOptions } from '../base/options'
import type { IterationOptions } from '../base/options'
import { cancel, enqueuePaced } from './queue'
import type { Wait } from './wait'

const ENDED = Symbol('the iteration has ended')

/** Ends at the first wait whose result is undefined. */
export function iterate<T>(
  createWait: () => Wait<T | undefined>,
  options: IterationOptions | undefined,
): AsyncIterableIterator<T> {
  if (options !== undefined) checkOptions(options, Accepts.Signal | Accepts.Aborted)
  const signal = options?.signal
  const waitOptions = signal && { signal }
  const pending = new Set<Wait>()
  let hasEnded = false

  return {
    [Symbol.asyncIterator]() {
      return this
    },
    async next() {
      if (hasEnded) return { done: true, value: undefined }
      signal?.throwIfAborted()
      const wait = createWait()
      let value = enqueuePaced(wait, waitOptions)
      if (value instanceof Promise) {
        pending.add(wait)
        try {
          value = await value
        } catch (error) {
          if (error !== ENDED) throw error
          value = undefined
        } finally {
          pending.delete(wait)
        }
      }
      return value === undefined ? { done: true, value } : { done: false, value: value as T }
    },
    async return(value?: unknown) {
      hasEnded = true
      for (const wait of pending) cancel(wait, ENDED, 'aborted')
      return { done: true, value }
    },
  }
}
