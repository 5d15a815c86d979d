// Memory follows what is stored, and the serialisers are loaded only when a value needs them.
import { statSync } from 'node:fs'
import { expect, test } from 'vitest'
import { startProcess, tempRegion } from '../support/index.mjs'

const MIB = 2 ** 20

test('maxBytes reserves nothing, and what has been received is used again', () => {
  const region = tempRegion()
  const empty = statSync(region.path).size
  const grown = () => statSync(region.path).size - empty
  const channel = region.channel('channel', { capacity: 10_000, maxBytes: 256 * MIB })
  const value = region.value('value', { maxBytes: 256 * MIB })
  expect(grown()).toBeLessThan(MIB / 4)

  for (let round = 0; round < 20; round++) {
    for (const size of [2 * MIB - round, 70_000 + round, 10]) {
      const bytes = Buffer.alloc(size, round)
      channel.send(bytes)
      const received = round % 2 ? channel.receive() : channel.withMessage((message) => message)
      value.store(received)
      expect(value.load().equals(bytes)).toBe(true)
    }
  }
  expect(grown()).toBeLessThan(6 * MIB)
})

test('the serialisers are loaded by the first value that is more than JSON', async () => {
  const loaded = await startProcess().run(({ Channel, SharedValue, require }) => {
    const isLoaded = () =>
      Object.keys(require.cache).some((file) => file.endsWith('serializers.js'))
    const channel = new Channel()
    for (const initial of [{ list: [1] }, 'text', 1, Buffer.alloc(1)]) {
      channel.send(new SharedValue({ initial }).load())
      channel.receive()
    }
    const before = isLoaded()
    channel.send(new Date())
    return [before, isLoaded()]
  })
  expect(loaded).toEqual([false, true])
})
