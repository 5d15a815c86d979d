// What every back end and runtime must do, with no use of region arrays, which Deno lacks.
import { Channel, Mutex, Semaphore, SharedMap, SharedValue } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { spaces, processes, startProcess, untilWaiting } from '../support/index.mjs'

const ROUNDS = 200

// Set under an emulator: the peers are then of another architecture than the test.
const hostNode = process.env.SHMSYNC_TEST_HOST_NODE
const mixed = {
  ...processes,
  name: 'x64 and arm64 processes',
  start: () => startProcess({ execPath: hostNode }),
}

test.runIf(hostNode)('the emulated test and its peer are of different architectures', async () => {
  expect([process.arch, await mixed.start().run(() => process.arch)]).toEqual(['arm64', 'x64'])
})

/** A peer that has loaded the package, which takes an emulator a long time. */
async function started(space) {
  const peer = space.start()
  await peer.run(({ Mutex }) => Mutex.name)
  return peer
}

describe.for(hostNode ? [...spaces, mixed] : spaces)('between $name', (space) => {
  const newMutex = () =>
    space.make(
      (region) => region.mutex('lock'),
      () => new Mutex(),
    )

  test('no update is lost among blocking and async contenders', async () => {
    const mutex = newMutex()
    const count = space.make(
      (region) => region.value('count', { initial: 0 }),
      () => new SharedValue({ initial: 0 }),
    )
    async function contend({ Mutex, SharedValue }, handles, method, rounds) {
      const mutex = Mutex.from(handles[0])
      const count = SharedValue.from(handles[1])
      const section = () => {
        const seen = count.load()
        for (const end = performance.now() + 0.1; performance.now() < end;);
        count.store(seen + 1)
      }
      for (let i = 0; i < rounds; i++) await mutex[method](section)
    }
    const handles = [mutex.handle, count.handle]
    mutex.lock()
    const peers = []
    for (const method of ['withLock', 'withLockAsync']) {
      peers.push((await started(space)).run(contend, handles, method, ROUNDS))
    }
    await untilWaiting(mutex, 2)
    mutex.unlock()
    await Promise.all([contend({ Mutex, SharedValue }, handles, 'withLock', ROUNDS), ...peers])
    expect(count.load()).toBe(3 * ROUNDS)
  })

  test('a live holder keeps the lock, and a killed one is recovered from', async () => {
    const mutex = newMutex()
    const holder = space.start()
    await holder.run(({ Mutex }, handle) => Mutex.from(handle).lock(), mutex.handle)
    const recovered = []
    const recover = ({ pid, threadId }) => void recovered.push({ pid, threadId })
    expect(() => mutex.lock({ timeout: 100, recover })).toThrow(
      expect.objectContaining({ code: 'ERR_SYNC_TIMEOUT' }),
    )
    const turn = mutex.withLockAsync(async () => 'inside', { recover })
    await holder.kill()
    expect(await turn).toBe('inside')
    expect(recovered).toEqual([holder.id])
  })

  test('a waiter that is killed in its sleep holds up nobody', async () => {
    const mutex = newMutex()
    const enter = ({ Mutex }, handle) => Mutex.from(handle).withLock(() => 'inside')
    mutex.lock()
    const doomed = await started(space)
    void doomed.run(enter, mutex.handle)
    await untilWaiting(mutex, 1)
    const turn = (await started(space)).run(enter, mutex.handle)
    await untilWaiting(mutex, 2)
    await doomed.kill()
    mutex.unlock()
    expect(await turn).toBe('inside')
  })

  test("a killed holder's permits come back", async () => {
    const semaphore = space.make(
      (region) => region.semaphore('permits', 2),
      () => new Semaphore(2),
    )
    const holder = space.start()
    await holder.run(({ Semaphore }, handle) => Semaphore.from(handle).acquire(2), semaphore.handle)
    expect(semaphore.tryAcquire()).toBe(false)
    await holder.kill()
    expect(semaphore.withPermit(() => semaphore.available)).toBe(1)
  })

  test('values of every form pass through a channel and a map', async () => {
    const messages = [
      { list: [1, 'two'] },
      { at: new Date(1), counts: new Map([['one', 1n]]) },
      Array(2).fill({ one: 1 }),
      Buffer.alloc(20_000, 'one'),
      ...(process.versions.bun ? [] : [[/one/g, -0, Buffer.from('two')]]),
    ]
    const [channel, map] = space.make(
      (region) => [region.channel('messages'), region.map('kept')],
      () => [new Channel(), new SharedMap()],
    )
    async function keepAll({ Channel, SharedMap }, handles) {
      const kept = SharedMap.from(handles[1])
      for await (const got of Channel.from(handles[0])) kept.set(`${kept.increment('count')}`, got)
    }
    const done = (await started(space)).run(keepAll, [channel.handle, map.handle])
    const sent = Array(20).fill(messages).flat()
    for (const message of sent) await channel.sendAsync(message)
    channel.close()
    await done
    expect(map.get('count')).toBe(sent.length)
    expect(messages.map((_, index) => map.get(`${index + 1}`))).toStrictEqual(messages)
  })
})
