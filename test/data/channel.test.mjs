import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import { Channel, ChannelClosedError, selectAsync, TimeoutError } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { canHoldClock, holdClock } from '../support/clock.mjs'
import { spaces, untilWaiting } from '../support/index.mjs'
import { expectOrder, spacesAndWays, remote, remotes } from '../support/remote.mjs'
import { coded } from '../support/stage.mjs'
import { carriedValue, refused } from '../support/values.mjs'

const make = (space, options) =>
  space.make(
    (region) => region.channel('channel', options),
    () => new Channel(options),
  )

const range = (length) => Array.from({ length }, (_, index) => index)

function drain(channel) {
  return range(channel.length).map(() => channel.receive({ timeout: 0 }))
}

describe.for(spacesAndWays)('$title', ({ space, suffix }) => {
  const [send, receive] = [`send${suffix}`, `receive${suffix}`]

  test('a receiver waits for a message, and a sender for room', async () => {
    const channel = make(space, { capacity: 2 })
    const peer = await remote(space, channel)
    const received = peer.call(receive)
    await untilWaiting(channel, 1)
    await channel[send]('first')
    expect(await received).toBe('first')

    expect([1, 2, 3].map((n) => channel.trySend(n))).toEqual([true, true, false])
    await expect(async () => channel[send]('late', { timeout: 1 })).rejects.toThrow(TimeoutError)
    const sent = peer.call(send, 3)
    await untilWaiting(channel, 1)
    expect(channel.inspect()).toMatchObject({ length: 2, waiters: [{ mode: 'send' }] })
    expect(await channel[receive]()).toBe(1)
    await sent
    expect([...drain(channel), channel.tryReceive()]).toEqual([2, 3, undefined])
  })

  test.runIf(canHoldClock)('waiting receivers are served as they arrived', async () => {
    const channel = make(space)
    const peers = await remotes(2, space, channel)
    const take = async ({ state }, method) => (await state.it[method](), process.hrtime.bigint())
    const clock = await holdClock(peers)
    const turns = []
    for (const peer of peers) await untilWaiting(channel, turns.push(peer.run(take, receive)))
    clock.advance(2)
    channel.send(1)
    await Promise.race(turns)
    channel.send(2)
    await expectOrder(turns)
  })

  test.runIf(canHoldClock)('a large message does not overtake an overdue sender', async () => {
    const channel = make(space, { capacity: 2 })
    const peer = await remote(space, channel)
    const clock = await holdClock([peer])
    channel.send('a')
    channel.send('b')
    const go = space.cells(1)
    const sent = peer.run(async ({ state, receive, send, blockUntil, cells }, handle) => {
      const sending = state.it.sendAsync('small')
      await receive()
      send('busy')
      blockUntil(cells(handle))
      await sending
    }, go.handle)
    await untilWaiting(channel, 1)
    peer.send('block')
    await peer.receive()
    clock.advance(2)
    drain(channel)
    // There is room for both, but a stream of long copies would leave the peer no turn at the latch.
    const large = channel.sendAsync(Buffer.alloc(2 ** 14))
    const overtook = channel.length
    Atomics.store(go, 0, 1)
    await Promise.all([sent, large])
    expect([overtook, channel.length]).toEqual([0, 2])
  })

  test('close fails waiting and later sends, and lets receivers drain it', async () => {
    const channel = make(space, { capacity: 2 })
    const senders = await remotes(2, space, channel)
    channel.send('a')
    channel.send('b')
    const sends = senders.map((sender) => sender.call(send, 'c'))
    await untilWaiting(channel, 2)
    channel.close()
    channel.close()
    for (const sent of sends) await expect(sent).rejects.toEqual(coded('CHANNEL_CLOSED'))

    expect(await channel[receive]()).toBe('a')
    await expect(async () => channel[send]('d')).rejects.toThrow(ChannelClosedError)
    expect(() => channel.trySend('d')).toThrow(ChannelClosedError)
    expect(await senders[0].call(receive)).toBe('b')
    expect([await channel[receive](), channel.tryReceive()]).toEqual([undefined, undefined])
  })

  test('close wakes every waiting receiver with undefined', async () => {
    const channel = make(space)
    const [closer, receiver] = await remotes(2, space, channel)
    const waits = [receiver.call(receive), channel.receiveAsync(), channel.receiveAsync()]
    await untilWaiting(channel, 2)
    await closer.call('close')
    expect(await Promise.all(waits)).toEqual([undefined, undefined, undefined])
  })

  test("with many on each side, each message arrives once, in its sender's order", async () => {
    const count = 2000
    const channel = make(space, { capacity: 4 })
    const peers = await remotes(4, space, channel)
    const produce = async ({ state }, method, sender, count) => {
      for (let n = 0; n < count; n++) await state.it[method]([sender, n])
    }
    const consume = async ({ state }, method) => {
      const bySender = [[], []]
      for (let got; (got = await state.it[method]());) bySender[got[0]].push(got[1])
      return bySender
    }
    const consumers = peers.slice(2).map((peer) => peer.run(consume, receive))
    await Promise.all([0, 1].map((sender) => peers[sender].run(produce, send, sender, count)))
    channel.close()

    const logs = await Promise.all(consumers)
    const sorted = (list) => list.toSorted((a, b) => a - b)
    for (const log of logs.flat()) expect(log).toEqual(sorted(log))
    for (const sender of [0, 1]) {
      expect(sorted(logs.flatMap((log) => log[sender]))).toEqual(range(count))
    }
  })
})

