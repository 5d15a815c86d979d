// Scenarios for Channel and SharedValue. Whoever reads a message or a value checks that it is whole.
import assert from 'node:assert/strict'
import { CAPACITY } from '../soak/world.cjs'
import { deliveryScenarios } from './deliveries.mjs'
import { opposite, WAYS } from './locks.mjs'
import { ASYNC, BLOCKING } from './trial.mjs'

const VICTIMS_MESSAGE = 100
const ABORTABLE = { async: true, abortable: true }

const channel = (name, play) => ({ name: `channel: ${name}`, parts: ['channel'], play })
const value = (name, play) => ({ name: `value: ${name}`, parts: [], play })
const idsIn = (calls) => calls.map(({ result }) => result).filter(Number.isInteger)

async function fill(t) {
  const sends = []
  for (let id = 1; id <= CAPACITY; id++)
    sends.push(await t.begin(t.a, 'send', id, BLOCKING).promise)
  return sends
}

/** Each message that was sent arrives once, but for one in a dead victim's hands. */
async function checkDelivery(t, sends, receives, victimsRole) {
  await t.a.call('closeChannel')
  await t.others()
  const received = idsIn(receives)
  for (let id; (id = await t.a.call('receive', BLOCKING)) !== null;) received.push(id)
  const sent = idsIn(sends)
  const lost = sent.filter((id) => !received.includes(id))
  const unsent = received.filter((id) => !sent.includes(id))
  assert.equal(new Set(received).size, received.length, `repeats in ${received.join()}`)
  assert(lost.length <= Number(t.isKilled && victimsRole === 'receive'), `lost ${lost.join()}`)
  assert(
    unsent.every((id) => t.isKilled && id === VICTIMS_MESSAGE),
    `made up ${unsent.join()}`,
  )
}

/** The victim waits first, with two more behind it, and then the other side makes room for all. */
function waitingScenario(role, name, how, interrupt) {
  const call = (action, id, way) => (action === 'send' ? [action, id, way] : [action, way])
  const otherRole = role === 'send' ? 'receive' : 'send'
  return channel(`${role} ${name}`, async (t) => {
    const calls = { send: role === 'send' ? await fill(t) : [], receive: [] }
    if (!interrupt) await t.arm()
    const own = call(role, VICTIMS_MESSAGE, how)
    calls[role].push(await (how.timeout ? t.act(...own) : t.queue(t.victim, ...own)))
    calls[role].push(await t.queue(t.b, ...call(role, 11, BLOCKING)))
    calls[role].push(await t.queue(t.c, ...call(role, 12, ASYNC)))
    if (interrupt) await t.arm().then(() => t.begin(t.victim, interrupt))
    for (const id of [21, 22, 23])
      calls[otherRole].push(t.begin(t.a, ...call(otherRole, id, ASYNC)))
    // A sender that is stopped in the middle of its copy holds up the other senders.
    await t.finish({ mayHoldUp: role === 'send' })
    await checkDelivery(t, calls.send, calls.receive, role)
  })
}

/** Closing wakes everybody, so first they must have taken what there is without that. */
const untilEmpty = (t) => t.until(() => t.snapshots()[0].length === 0)

function* channelScenarios() {
  for (const role of ['send', 'receive']) {
    for (const [way, how] of WAYS) {
      yield waitingScenario(role, `waits and is woken, ${way}`, how)
      yield waitingScenario(role, `times out, ${way}`, { ...how, timeout: 2 })
    }
    yield waitingScenario(role, 'aborts as it is woken', ABORTABLE, 'abort')
  }

  for (const [way, how] of WAYS) {
    yield channel(`send wakes a receiver that is ${way}`, async (t) => {
      const receives = [
        await t.queue(t.b, 'receive', how),
        await t.queue(t.c, 'receive', opposite(how)),
      ]
      await t.arm()
      const sends = [await t.act('send', VICTIMS_MESSAGE, how)]
      await t.outlast({ isDone: () => t.snapshots()[0].length === 0 })
      await untilEmpty(t)
      sends.push(await t.begin(t.a, 'send', 1, BLOCKING).promise)
      await checkDelivery(t, sends, receives, 'send')
    })

    yield channel(`receive wakes a sender that is ${way}`, async (t) => {
      const sends = [...(await fill(t)), await t.queue(t.b, 'send', 11, how)]
      await t.arm()
      const receives = [await t.act('receive', how)]
      const isFull = () => t.snapshots()[0].length === CAPACITY
      await t.outlast({ isDone: isFull })
      await t.until(isFull)
      receives.push(await t.begin(t.a, 'receive', BLOCKING).promise)
      await t.others()
      await checkDelivery(t, sends, receives, 'receive')
    })
  }

  for (const [way, how] of [...WAYS, ...Object.entries({ 'in a try': { tries: true } })]) {
    yield channel(`send recovers from a sender that died copying, ${way}`, async (t) => {
      const sender = await t.doomed()
      await t.stopAtFirstWrite(sender, 'send', 1, BLOCKING)
      await t.kill(sender)
      await t.arm()
      const sends = [await t.act('send', VICTIMS_MESSAGE, how), t.begin(t.b, 'send', 11, BLOCKING)]
      await t.finish({ mayHoldUp: true })
      await checkDelivery(t, sends, [], 'send')
    })
  }

  yield channel('closing', async (t) => {
    // It asks for the channel now. Killed while it did that, it would not have begun to close.
    await t.victim.call('receive', { timeout: 0 })
    const receives = [await t.queue(t.b, 'receive', BLOCKING), await t.queue(t.c, 'receive', ASYNC)]
    await t.arm()
    await t.act('closeChannel')
    await t.finish()
    for (const { result } of receives) assert.equal(result, null)
  })
}

/** Two more updates must get through, and the victim's must have happened once or not at all. */
async function updateAfter(t, victimsGain, options) {
  t.begin(t.b, 'increment')
  t.begin(t.c, 'increment')
  await t.finish(options)
  const total = await t.a.call('load')
  assert(total === 2 + victimsGain || (t.isKilled && total === 2), `the value is ${total}`)
}

const valueScenarios = [
  value('storing the initial value', async (t) => {
    await t.arm()
    await t.act('load')
    await updateAfter(t, 0)
  }),

  value('updating', async (t) => {
    await t.a.call('load')
    await t.arm()
    await t.act('increment')
    await updateAfter(t, 1)
  }),

  value('storing', async (t) => {
    await t.a.call('store', 7)
    await t.arm()
    await t.act('store', 0)
    assert([0, 7].includes(await t.b.call('load')))
    await t.finish()
    await t.c.call('store', 8)
    assert.equal(await t.b.call('load'), 8)
  }),

  value('waiting for, and recovering from, two writers that died copying', async (t) => {
    await t.a.call('load')
    const writers = [await t.doomed(), await t.doomed('alsoDoomed')]
    for (const writer of writers) await t.stopAtFirstWrite(writer, 'store', 9)
    for (const writer of writers) await t.kill(writer)
    await t.arm()
    await t.act('increment')
    await updateAfter(t, 1)
  }),
]

export const messageScenarios = [...channelScenarios(), ...valueScenarios, ...deliveryScenarios]
