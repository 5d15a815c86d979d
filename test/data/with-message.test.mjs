import { Channel, Region, TimeoutError } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { spaces, startProcess, tempPath, track, until, untilWaiting } from '../support/index.mjs'
import { remote, spacesAndWays } from '../support/remote.mjs'
import { coded } from '../support/stage.mjs'

const make = (space, options) =>
  space.make(
    (region) => region.channel('channel', options),
    () => new Channel(options),
  )

/** A peer that holds `count` messages for as long as it lives. */
async function holderOf(space, channel, count = 1) {
  const peer = await remote(space, channel)
  const hold = ({ state }, count) => {
    while (count-- > 0) void state.it.withMessageAsync(() => new Promise(() => {}))
  }
  await peer.run(hold, count)
  await until(() => channel.inspect().held === count)
  return peer
}

const delivered = (message, { attempt }) => [message, attempt]

describe.for(spacesAndWays)('$title', ({ space, suffix }) => {
  const withMessage = async (channel, ...args) => channel[`withMessage${suffix}`](...args)

  test('the message is gone once the function returns or throws', async () => {
    const channel = make(space)
    for (const message of ['returns', '{']) channel.send(message)
    expect(await withMessage(channel, delivered)).toEqual(['returns', 1])
    await expect(withMessage(channel, (text) => JSON.parse(text))).rejects.toThrow(SyntaxError)
    await expect(withMessage(channel, delivered, { timeout: 1 })).rejects.toThrow(TimeoutError)
    channel.close()
    expect(await withMessage(channel, () => expect.unreachable())).toBeUndefined()
  })

  test('each death passes it on with attempt one higher, ahead of the backlog', async () => {
    const channel = make(space)
    const large = 'x'.repeat(100_000)
    for (const message of [large, 'next']) channel.send(message)
    for (let deaths = 0; deaths < 2; deaths++) {
      await (await holderOf(space, channel)).kill()
      expect(channel.inspect()).toMatchObject({ length: 2, held: 0 })
    }
    expect(await withMessage(channel, delivered)).toEqual([large, 3])
    expect(await withMessage(channel, delivered)).toEqual(['next', 1])
  })

  test('a closed channel is not drained while a message is out', async () => {
    const channel = make(space)
    channel.send('job')
    channel.close()
    const holder = await holderOf(space, channel)
    const [first, second] = [await remote(space, channel), await remote(space, channel)]
    const take = async ({ state }, method) => (await state.it[method]((job) => job)) ?? 'drained'
    const waits = [first, second].map((peer) => peer.run(take, `withMessage${suffix}`))
    await untilWaiting(channel, 2)
    await holder.kill()
    expect(new Set(await Promise.all(waits))).toEqual(new Set(['job', 'drained']))
  })
})

describe.for(spaces)('between $name', (space) => {
  test('the messages of a dead holder outlast later traffic, and come back in order', async () => {
    const channel = make(space, { capacity: 100 })
    const jobs = Array.from({ length: 100 }, (_, n) => `${n}`.padEnd(1000))
    for (const job of jobs) channel.send(job)
    const holder = await holderOf(space, channel, 100)
    for (let n = 0; n < 1000; n++) {
      channel.send('y'.repeat(1000))
      channel.receive()
    }
    await holder.kill()
    expect(jobs.map(() => channel.receive({ timeout: 0 }))).toEqual(jobs)
    expect(channel.tryReceive()).toBeUndefined()
  })

  test('thousands of messages of a dead holder all come back', async () => {
    const channel = make(space, { capacity: 3000 })
    for (let id = 0; id < 3000; id++) channel.send(id)
    await (await holderOf(space, channel, 3000)).kill()
    channel.close()
    const ids = new Set()
    while (channel.withMessage((id) => ids.add(id)));
    expect([ids.size, channel.length]).toEqual([3000, 0])
  })

  test('waiters learn that it is drained when the last function ends', async () => {
    const channel = make(space)
    channel.send('job')
    channel.close()
    const { promise, resolve } = Promise.withResolvers()
    const holding = channel.withMessageAsync(() => promise)
    const end = track(channel.receiveAsync())
    await untilWaiting(channel, 1)
    resolve('result')
    expect([await holding, await end.promise]).toEqual(['result', undefined])
  })

  test('a blocking receive does not wait for ever on a message that its own thread holds', () => {
    const channel = make(space)
    channel.send('job')
    channel.close()
    expect(channel.withMessage(() => [channel.receive()])).toEqual([undefined])
  })

  test('a function that is async, or no function, takes nothing', () => {
    const channel = make(space)
    channel.send('job')
    expect(() => channel.withMessage(async () => {})).toThrow(/withMessageAsync/)
    expect(() => channel.withMessage()).toThrow(TypeError)
    expect(channel.length).toBe(1)
  })

  test('reopen keeps the backlog, for every thread', async () => {
    const channel = make(space)
    channel.send('old')
    channel.close()
    await (await remote(space, channel)).call('reopen')
    channel.reopen()
    channel.send('new')
    expect([channel.receive(), channel.receive()]).toEqual(['old', 'new'])
    expect(() => channel.receive({ timeout: 0 })).toThrow(TimeoutError)
  })
})

test('while a message is held, its region is not closed and its channel not deleted', () => {
  const region = Region.open(tempPath())
  const channel = region.channel('jobs')
  channel.send('job')
  channel.withMessage(() => {
    expect(() => region.close()).toThrow(coded('REGION_IN_USE'))
    expect(() => region.delete('jobs')).toThrow(coded('REGION_IN_USE'))
  })
  expect(region.delete('jobs')).toBe(true)
  region.close()
})

test("a dead holder's message is not taken for that of a later member with its id", async () => {
  const path = tempPath()
  const peer = startProcess()
  await peer.run(({ Region }, path) => {
    const channel = Region.open(path).channel('channel')
    channel.send('job')
    void channel.withMessageAsync(() => new Promise(() => {}))
  }, path)
  await peer.kill()
  const GENERATIONS = 2 ** 13
  let stranded = 0
  for (let opens = 0; opens <= GENERATIONS; opens++) {
    using region = Region.open(path)
    stranded += 1 - region.channel('channel').length
  }
  expect(stranded).toBe(0)
})
