// An async iterator over repeated waits. An async generator will not do: its return() queues behind a
// pending next(), whose wait would go on to take something that nobody is left to use.
import { Accepts, checkOptions } from '../base/options'
import type { IterationOptions } from '../base/options'
import { cancel, enqueuePaced } from './queue'
import type { Wait } from './wait'

const ENDED = Symbol('the iteration has ended')

/** Ends at the first wait whose result is undefined. It makes one wait at a time. */
export function iterate<T>(
  createWait: () => Wait<T | undefined>,
  options: IterationOptions | undefined,
): AsyncIterableIterator<T> {
  if (options !== undefined) checkOptions(options, Accepts.Signal | Accepts.Aborted)
  const signal = options?.signal
  const waitOptions = signal && { signal }
  let pending: Wait | undefined
  let hasEnded = false
  /** The latest call of next(), and how many calls are behind earlier ones. */
  let latest: Promise<IteratorResult<T>>
  let behind = 0

  async function step(): Promise<IteratorResult<T>> {
    if (hasEnded) return { done: true, value: undefined }
    signal?.throwIfAborted()
    const wait = createWait()
    let value = enqueuePaced(wait, waitOptions)
    if (value instanceof Promise) {
      pending = wait
      try {
        value = await value
      } catch (error) {
        if (error !== ENDED) throw error
        value = undefined
      } finally {
        pending = undefined
      }
    }
    if (value !== undefined) return { done: false, value: value as T }
    hasEnded = true
    return { done: true, value }
  }

  function stepInTurn(): Promise<IteratorResult<T>> {
    behind--
    return step()
  }

  return {
    [Symbol.asyncIterator]() {
      return this
    },
    next() {
      if (pending === undefined && behind === 0) return (latest = step())
      behind++
      return (latest = latest.then(stepInTurn, stepInTurn))
    },
    async return(value?: unknown) {
      hasEnded = true
      if (pending !== undefined) cancel(pending, ENDED, 'aborted')
      return { done: true, value }
    },
  }
}
