import { SharedValue } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { canHoldClock, holdClock } from '../support/clock.mjs'
import { spaces, until, untilWaiting } from '../support/index.mjs'
import { remotes } from '../support/remote.mjs'

const make = (space) =>
  space.make(
    (region) => region.value('value', { initial: 0 }),
    () => new SharedValue({ initial: 0 }),
  )

describe.for(spaces)('between $name', (space) => {
  test('each watcher gets the present value, and then skips to the latest', async () => {
    const value = make(space)
    const watchers = [value.watch(), value.watch()]
    const next = () => Promise.all(watchers.map(async (watcher) => (await watcher.next()).value))
    expect(await next()).toEqual([0, 0])
    value.store(1)
    value.store({ n: 2 })
    expect(await next()).toEqual([{ n: 2 }, { n: 2 }])
    const waiting = next()
    expect(value.inspect().waiters).toHaveLength(2)
    value.store({ n: 2 })
    expect((await waiting).map(Object.isFrozen)).toEqual([true, true])
  })

  test.runIf(canHoldClock)('a store wakes every thread, with no help from a patrol', async () => {
    const value = make(space)
    const peers = await remotes(3, space, value)
    const seen = space.cells(3)
    await holdClock(peers)
    const watch = async ({ state, cells }, handle, index) => {
      for await (const n of state.it.watch())
        if (Atomics.store(cells(handle), index, n) === 3) break
    }
    const ends = peers.map((peer, index) => peer.run(watch, seen.handle, index))
    for (const n of [1, 2, 3]) {
      await untilWaiting(value, 3)
      value.store(n)
      await until(() => seen.every((each) => each === n))
    }
    await Promise.all(ends)
  })

  test('a signal or return() ends the wait at once', async () => {
    const value = make(space)
    const stop = new AbortController()
    const [aborted, returned] = [value.watch({ signal: stop.signal }), value.watch()]
    await Promise.all([aborted.next(), returned.next()])
    const waits = [aborted.next(), returned.next()]
    stop.abort('stopped')
    void returned.return()
    await expect(waits[0]).rejects.toBe('stopped')
    expect(await waits[1]).toEqual({ done: true, value: undefined })
    expect(value.inspect().waiters).toEqual([])
  })

  test('calls of next() that are pending together get different stores', async () => {
    const value = make(space)
    const watcher = value.watch()
    const waits = [watcher.next(), watcher.next(), watcher.next()]
    for (const [n, wait] of waits.entries()) {
      expect((await wait).value).toBe(n)
      value.store(n + 1)
    }
  })
})
