// Scenarios for messages that outlive their receiver, for select, for large messages and for watchers.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { auditStorage } from '../samples/files.mjs'
import { WAYS } from './locks.mjs'
import { sweepVictim } from './objects.mjs'
import { ASYNC, BLOCKING } from './trial.mjs'

/** A message of this size has a segment to itself, which is freed as soon as it is done with. */
const LARGE = 70_000
const ONE = ['channel']
const BOTH = ['urgent', 'channel']

const scenario = (name, play) => ({ name, parts: ['channel'], play })
const post = (t, name, id, bytes) => t.a.call('post', name, id, bytes)
const resultsOf = (calls) => calls.map(({ result }) => result).filter((result) => result?.id)

/** Closes the channels, and gives what the calls received and then what was left. */
async function drain(t, calls) {
  for (const name of BOTH) await t.a.call('use', ['channel', name], 'close')
  await t.others()
  const got = resultsOf(calls)
  for (let next; (next = await t.a.call('deliver', BOTH, BLOCKING));) got.push(next)
  assert.equal(new Set(got.map(({ id }) => id)).size, got.length, 'a message came twice')
  await sweepVictim(t)
  assert(auditStorage(readFileSync(t.path)).storedBytes < LARGE, 'a segment has leaked')
  return got
}

/**
 * Each message is delivered, unless the victim's function had returned. Its attempt counts every
 * receiver that died with it: the victim, and `deaths` others for the first message. The first of
 * `calls` is the victim's.
 */
async function checkDelivered(t, ids, calls, deaths = 0) {
  const got = await drain(t, calls)
  const [begun, ended] = [t.world.count('runs'), t.world.count('returns')]
  for (const id of ids) {
    const { attempt } = got.find((delivery) => delivery.id === id) ?? {}
    if (attempt === undefined) assert(t.isKilled && ended === id, `message ${id} is lost`)
    const least = 1 + (id === ids[0] ? deaths : 0)
    // The victim may be killed after its call has returned, at a write of its helper thread.
    const mayHaveDiedWithIt = t.isKilled && calls[0].result?.id !== id
    const allowed = mayHaveDiedWithIt ? [...(begun === id ? [] : [least]), least + 1] : [least]
    assert([undefined, ...allowed].includes(attempt), `message ${id} came as attempt ${attempt}`)
  }
}

function* holdingScenarios() {
  for (const [size, bytes] of Object.entries({ small: 0, large: LARGE })) {
    yield scenario(`withMessage: a ${size} message, with a rival`, async (t) => {
      for (const id of [1, 2, 3]) await post(t, 'channel', id, bytes)
      await t.arm()
      const calls = [await t.act('deliver', ONE, BLOCKING), t.begin(t.b, 'deliver', ONE, BLOCKING)]
      await t.finish()
      await checkDelivered(t, [1, 2, 3], calls)
    })
  }

  yield scenario('withMessage: taking over from a dead receiver', async (t) => {
    for (const id of [1, 2]) await post(t, 'channel', id, LARGE)
    const dead = await t.doomed()
    await dead.call('holdMessage')
    await t.kill(dead)
    await t.arm()
    const calls = [await t.act('deliver', ONE, BLOCKING), t.begin(t.b, 'deliver', ONE, BLOCKING)]
    await t.finish()
    await checkDelivered(t, [1, 2], calls, 1)
  })

  for (const [way, how] of WAYS) {
    yield scenario(`withMessage: the last of a closed channel, ${way}`, async (t) => {
      await post(t, 'channel', 1, 0)
      await t.a.call('use', ['channel', 'channel'], 'close')
      await t.arm()
      const calls = [await t.act('deliver', ONE, how), await t.queue(t.b, 'deliver', ONE, how)]
      // It is not drained while a stopped receiver has the message.
      await t.finish({ mayHoldUp: true })
      const last = calls[1].result
      assert(last !== null || (await t.a.call('deliver', ONE, BLOCKING)) === null, 'not drained')
      await checkDelivered(t, [1], calls)
    })

    yield scenario(`select: waits for two channels and is woken by both, ${way}`, async (t) => {
      await t.arm()
      const calls = [await t.queue(t.victim, 'deliver', BOTH, how)]
      calls.push(await t.queue(t.b, 'deliver', BOTH, BLOCKING))
      calls.push(await t.queue(t.c, 'deliver', BOTH.toReversed(), ASYNC))
      for (const id of [1, 2, 3]) await post(t, BOTH[id % 2], id, 0)
      await t.finish()
      await checkDelivered(t, [1, 2, 3], calls)
      const { waiters } = await t.a.call('use', ['channel', 'urgent'], 'inspect')
      assert.deepEqual(waiters, [])
    })
  }
}

const otherScenarios = [
  scenario('channel: sending a large message', async (t) => {
    await post(t, 'channel', 1, 0)
    await t.arm()
    await t.act('post', 'channel', 2, LARGE)
    t.begin(t.b, 'post', 'channel', 3, LARGE)
    const calls = [t.begin(t.c, 'deliver', ONE, BLOCKING)]
    await t.finish({ mayHoldUp: true })
    const ids = (await drain(t, calls)).map(({ id }) => id).sort((a, b) => a - b)
    assert([t.isKilled && '1,3', '1,2,3'].includes(ids.join()), `received ${ids.join()}`)
  }),

  scenario('value: a store wakes its watchers', async (t) => {
    await t.a.call('load')
    const watches = []
    for (const peer of [t.b, t.c]) {
      await peer.call('beginWatch')
      watches.push(t.begin(peer, 'nextWatched'))
    }
    await t.arm()
    await t.act('store', 5)
    // If the victim's store has taken effect, they must hear of it with no other store.
    await t.outlast({ isDone: () => true })
    const stored = await t.a.call('load')
    if (stored === 0) await t.a.call('store', 6)
    await t.others()
    for (const { result } of watches) assert.equal(result, stored || 6)
  }),
]

export const deliveryScenarios = [...holdingScenarios(), ...otherScenarios]
