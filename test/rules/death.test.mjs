// What a death leaves behind, and who repairs it.

import { AsyncLocalStorage } from 'node:async_hooks'
import { setTimeout as sleep } from 'node:timers/promises'
import { OwnerDiedError } from 'shmsync'
import { describe, expect, test } from 'vitest'
import {
  afterTest,
  execPath,
  isWindows,
  processes,
  startProcess,
  threads,
  until,
  untilWaiting,
} from '../support/index.mjs'
import {
  abandonable,
  coded,
  inSpaces,
  inSpacesAndWays,
  locks,
  useStage,
  waitable,
  ways,
} from '../support/stage.mjs'

const { abandoned, borrow, create, enlist } = useStage()
const held = waitable.filter((kind) => kind.held)

/** A `recover` function that keeps what it is told. */
function recorder() {
  const calls = []
  return { calls, recover: (info) => void calls.push(info) }
}

/** One primitive of every kind that has a holder, all held by `peer`. */
async function holdAll(peer, space) {
  const subjects = held.map((kind) => create({ kind, space }))
  await peer.run(
    async ({ require, state }, refs) => {
      const { Subject } = require('./kinds.cjs')
      state.subjects = refs.map((ref) => Subject.from(require('shmsync'), ref))
      for (const subject of state.subjects) await subject.shut()
    },
    subjects.map(({ ref }) => ref),
  )
  return subjects
}

/** Shows that each of `subjects` can be had again, after one recovery if its kind needs one. */
async function expectReleasedByDeath(subjects, dead) {
  for (const subject of subjects) {
    const { calls, recover } = recorder()
    await subject.pass('async', subject.kind.abandons ? { recover } : {})
    expect(calls, subject.kind.name).toMatchObject(subject.kind.abandons ? [dead] : [])
  }
}

describe('a holder is dead', () => {
  const endings = {
    'is killed': (peer) => peer.kill(),
    exits: (peer) => peer.run(() => process.exit(0)),
    'runs out of work': (peer) => peer.run(({ unref }) => unref()),
    'throws an uncaught error': (peer) =>
      peer.run(() => {
        setImmediate(() => {
          throw new Error('uncaught')
        })
      }),
  }
  const places = [
    { who: 'a worker, in memory,', space: threads, peerSpace: threads },
    { who: 'a worker, in a region,', space: processes, peerSpace: threads },
    { who: 'a process', space: processes, peerSpace: processes },
  ]

  describe.for(places)('when $who', ({ space, peerSpace }) => {
    test.for(Object.keys(endings))('%s', async (ending) => {
      const holder = peerSpace.start(
        peerSpace === processes ? { stdio: ['ignore', 'ignore', 'ignore', 'ipc'] } : {},
      )
      const subjects = await holdAll(holder, space)
      void endings[ending](holder)
      await holder.exited
      await expectReleasedByDeath(subjects, holder.id)
    })
  })

  test.for(['is terminated', 'goes down with its process'])(
    'when a worker of another process %s',
    async (ending) => {
      const subjects = held.map((kind) => create({ kind, space: processes }))
      const host = startProcess()
      const threadId = await host.run(
        async ({ require, state }, refs) => {
          state.worker = await require('./guest.cjs').startGuest({ shut: refs })
          return state.worker.threadId
        },
        subjects.map(({ ref }) => ref),
      )
      if (ending === 'is terminated') await host.run(({ state }) => state.worker.terminate())
      else await host.kill()
      await expectReleasedByDeath(subjects, { pid: host.pid, threadId })
    },
  )

  test('when its process is killed, though a child that it spawned lives on', async () => {
    const holder = startProcess()
    const subjects = await holdAll(holder, processes)
    const childPid = await holder.run(({ require }, node) => {
      const options = { detached: true, stdio: 'ignore' }
      return require('node:child_process').spawn(node, ['-e', 'setTimeout(() => {}, 1e5)'], options)
        .pid
    }, execPath)
    afterTest(() => process.kill(childPid, 'SIGKILL'))
    await holder.kill()
    await expectReleasedByDeath(subjects, holder.id)
    expect(process.kill(childPid, 0)).toBe(true)
  })
})

