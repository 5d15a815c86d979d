// An update against a writer that never pauses.
import { SharedValue, TimeoutError } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { spaces, until } from '../support/index.mjs'
import { remote } from '../support/remote.mjs'

const make = (space) =>
  space.make(
    (region) => region.value('value', { initial: 0 }),
    () => new SharedValue({ initial: 0 }),
  )

const pause = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)

describe.for(spaces)('between $name', (space) => {
  test('a slow updater gets through, and no update is lost', async () => {
    const value = make(space)
    const peer = await remote(space, value)
    const counted = peer.run(({ state }) => {
      let count = 1
      while (state.it.update((n) => n + 1) < 1e12) count++
      return count
    })
    await until(() => value.load() > 100)
    let runs = 0
    value.update((n) => {
      if (++runs > 50) throw new Error('it has starved')
      pause(20)
      return n + 1e12
    })
    const count = await counted
    expect(value.load()).toBe(1e12 + count)
  })

  test('one timeout covers all the runs', () => {
    const value = make(space)
    let runs = 0
    const alwaysLoses = (n) => {
      if (++runs > 5) throw new Error('it has outlasted its timeout')
      pause(20)
      value.store(n + 1)
      return -1
    }
    expect(() => value.update(alwaysLoses, { timeout: 100 })).toThrow(TimeoutError)
    expect(value.load()).toBe(runs)
  })
})
