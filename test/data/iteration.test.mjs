// Ending an iteration over a Channel, in each of the ways that streams do it, loses no message.
import { Readable, Writable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { Channel } from 'shmsync'
import { expect, test } from 'vitest'
import { spaces, track, untilWaiting } from '../support/index.mjs'

const sink = () => new Writable({ objectMode: true, write: (_message, _, done) => done() })

function piping(source) {
  const abort = new AbortController()
  const piped = track(pipeline(source(abort.signal), sink(), { signal: abort.signal }))
  return async () => {
    abort.abort()
    await expect(piped).rejects.toMatchObject({ name: 'AbortError' })
  }
}

// Each begins to consume, and gives the function that stops it.
const consumers = {
  'return() is called'(channel) {
    const iterator = channel[Symbol.asyncIterator]()
    const pending = [iterator.next(), iterator.next()]
    return async () => {
      void iterator.return()
      expect(channel.inspect().waiters).toEqual([])
      const results = await Promise.all([...pending, iterator.next()])
      expect(results.map(({ done }) => done)).toEqual([true, true, true])
    }
  },
  'a Readable is destroyed'(channel) {
    const stream = Readable.from(channel).resume()
    return () => stream.destroy()
  },
  'a Readable is destroyed with an error'(channel) {
    const stream = Readable.from(channel).resume()
    return () => new Promise((resolve) => stream.on('error', resolve).destroy(new Error('stop')))
  },
  'a pipeline from a Readable is aborted': (channel) => piping(() => Readable.from(channel)),
  'a pipeline from values() is aborted': (channel) =>
    piping((signal) => channel.values({ signal })),
  'a ReadableStream is cancelled'(channel) {
    const reader = ReadableStream.from(channel).getReader()
    void reader.read()
    return () => reader.cancel()
  },
  'its signal aborts'(channel) {
    const abort = new AbortController()
    const all = track(Array.fromAsync(channel.values({ signal: abort.signal })))
    return async () => {
      abort.abort()
      await expect(all).rejects.toBe(abort.signal.reason)
    }
  },
}

const cases = Object.keys(consumers).flatMap((how) => spaces.map((space) => ({ how, space })))

test.for(cases)('nothing is taken after $how, among $space.name', async ({ how, space }) => {
  const channel = space.make(
    (region) => region.channel('jobs'),
    () => new Channel(),
  )
  const stop = consumers[how](channel)
  await untilWaiting(channel)
  await stop()
  expect(channel.inspect().waiters).toEqual([])
  channel.send('kept')
  expect(await channel.receiveAsync({ timeout: 0 })).toBe('kept')
})

test('a signal that has aborted leaves the backlog alone', async () => {
  const channel = new Channel()
  const abort = new AbortController()
  for (const job of [1, 2, 3]) channel.send(job)
  const consume = async () => {
    for await (const job of channel.values({ signal: abort.signal })) abort.abort(job)
  }
  await expect(consume()).rejects.toBe(1)
  await expect(consume()).rejects.toBe(1)
  expect(channel.length).toBe(2)
})

test('values() refuses other options', () => {
  expect(() => new Channel().values({ timeout: 1 })).toThrow(/Unknown option 'timeout'/)
  expect(() => new Channel().values({ signal: true })).toThrow(/must be an AbortSignal/)
})