describe('a holder is not dead', () => {
  async function expectKept(subjects, timeout) {
    const attempts = subjects.map(async (subject) => {
      const options = subject.kind.abandons ? { recover: 'ignore' } : {}
      const waited = subject.pass('async', { ...options, timeout })
      await expect(waited, subject.kind.name).rejects.toEqual(coded('TIMEOUT'))
      const blocked = subject.pass('blocking', { ...options, timeout: 15 })
      await expect(blocked, subject.kind.name).rejects.toEqual(coded('TIMEOUT'))
    })
    await Promise.all(attempts)
  }

  async function expectReleasedInGoodOrder(subjects, holder) {
    await holder.run(({ state }) => Promise.all(state.subjects.map((subject) => subject.open())))
    for (const subject of subjects) await subject.pass('blocking', { timeout: 0 })
  }

  test.skipIf(isWindows)('while its process is stopped for seconds', async () => {
    const holder = borrow(processes)
    const subjects = await holdAll(holder, processes)
    holder.stop()
    await expectKept(subjects, 2000)
    holder.resume()
    await expectReleasedInGoodOrder(subjects, holder)
  })

  test('while its thread sleeps', async () => {
    const holder = borrow(threads)
    const subjects = await holdAll(holder, threads)
    const wake = threads.cells(1)
    const slept = holder.run(({ blockUntil, cells }, h) => blockUntil(cells(h)), wake.handle)
    await expectKept(subjects, 300)
    Atomics.store(wake, 0, 1)
    await slept
    await expectReleasedInGoodOrder(subjects, holder)
  })
})

describe('an abandoned lock', () => {
  // Each test meets the same death in both ways, since a failed recovery must change nothing.
  const cases = inSpaces(abandonable)

  test.for(cases)('refuses everyone until someone recovers: $title', async (row) => {
    const subject = await abandoned(row)
    for (const way of ways) {
      const error = await subject.pass(way).catch((thrown) => thrown)
      expect(error).toBeInstanceOf(OwnerDiedError)
      expect(error.code).toBe('ERR_SYNC_OWNER_DIED')
      for (const part of [subject.name ?? row.kind.type, subject.dead.pid, 'recover', "'ignore'"])
        expect(error.message).toContain(String(part))
    }
    expect(() => subject.locker.tryLock()).toThrow(OwnerDiedError)
    expect(() => subject.locker.unlock()).toThrow(coded('NOT_HELD'))
    const other = await enlist(subject, row.space)
    await expect(other.pass('blocking')).rejects.toEqual(coded('OWNER_DIED'))

    await other.pass('blocking', { recover: 'ignore' })
    expect(subject.isFree()).toBe(true)
  })

  test.for(inSpacesAndWays(abandonable))(
    'is recovered once, under the lock: $title',
    async (row) => {
      const events = []
      const subject = await abandoned(row, {
        recover: (info) => void events.push({ ...info, taken: subject.locker.tryLock() }),
      })
      await subject.within(row.way, () => events.push('first'))
      await subject.within(row.way, () => events.push('second'))
      const key = row.kind.type === 'KeyedMutex' ? { key: 'the key' } : {}
      expect(events).toEqual([{ ...subject.dead, ...key, taken: false }, 'first', 'second'])
    },
  )

  test.for(cases)('stays abandoned when `recover` fails: $title', async (row) => {
    const subject = await abandoned(row, { recover: 'ignore' })
    const other = await enlist(subject, row.space)
    const failure = new Error('beyond repair')
    const fail = () => {
      throw failure
    }
    const entered = () => expect.unreachable('entered without a recovery')
    const attempts = [
      ['blocking', fail, failure],
      ['async', fail, failure],
      ['async', async () => fail(), failure],
      ['blocking', () => Promise.resolve(), expect.any(TypeError)],
    ]
    for (const [way, recover, error] of attempts) {
      await expect(subject.within(way, entered, { recover })).rejects.toEqual(error)
      await expect(other.pass('blocking')).rejects.toEqual(coded('OWNER_DIED'))
    }
    const { calls, recover } = recorder()
    await subject.pass('blocking', { recover })
    expect(calls).toMatchObject([subject.dead])
  })

  test.for(cases)(
    'awaits `recover` in its context, past timeout and abort: $title',
    async (row) => {
      const subject = await abandoned(row)
      const other = await enlist(subject, row.space)
      const storage = new AsyncLocalStorage()
      const controller = new AbortController()
      const events = []
      const recover = async () => {
        events.push(storage.getStore())
        controller.abort()
        await sleep(25)
        const rival = other.pass('blocking', { timeout: 0, recover: 'ignore' })
        events.push(await rival.catch(({ code }) => code))
      }
      const options = { recover, timeout: 20, signal: controller.signal }
      await storage.run('caller', () =>
        subject.within('async', () => events.push('inside'), options),
      )
      expect(events).toEqual(['caller', 'ERR_SYNC_TIMEOUT', 'inside'])
      expect(await other.isFree()).toBe(true)
    },
  )

  test.for(cases)('is left as it is by inspect, and recovered by a try: $title', async (row) => {
    const subject = await abandoned(row)
    expect(JSON.stringify(subject.inspect())).toContain('"abandoned":true')
    expect(JSON.stringify(subject.inspect())).toContain('"abandoned":true')
    const { calls, recover } = recorder()
    expect(subject.locker.tryLock({ recover })).toBe(true)
    expect(calls).toMatchObject([subject.dead])
    subject.locker.unlock()
    expect(JSON.stringify(subject.inspect())).not.toContain('"abandoned":true')
  })

  test.for(inSpacesAndWays(abandonable))('outlives its recoverer: $title', async (row) => {
    const subject = await abandoned(row)
    const recoverer = await enlist(subject, row.space)
    void recoverer.run(({ state, send, block }, way) => {
      const recover = () => block(send('half-way'))
      return state.subject.pass(way, { recover })
    }, row.way)
    await recoverer.receive()
    await recoverer.kill()
    await expect(subject.pass(row.way)).rejects.toEqual(coded('OWNER_DIED'))
    const { calls, recover } = recorder()
    await subject.pass(row.way, { recover })
    expect(calls).toHaveLength(1)
    expect(subject.isFree()).toBe(true)
  })
})

