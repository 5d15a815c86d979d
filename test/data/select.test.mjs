import { Channel, select, selectAsync, TimeoutError, withSelected } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { canHoldClock, holdClock } from '../support/clock.mjs'
import { processes, tempRegion, threads, untilWaiting } from '../support/index.mjs'
import { remote, spacesAndWays } from '../support/remote.mjs'

const makeThree = (space, options) =>
  space.make(
    (region) => ['a', 'b', 'c'].map((name) => region.channel(name, options)),
    () => [1, 2, 3].map(() => new Channel(options)),
  )

/** Selects until all are drained, or `count` times, and gives each message with its channel's index. */
async function selectIn(tools, name, handles, count = Infinity) {
  const channels = handles.map((handle) => tools.Channel.from(handle))
  const got = []
  for (let next; got.length < count && (next = await tools[name](channels));)
    got.push([channels.indexOf(next.channel), next.message])
  return got
}

describe.for(spacesAndWays)('$title', ({ space, suffix }) => {
  const name = `select${suffix}`
  const choose = async (...args) => ({ select, selectAsync })[name](...args)
  const selector = async (channels, count) => {
    const peer = await remote(space, channels[0])
    const handles = channels.map(({ handle }) => handle)
    return { peer, begin: () => peer.run(selectIn, name, handles, count) }
  }

  test('earlier channels win, and nothing is taken from the others', async () => {
    const [a, b, c] = makeThree(space)
    c.send('c')
    b.send(null)
    const first = await choose([a, b, c])
    expect([first.channel === b, first.message, c.length]).toEqual([true, null, 1])
    await expect(choose([a, b], { timeout: 1 })).rejects.toThrow(TimeoutError)
    expect([a, b].flatMap((channel) => channel.inspect().waiters)).toEqual([])
  })

  test('drained channels are passed over, and when all are it gives undefined', async () => {
    const [a, b, c] = makeThree(space)
    a.close()
    const got = (await selector([a, b, c])).begin()
    await untilWaiting(c, 1)
    c.send('last')
    c.close()
    await untilWaiting(b, 1)
    b.close()
    expect(await got).toEqual([[2, 'last']])
    expect(await choose([])).toBeUndefined()
  })

  test.runIf(canHoldClock)('any channel wakes it, with no help from a patrol', async () => {
    const channels = makeThree(space)
    const { peer, begin } = await selector(channels, 1)
    await holdClock([peer])
    for (const [index, channel] of channels.entries()) {
      const got = begin()
      await untilWaiting(channels[2], 1)
      channel.send('now')
      expect(await got).toEqual([[index, 'now']])
    }
  })

  test('with many on each side, each message arrives once', async () => {
    const count = 1000
    const channels = makeThree(space, { capacity: 4 })
    const selectors = [await selector(channels), await selector(channels.toReversed())]
    const logs = selectors.map(({ begin }) => begin())
    const sends = channels.map(async (channel, index) => {
      for (let n = 0; n < count; n++) await channel.sendAsync(index * count + n)
      channel.close()
    })
    await Promise.all(sends)
    const messages = (await Promise.all(logs)).flat().map(([, message]) => message)
    expect(messages.toSorted((a, b) => a - b)).toEqual([...Array(3 * count).keys()])
  })
})

describe.for([threads, processes])('between $name', (space) => {
  test('the order is a priority for a caller that has waited, too', async () => {
    const [a, b] = makeThree(space)
    const waits = [selectAsync([a, b]), selectAsync([a, b]), b.receiveAsync()]
    b.send('b1')
    b.send('b2')
    a.send('a')
    const [first, second, plain] = await Promise.all(waits)
    expect(first.message).toBe('a')
    expect(new Set([second.message, plain])).toEqual(new Set(['b1', 'b2']))
  })

  test('an abort takes nothing, and later changes to the list do not count', async () => {
    const [a, b] = makeThree(space)
    const stop = new AbortController()
    const list = [a, b]
    const [aborted, kept] = [selectAsync(list, { signal: stop.signal }), selectAsync(list)]
    list.reverse()
    b.send('b')
    stop.abort('stopped')
    await expect(aborted).rejects.toBe('stopped')
    expect((await kept).channel).toBe(b)
  })

  test('withSelected holds the message while its function runs', () => {
    const [a, b] = makeThree(space)
    b.send('job')
    const seen = withSelected([a, b], (message, { channel, attempt }) => {
      return [message, channel === b, attempt, b.inspect().held]
    })
    expect([...seen, b.inspect().held, b.length]).toEqual(['job', true, 1, 1, 0, 0])
  })
})

test('channels of two spaces, or anything else, are refused', async () => {
  const channel = new Channel()
  channel.send(1)
  for (const list of [channel, [channel, {}], [channel, tempRegion().channel('c')]]) {
    expect(() => select(list)).toThrow(TypeError)
    await expect(selectAsync(list)).rejects.toThrow(TypeError)
  }
  expect(channel.length).toBe(1)
})
