// The same tests for every runner. Runners load a module many times in one thread, often in a vm
// context with globals of its own, and replace the clock and the timers.

const events = require('node:events')
const { Worker } = require('node:worker_threads')
const { kinds, Subject } = require('../support/kinds.cjs')

const waitable = kinds.filter((kind) => kind.blocking)

/**
 * `load` resolves to the package, loaded anew if the runner `reloads`. `fakeTimers` lists the ways
 * to turn them on.
 */
module.exports = ({ describe, test, expect, afterEach, load, reloads, fakeTimers, realTimers }) => {
  const testOfReloads = reloads ? test : test.skip
  const cleanups = []
  afterEach(async () => {
    realTimers()
    while (cleanups.length > 0) await cleanups.pop()()
  })

  function tempRegion(library) {
    const region = library.Region.temp()
    cleanups.push(() => region.close())
    return region
  }

  /** A worker that has shut `subject`, and opens it when it is told to and somebody waits. */
  async function startHolder(subject) {
    const worker = new Worker(require.resolve('./holder.cjs'), { workerData: subject.ref })
    cleanups.push(() => worker.terminate())
    await events.once(worker, 'message')
    return worker
  }

  describe.each(['threads', 'processes'])('for %s', (space) => {
    const create = (library, { name }) =>
      Subject.create(
        library,
        name,
        space === 'threads' ? {} : { region: tempRegion(library), name },
      )

    testOfReloads.each(kinds.filter((kind) => kind.locker && !kind.variant))(
      'two loads of the package share one $name',
      async (kind) => {
        const [first, second] = [await load(), await load()]
        expect(second.Mutex).not.toBe(first.Mutex)
        const one = create(first, kind)
        const other = Subject.from(second, one.ref)

        const guard = await one.locker.lockAsync()
        expect(other.locker.tryLock()).toBe(false)
        expect(() => other.locker.unlock()).toThrow(second.NotHeldError)
        const turns = [other.pass('async'), one.pass('async')]
        guard.unlock()
        await Promise.all(turns)
        expect(other.isFree()).toBe(true)
      },
    )

    describe.each(Object.keys(fakeTimers))('with %s fake timers', (mode) => {
      test.each(waitable)('waits for a $name time out, and are woken', async (kind) => {
        fakeTimers[mode]()
        const library = await load()
        for (const way of ['blocking', 'async']) {
          const subject = create(library, kind)
          const holder = await startHolder(subject)
          await expect(subject.pass(way, { timeout: 5 })).rejects.toThrow(library.TimeoutError)
          holder.postMessage('open')
          await subject.pass(way)
        }
      })

      test('a dead holder is found', async () => {
        fakeTimers[mode]()
        const subject = create(await load(), kinds[0])
        const holder = await startHolder(subject)
        const { threadId } = holder
        const deaths = []
        const passed = subject.pass('async', { recover: async (info) => void deaths.push(info) })
        await holder.terminate()
        await passed
        expect(deaths).toEqual([{ pid: process.pid, threadId }])
      })
    })
  })

  testOfReloads('an earlier load can still make temporary regions', async () => {
    const earlier = await load()
    await load()
    expect(tempRegion(earlier).path).not.toBe(tempRegion(earlier).path)
  })

  test("values are of the test's own classes", async () => {
    const library = await load()
    const region = tempRegion(library)
    expect(region.array('array', Float64Array, 2)).toStrictEqual(new Float64Array(2))
    expect(region.mutex('mutex').inspect().waiters).toStrictEqual([])
    expect(() => region.mutex('array')).toThrow(library.RegionError)

    const channel = region.channel('channel', { capacity: 1, maxBytes: 64 })
    for (const message of [{ list: [1] }, Uint8Array.of(1, 2)]) {
      channel.send(message)
      expect(channel.receive()).toEqual(message)
    }
    channel.send(Buffer.from([1, 2]))
    expect([...channel.receive()]).toEqual([1, 2])

    const embedded = library.Mutex.at(new SharedArrayBuffer(library.Mutex.BYTES), 0)
    const { signal } = new AbortController()
    expect(await embedded.withLockAsync(() => 'held', { signal })).toBe('held')
  })
}