describe('when the holder is killed under a blocking and an async waiter', () => {
  async function killUnderWaiters(row, wait) {
    const subject = create(row)
    const holder = await enlist(subject, row.space)
    await holder.shut()
    const waits = []
    for (const way of ways) waits.push((await enlist(subject, row.space)).run(wait, way))
    await untilWaiting(subject, 2)
    await holder.kill()
    return { dead: holder.id, results: await Promise.all(waits) }
  }

  test.for(inSpaces(held))('both finish, after at most one recovery: $title', async (row) => {
    const { dead, results } = await killUnderWaiters(row, async ({ state: { subject } }, way) => {
      const calls = []
      const recover = (info) => void calls.push(info)
      await subject.pass(way, subject.kind.abandons ? { recover } : {})
      return calls
    })
    expect(results.flat()).toMatchObject(row.kind.abandons ? [dead] : [])
  })

  test.for(inSpaces(abandonable))('both are told, if neither recovers: $title', async (row) => {
    const { results } = await killUnderWaiters(row, ({ state }, way) =>
      state.subject.pass(way).catch(({ code }) => code),
    )
    expect(results).toEqual(['ERR_SYNC_OWNER_DIED', 'ERR_SYNC_OWNER_DIED'])
  })
})

describe('a waiter that is killed is forgotten, and the one behind it is served', () => {
  test.for(inSpacesAndWays(waitable))('$title', async (row) => {
    const subject = create(row)
    await subject.shut()
    const [victim, survivor] = [await enlist(subject, row.space), await enlist(subject, row.space)]
    void victim.pass(row.way)
    await untilWaiting(subject, 1)
    const passed = survivor.pass(row.way)
    await untilWaiting(subject, 2)
    await victim.kill()
    await untilWaiting(subject, 1)
    expect(subject.inspect().waiters).toMatchObject([survivor.id])
    await subject.open()
    await passed
  })
})

describe('a waiter that is woken, overtaken and then killed takes no wake-up with it', () => {
  async function expectSleeperServed(row, freeze) {
    const subject = create(row)
    await subject.shut()
    const [woken, sleeper] = [await enlist(subject, row.space), await enlist(subject, row.space)]
    void woken.pass(row.way)
    await untilWaiting(subject, 1)
    const passed = sleeper.pass('blocking')
    await untilWaiting(subject, 2)
    await freeze(woken)
    subject.blocker.unlock()
    subject.blocker.lock()
    await woken.kill()
    subject.blocker.unlock()
    await passed
    await until(() => subject.inspect().waiters.length === 0)
    expect(subject.isFree()).toBe(true)
  }

  test.for(inSpaces(locks))('$title, async', (row) =>
    expectSleeperServed({ ...row, way: 'async' }, (peer) => {
      void peer.run(({ send, block }) => block(send('busy')))
      return peer.receive()
    }),
  )

  test.skipIf(isWindows).for(inSpaces(locks, [processes]))('$title, blocking', (row) =>
    expectSleeperServed({ ...row, way: 'blocking' }, (peer) => peer.stop()),
  )
})
