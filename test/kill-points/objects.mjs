// Scenarios for changing an object's settings and for deleting it.
import assert from 'node:assert/strict'
import { Region } from '../../dist/index.js'
import { PERMITS } from '../soak/world.cjs'
import { BLOCKING } from './trial.mjs'

const REMOVED = 'ERR_SYNC_REGION_REMOVED'
const IN_USE = 'ERR_SYNC_REGION_IN_USE'

/** The driver has the region open too, and keeps its own objects from before the victim began. */
export function withRegion(name, play) {
  return {
    name,
    parts: [],
    async play(t) {
      using region = Region.open(t.path)
      await play(t, region)
    },
  }
}

/** Has somebody take the slot of a dead victim, and so clear up after it. */
export async function sweepVictim(t) {
  if (!t.isKilled) return
  const heir = await t.extra('crowd heir')
  await heir.call('open', t.path)
}

function outcomeOf(action) {
  try {
    return action()
  } catch (error) {
    if (!error.code) throw error
    return error.code
  }
}

const settingsScenarios = [
  {
    name: 'settings: changing two at a restart, against other starters',
    async play(t) {
      const [old, own, rival] = [1, 2, 3].map((n) => ({ capacity: n * 10, maxBytes: n * 100 }))
      await t.a.call('open', t.path)
      await t.a.call('use', ['channel', 'it', old], 'send', 'kept')
      await t.a.call('close')
      await t.open([], [t.victim, t.a, t.b])
      await t.arm()
      const asks = [
        await t.act('use', ['channel', 'it', own], 'inspect'),
        t.begin(t.b, 'use', ['channel', 'it', rival], 'inspect'),
      ]
      await t.finish()
      const { capacity, maxBytes } = await t.a.call('use', ['channel', 'it'], 'inspect')
      const isRivals = asks[1].result !== 'ERR_SYNC_REGION_MISMATCH'
      assert.deepEqual({ capacity, maxBytes }, isRivals ? rival : own)
      if (asks[0].isDone) assert.equal(asks[0].result === 'ERR_SYNC_REGION_MISMATCH', isRivals)
      assert.equal(await t.a.call('use', ['channel', 'it'], 'tryReceive'), 'kept')
    },
  },

  withRegion('settings: raising the permits, with a waiter', async (t, region) => {
    const semaphore = region.semaphore('semaphore', PERMITS)
    semaphore.acquire(PERMITS)
    const wait = t.begin(t.b, 'use', ['semaphore', 'semaphore'], 'acquire')
    await t.until(() => semaphore.inspect().waiters.length > 0)
    await t.arm()
    await t.act('use', ['semaphore', 'semaphore', PERMITS + 1, { resize: true }], 'inspect')
    const isRaised = () => semaphore.inspect().permits > PERMITS
    await t.outlast({ isDone: () => wait.isDone || !isRaised() })
    await sweepVictim(t)
    assert(isRaised() || t.isKilled)
    if (isRaised()) await wait.promise
    semaphore.release(PERMITS)
    await t.others()
    await t.b.call('use', ['semaphore', 'semaphore'], 'release')
  }),

  withRegion('settings: lowering the permits, under a fast path', async (t, region) => {
    const semaphore = region.semaphore('it', 2)
    const takeAll = () => {
      const taken = [semaphore.tryAcquire(), semaphore.tryAcquire()].filter(Boolean).length
      semaphore.release(taken)
      return taken
    }
    takeAll()
    await t.arm()
    await t.act('use', ['semaphore', 'it', 1, { resize: true }], 'inspect')
    await t.outlast()
    await sweepVictim(t)
    assert.equal(takeAll(), semaphore.inspect().permits)
    assert(takeAll() === 1 || t.isKilled)
  }),
]

const IGNORE = { recover: 'ignore' }
const passLock = (lock) => lock.withLock(() => {}, { ...IGNORE, timeout: 100 })

/** How to ask for each kind, and a call that leaves it idle and has a fast path. */
const KINDS = {
  mutex: [[], passLock],
  rwMutex: [[IGNORE], (it) => it.withRLock(() => {}, { timeout: 100 })],
  keyedMutex: [[], (it) => passLock(it.locker('key'))],
  semaphore: [[1], (it) => it.release(void it.acquire())],
  waitGroup: [[], (it) => it.done(it.add())],
  once: [[], (it) => it.do(() => {})],
  value: [[{ initial: 1 }], (it) => it.load()],
  channel: [[], (it) => it.receive(it.send(1))],
  map: [[], (it) => it.load('key') ?? it.set('key', 1).load('key')],
}

function deletion([method, [args, use]]) {
  return withRegion(`deleting: a ${method}`, async (t, region) => {
    const old = region[method]('it', ...args)
    use(old)
    const isOldRemoved = () => outcomeOf(() => void use(old)) === REMOVED
    /** Either the old object goes on, or a new one has taken over and the old one fails. */
    function check() {
      const fresh = region[method]('it', ...args)
      const isNew = fresh.handle.generation === 1
      // A stopped deleter has the lock that it is about to delete.
      if (isNew || !t.hit || t.isKilled) assert.equal(isOldRemoved(), isNew)
      if (isNew) use(fresh)
      return isNew
    }
    await t.arm()
    const own = await t.act('remove', 'it')
    await t.outlast({ isDone: () => (check(), true) })
    if (own.isDone) assert.equal(own.result, true)
    assert(check() || t.isKilled)
    await sweepVictim(t)
    check()
    assert.equal(region.delete('it'), true)
  })
}

/** The victim stops in its deletion, and wakes to find the object held. */
function deletionAgainst(hold, name) {
  return withRegion(`deleting: against a new hold of the kind '${hold}'`, async (t, region) => {
    await t.a.call('pass', hold, BLOCKING)
    await t.arm()
    const own = await t.act('remove', name)
    const holding = t.begin(t.a, 'holdUnlessRemoved', hold)
    await t.finish({ mayHoldUp: hold === 'read' })
    if (!holding.result) return
    assert.equal(
      outcomeOf(() => region.delete(name)),
      IN_USE,
      `it was deleted while held: ${own.result}`,
    )
    await t.a.call('release')
  })
}

export const objectScenarios = [
  ...settingsScenarios,
  ...Object.entries(KINDS).map(deletion),
  ...Object.entries({ permits: 'semaphore', read: 'rw', key: 'keyed', task: 'tasks' }).map(
    ([hold, name]) => deletionAgainst(hold, name),
  ),
]
