// When a thread lets go of a region: which Region object a hold counts against, and what is left after.
import { Region } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { isLinux, startProcess, tempPath, tempRegion, thrownBy, until } from '../support/index.mjs'
import { coded, locks, Subject } from '../support/stage.mjs'

describe('with several Region objects on one file', () => {
  const open = (kind, path) => {
    const region = tempRegion(path)
    return { region, side: Subject.create({}, kind.name, { region, name: 'lock' }).blocker }
  }
  const openThree = (kind, path = tempPath()) => [1, 2, 3].map(() => open(kind, path))

  test.for(locks)('a hold counts against the one that took it: $name', (kind) => {
    const [taker, other, bystander] = openThree(kind)
    other.side.withLock(() => {})
    taker.side.lock()
    expect(() => taker.region.close()).toThrow(coded('REGION_IN_USE'))
    other.region.close()
    taker.side.unlock()
    bystander.side.lock()
    taker.region.close()
    bystander.side.unlock()
  })

  test.for(locks)('until any of them releases it: $name', (kind) => {
    const [taker, releaser] = openThree(kind)
    taker.side.lock()
    releaser.side.unlock()
    releaser.side.lock()
    taker.region.close()
    expect(() => releaser.region.close()).toThrow(coded('REGION_IN_USE'))
    releaser.side.unlock()
  })

  test("one's release of the other's key leaves its own key counted", () => {
    const path = tempPath()
    const [first, second] = [1, 2, 3].map(() => tempRegion(path))
    first.keyedMutex('keys').lock('a')
    second.keyedMutex('keys').lock('b')
    second.keyedMutex('keys').unlock('a')
    first.close()
    expect(() => second.close()).toThrow(coded('REGION_IN_USE'))
  })

  test("a bare release of permits leaves a guard's counted", async () => {
    const path = tempPath()
    const [first, second] = [1, 2, 3].map(() => tempRegion(path))
    first.semaphore('pool', 4).acquire(2)
    using _guard = await second.semaphore('pool', 4).acquireAsync(2)
    second.semaphore('pool', 4).release(2)
    first.close()
    expect(() => second.close()).toThrow(coded('REGION_IN_USE'))
  })

  test('the error names what that one holds', () => {
    const path = tempPath()
    const [first, second] = [1, 2].map(() => tempRegion(path))
    first.rwMutex('first').rlock()
    second.rwMutex('second').rlock()
    expect(thrownBy(() => second.close()).message).toMatch(/holds RWMutex "second"/)
  })
})

describe("a handle's region", () => {
  const collect = async () => {
    globalThis.gc()
    await new Promise(setImmediate)
  }
  const startCollector = () => startProcess({ execArgv: ['--expose-gc'] })
  const untilLeft = (peer, region) =>
    until(async () => (await peer.run(collect), region.inspect().users.length === 1))

  test.for(locks)(
    'is left once its objects are collected, and hold nothing: $name',
    async (kind) => {
      const region = tempRegion()
      const { ref } = Subject.create({}, kind.name, { region, name: 'lock' })
      const peer = startCollector()
      const call = ({ require }, ref, method) =>
        void require('./kinds.cjs').Subject.from(require('shmsync'), ref).blocker[method]()

      await peer.run(call, ref, 'lock')
      for (let i = 0; i < 3; i++) await peer.run(collect)
      expect(region.inspect().users).toHaveLength(2)
      await peer.run(call, ref, 'unlock')
      await untilLeft(peer, region)
    },
  )

  test('stays while a guard or a pending wait remains', async () => {
    const region = tempRegion()
    const [first, second] = [region.mutex('first'), region.mutex('second')]
    const peer = startCollector()
    second.lock()
    await peer.run(
      ({ Mutex, state }, handle) => void (state.guard = Mutex.from(handle).guard()),
      first.handle,
    )
    await peer.run(collect)
    await peer.run(({ state }) => void (state.guard = state.guard.unlock()))
    const waited = peer.run(
      ({ Mutex }, handle) => Mutex.from(handle).withLockAsync(() => 7),
      second.handle,
    )
    for (let i = 0; i < 3; i++) await peer.run(collect)
    second.unlock()
    expect(await waited).toBe(7)
    await untilLeft(peer, region)
    expect(first.inspect()).toMatchObject({ locked: false, abandoned: false })
  })

  test.runIf(isLinux)(
    'costs a pool worker no descriptors for good, with no forced collection',
    async () => {
      const peer = startProcess()
      const job = ({ Mutex, require }, handle) =>
        Mutex.from(handle).withLock(() => require('node:fs').readdirSync('/proc/self/fd').length)
      const counts = []
      for (let i = 0; i < 150; i++) {
        using region = Region.temp()
        counts.push(await peer.run(job, region.mutex('lock').handle))
      }
      expect(counts.at(-1) - counts[0]).toBeLessThan(150)
    },
  )
})

describe.runIf(isLinux)('close()', () => {
  function useAndClose({ Region, require, state }, path, withArray) {
    const region = Region.open(path)
    state.kept = [
      region.mutex('m'),
      region.rwMutex('rw'),
      region.semaphore('s', 1),
      region.value('v'),
    ]
    const [mutex, rw, pool, value] = state.kept
    mutex.withLock(() => rw.withRLock(() => pool.withPermit(() => value.load())))
    region.channel('jobs', { capacity: 64, maxBytes: 2 ** 16 }).send('job')
    const array = withArray && region.array('counts', Int32Array, 1).fill(7)
    region.close()

    const calls = [
      () => mutex.lock(),
      () => mutex.unlock(),
      () => rw.rlock(),
      () => pool.release(),
      () => value.load(),
    ]
    const codes = calls.map((call) => {
      try {
        call()
      } catch (error) {
        return error.code
      }
    })
    const isMapped = require('node:fs').readFileSync('/proc/self/maps', 'utf8').includes(path)
    return { isMapped, codes: [...new Set(codes)], element: array && array[0] }
  }

  test.for([false, true])(
    'unmaps at once, unless an array was handed out: %s',
    async (withArray) => {
      expect(await startProcess().run(useAndClose, tempPath(), withArray)).toEqual({
        isMapped: withArray,
        codes: ['ERR_SYNC_REGION_CLOSED'],
        element: withArray && 7,
      })
    },
  )
})
