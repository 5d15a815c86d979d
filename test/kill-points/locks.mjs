// Scenarios for everything that is held: Mutex, RWMutex, KeyedMutex, Semaphore, Once and lockAll.
import assert from 'node:assert/strict'
import { ASYNC, BLOCKING, GAVE_UP } from './trial.mjs'

/** The victim's kind of hold, a kind that excludes it, and the objects that they use. */
const PAIRS = [
  ['mutex', 'mutex', ['first']],
  ['write', 'write', ['rw']],
  ['write', 'read', ['rw']],
  ['read', 'write', ['rw']],
  ['key', 'key', ['keyed']],
  ['permits', 'permits', ['semaphore']],
  ['once', 'once', ['once 0']],
  ['all', 'mutex', ['first', 'rw', 'keyed']],
]

export const WAYS = Object.entries({ blocking: BLOCKING, async: ASYNC })
export const opposite = (how) => (how.async ? BLOCKING : ASYNC)

function* scenariosFor(kind, rival, parts) {
  // A key is taken in several writes, and is the taker's from the first that others can see.
  const mayHoldUp = parts.includes('keyed')

  async function queueOthers(t, how) {
    await t.queue(t.b, 'pass', kind, how)
    await t.queue(t.c, 'pass', rival, opposite(how))
  }

  /** Afterwards the lock must be free at the first try, and only a dead holder may abandon it. */
  async function conclude(t, { deaths = 0, wasOnlyWaiting = false } = {}) {
    await t.finish({ mayHoldUp, rival })
    for (const each of [kind, rival]) {
      assert.notEqual(await t.a.call('pass', each, { timeout: 0 }), GAVE_UP, 'it is not free')
    }
    const mayAbandon = t.isKilled && !wasOnlyWaiting
    const most = deaths + (mayAbandon ? parts.length : 0)
    assert(t.world.count('recoveries') <= most, 'it was recovered with no dead holder')
  }

  const scenario = (name, play) => ({ name: `${kind} against ${rival}: ${name}`, parts, play })
  // lockAll holds its other locks while it waits.
  const isOnlyWaiting = (t) => t.isKilled && kind !== 'all'

  async function killHolder(t) {
    const holder = await t.doomed()
    await holder.call('hold', rival)
    await t.kill(holder)
  }

  yield scenario('acquiring and releasing alone', async (t) => {
    await t.arm()
    // The second time round, a reader or a permit takes the fast path.
    await t.act('pass', kind, BLOCKING)
    await t.act('pass', kind, ASYNC)
    await queueOthers(t, BLOCKING)
    await conclude(t)
  })

  if (kind !== 'once' && kind !== 'all') {
    yield scenario('recovering in a try', async (t) => {
      await killHolder(t)
      await t.arm()
      const tried = await t.act('pass', kind, { tries: true })
      if (!t.hit) assert.notEqual(tried.result, GAVE_UP, 'a dead holder spoiled a try')
      await queueOthers(t, BLOCKING)
      await conclude(t, { deaths: 1 })
    })
  }

  for (const [way, how] of WAYS) {
    yield scenario(`waiting and being handed it, ${way}`, async (t) => {
      await t.a.call('hold', rival)
      await t.arm()
      await t.queue(t.victim, 'pass', kind, how)
      await queueOthers(t, how)
      const wasOnlyWaiting = isOnlyWaiting(t)
      await t.a.call('release')
      await conclude(t, { wasOnlyWaiting })
    })

    yield scenario(`handing off to a waiter that is ${way}`, async (t) => {
      await t.victim.call('hold', kind)
      await t.queue(t.c, 'pass', rival, how)
      await t.queue(t.b, 'pass', kind, opposite(how))
      await t.arm()
      await t.act('release')
      await conclude(t)
    })

    yield scenario(`timing out, ${way}`, async (t) => {
      await t.a.call('hold', rival)
      await queueOthers(t, how)
      await t.arm()
      await t.act('pass', kind, { ...how, timeout: 2 })
      const wasOnlyWaiting = isOnlyWaiting(t)
      await t.a.call('release')
      await conclude(t, { wasOnlyWaiting })
    })

    yield scenario(`recovering, ${way}`, async (t) => {
      await killHolder(t)
      await t.arm()
      await t.act('pass', kind, how)
      await queueOthers(t, how)
      await conclude(t, { deaths: 1 })
    })
  }

  if (kind === 'mutex') {
    yield scenario('waiting in a used record, with a second caller behind', async (t) => {
      await t.a.call('hold', rival)
      await t.victim.call('pass', kind, { timeout: 1 })
      await t.arm()
      for (const _ of [1, 2]) t.begin(t.victim, 'pass', kind, ASYNC)
      await t.until(() => t.hit || t.snapshots()[0].waiters[0]?.queued > 0)
      await queueOthers(t, BLOCKING)
      await t.a.call('release')
      await conclude(t)
    })
  }

  if (kind === 'read') {
    yield scenario('changing sides alone', async (t) => {
      await t.victim.call('pass', kind, BLOCKING)
      await t.arm()
      for (const side of [rival, kind, rival]) await t.act('pass', side, BLOCKING)
      await queueOthers(t, BLOCKING)
      await conclude(t)
    })

    yield scenario('reading again past a waiting writer', async (t) => {
      await t.victim.call('hold', kind)
      await t.queue(t.b, 'pass', rival, BLOCKING)
      await t.arm()
      await t.act('pass', kind, BLOCKING)
      await t.act('release')
      await conclude(t, { wasOnlyWaiting: true })
    })
  }

  yield scenario('aborting at the front as the holder releases', async (t) => {
    await t.a.call('hold', rival)
    await t.queue(t.victim, 'pass', kind, { async: true, abortable: true })
    await queueOthers(t, BLOCKING)
    await t.arm()
    await Promise.all([t.act('abort'), t.a.call('release')])
    await conclude(t)
  })
}

function* onceScenarios() {
  for (const [way, how] of WAYS) {
    for (const throws of [false, true]) {
      yield {
        name: `once: a run that ${throws ? 'throws' : 'succeeds'}, ${way}`,
        parts: ['once 1'],
        async play(t) {
          await t.arm()
          const victim = await t.act('doOnce', how, throws)
          const others = [
            await t.queue(t.b, 'doOnce', how),
            await t.queue(t.c, 'doOnce', opposite(how)),
          ]
          await t.finish()
          const outcomes = [...(t.isKilled ? [] : [victim]), ...others].map(({ result }) => result)
          const failures = outcomes.filter((outcome) => outcome === 'failed').length
          assert(
            failures === 0 || failures === outcomes.length,
            `callers disagree: ${outcomes.join()}`,
          )
          const runs = t.world.count('runs')
          assert(runs === 1 || (runs === 2 && t.isKilled), `it ran ${runs} times`)
        },
      }
    }
  }
}

export const lockScenarios = [
  ...PAIRS.flatMap((pair) => [...scenariosFor(...pair)]),
  ...onceScenarios(),
  {
    name: 'key against key: growing the table of claims',
    parts: ['keyed'],
    async play(t) {
      await t.arm()
      await t.act('tryManyKeys', false)
      await t.finish()
      assert.equal(await t.a.call('tryManyKeys', true), 500, 'a key is not free')
      assert.equal(await t.b.call('tryManyKeys', false), 0, 'a key has two holders')
      await t.a.call('release')
      await t.doomed() // opening verifies the file
    },
  },
]