describe.for(spaces)('between $name', (space) => {
  test('a message arrives as what it was', async () => {
    const channel = make(space, { capacity: 3, maxBytes: 65_536 })
    const bytes = fc.uint8Array({ maxLength: 100 })
    const message = fc.oneof(
      carriedValue,
      bytes,
      bytes.map((array) => Buffer.from(array)),
      bytes.map((array) => array.subarray(1)),
    )
    const roundTrip = fc.property(fc.array(message, { maxLength: 3 }), (messages) => {
      for (const one of messages) channel.send(one)
      assert.deepEqual(drain(channel), messages)
    })
    await fc.assert(roundTrip, { seed: 1, numRuns: 300 })
  })

  test('for await gives every message, falsy ones too, and ends at close', async () => {
    const channel = make(space, { capacity: 1 })
    const peer = await remote(space, channel)
    const messages = ['first', 0, '', false, null, new Uint8Array(0)]
    const sendAll = ({ state }, messages) => {
      for (const message of messages) state.it.send(message)
      state.it.close()
    }
    const sent = peer.run(sendAll, messages)
    const received = []
    for await (const message of channel) if (received.push(message)) break
    for await (const message of channel) received.push(message)
    expect(received).toEqual(messages)
    await sent
  })

  test('queued async sends keep their order, and the content that they had at the call', async () => {
    const channel = make(space, { capacity: 1 })
    const [bytes, list] = [new Uint8Array(1), [0]]
    const sends = range(6).map((n) => {
      bytes[0] = list[0] = n
      return channel.sendAsync(n % 2 ? bytes : list)
    })
    const received = await Promise.all(sends.map(() => channel.receiveAsync()))
    expect(received.map(([n]) => n)).toEqual(range(6))
    await Promise.all(sends)
  })

  test('an async receive takes at its call, however overdue the event loop is', async () => {
    const channel = make(space, { capacity: 1 })
    channel.send(0)
    for (let sent = 1, end = performance.now() + 30; performance.now() < end; sent++) {
      const received = sent % 2 ? channel.receiveAsync() : selectAsync([channel])
      expect(channel.trySend(sent)).toBe(true)
      expect(await received).toEqual(sent % 2 ? sent - 1 : { channel, message: sent - 1 })
    }
  })

  test('what cannot be carried throws TypeError, and is not sent', async () => {
    const channel = make(space)
    for (const message of [...Object.values(refused), undefined]) {
      expect(() => channel.send(message)).toThrow(TypeError)
      expect(() => channel.trySend(message)).toThrow(TypeError)
      await expect(channel.sendAsync(message)).rejects.toThrow(TypeError)
    }
    expect(channel.length).toBe(0)
  })

  test('a message over maxBytes throws RangeError at once, even if it is full', async () => {
    const channel = make(space, { capacity: 2, maxBytes: 6 })
    const fitting = ['ééé', new Uint8Array(6).fill(7)]
    for (const message of fitting) channel.send(message)
    const queued = channel.sendAsync('next')
    for (const message of ['éééx', new Uint8Array(7)]) {
      expect(() => channel.send(message)).toThrow(/maxBytes 6.*7 bytes/)
      await expect(channel.sendAsync(message)).rejects.toThrow(RangeError)
    }
    expect(drain(channel)).toEqual(fitting)
    await queued
    expect(drain(channel)).toEqual(['next'])
  })

  test('a capacity or a size that makes no sense throws', () => {
    for (const options of [{ capacity: 0 }, { maxBytes: 0.5 }, { capacity: 2 ** 31 + 1 }]) {
      expect(() => make(space, options)).toThrow(RangeError)
    }
    for (const options of [8, { capacity: '8' }]) {
      expect(() => make(space, options)).toThrow(TypeError)
    }
  })

  test('a killed sender tears, repeats and wedges nothing', async () => {
    const channel = make(space, { capacity: 8, maxBytes: 32_768 })
    const senders = await remotes(4, space, channel)
    const produce = ({ state }, sender) => {
      for (let n = 0; ; n++) state.it.send(Buffer.alloc(32_768, `${sender}${n % 1000},`.padEnd(8)))
    }
    const next = senders.map(() => 0)
    const check = (message) => {
      const sender = Number(message.toString('latin1', 0, 1))
      const whole = Buffer.alloc(32_768, `${sender}${next[sender]++ % 1000},`.padEnd(8))
      expect(message.equals(whole)).toBe(true)
    }
    senders.forEach((sender, index) => void sender.run(produce, index))
    for (const sender of senders) {
      for (let i = 0; i < 200; i++) check(channel.receive({ timeout: 30_000 }))
      const killed = sender.kill()
      drain(channel).forEach(check)
      await killed
    }
    drain(channel).forEach(check)
    channel.send('after', { timeout: 0 })
    expect(drain(channel)).toEqual(['after'])
  })

  test('a killed receiver loses at most the message in its hands', async () => {
    const channel = make(space, { capacity: 8 })
    const receivers = await remotes(4, space, channel)
    const times = space.cells(4000)
    const consume = ({ state, cells }, handle) => {
      const times = cells(handle)
      for (;;) Atomics.add(times, state.it.receive(), 1)
    }
    let sent = 0
    for (const receiver of receivers) void receiver.run(consume, times.handle)
    for (const receiver of receivers) {
      do channel.send(sent, { timeout: 30_000 })
      while (++sent % 1000 !== 0)
      await receiver.kill()
    }
    for (const n of drain(channel)) times[n]++
    expect(Math.max(...times)).toBe(1)
    expect(times.filter((count) => count === 0).length).toBeLessThanOrEqual(receivers.length)
  })
})
