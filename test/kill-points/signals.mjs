// Scenarios for Cond and WaitGroup.
import assert from 'node:assert/strict'
import { opposite, WAYS } from './locks.mjs'
import { ASYNC, BLOCKING } from './trial.mjs'

const ABORTABLE = { async: true, abortable: true }

const cond = (name, play) => ({ name: `cond: ${name}`, parts: ['cond', 'condLock'], play })
const group = (name, play) => ({ name: `group: ${name}`, parts: ['tasks'], play })

async function queueTakers(t, how) {
  return [await t.queue(t.b, 'takeToken', how), await t.queue(t.c, 'takeToken', opposite(how))]
}

/** No token may be left while a live waiter sleeps. Only then do the rest get theirs. */
async function concludeCond(t, takers) {
  await t.until(() => t.world.count('tokens') === 0 || takers.every(({ isDone }) => isDone))
  await t.a.call('giveTokens', takers.length + 1, 'broadcast')
  await t.others()
  await t.a.call('pass', 'condLock', BLOCKING)
  if (!t.isKilled) assert.equal(t.world.count('recoveries'), 0)
}

async function signalVictim(t, takers, ...victimsCall) {
  const giving = t.begin(t.a, 'giveTokens', 1, 'signal')
  if (victimsCall.length > 0) await t.act(...victimsCall)
  // A victim that was stopped may have lost its place, and then needs a token of the second lot.
  let concluding
  const conclude = () => (concluding ??= giving.promise.then(() => concludeCond(t, takers)))
  await t.outlast({ isDone: () => giving.isDone, afterStop: conclude })
  await conclude()
}

/** Waits until the victim is on the Cond itself, since a waiter for its lock may be overtaken. */
async function queueVictim(t, how) {
  const taking = await t.queue(t.victim, 'takeToken', how)
  const isOnCond = () => t.snapshots()[0].waiters.some(({ pid }) => pid === t.victim.pid)
  await t.until(() => t.hit || taking.isDone || isOnCond())
}

function* condScenarios() {
  for (const [way, how] of WAYS) {
    yield cond(`waiting and being signalled, ${way}`, async (t) => {
      await t.arm()
      await queueVictim(t, how)
      await signalVictim(t, await queueTakers(t, how))
    })

    yield cond(`timing out, ${way}`, async (t) => {
      await t.arm()
      await queueVictim(t, { ...how, timeout: 3 })
      await signalVictim(t, await queueTakers(t, how))
    })

    yield cond(`waking because the lock's holder has died, ${way}`, async (t) => {
      const arm = await t.armLater()
      await queueVictim(t, how)
      await queueTakers(t, how)
      const holder = await t.doomed()
      await holder.call('hold', 'condLock')
      t.world.count('tokens', 3)
      arm()
      await t.kill(holder)
      await t.finish()
      await t.a.call('pass', 'condLock', BLOCKING)
    })

    for (const method of ['signal', 'broadcast']) {
      yield cond(`${method} to a waiter that is ${way}`, async (t) => {
        const takers = await queueTakers(t, how)
        await t.arm()
        await t.act('giveTokens', 2, method)
        await t.outlast({ mayHoldUp: true })
        await concludeCond(t, takers)
      })
    }
  }

  yield cond('a second waiter in one thread, and a signal for the first', async (t) => {
    await queueVictim(t, ASYNC)
    await t.arm()
    t.begin(t.victim, 'takeToken', ASYNC)
    await t.until(() => t.hit || t.snapshots()[0].waiters[0]?.queued > 0)
    const taker = await t.queue(t.b, 'takeToken', BLOCKING)
    const giving = t.begin(t.a, 'giveTokens', 1, 'signal')
    await t.until(() => t.hit || (giving.isDone && t.world.count('tokens') === 0))
    t.begin(t.a, 'giveTokens', 2, 'signal')
    await t.finish({ mayHoldUp: true })
    await concludeCond(t, [taker])
  })

  yield cond('aborting as it is signalled', async (t) => {
    await queueVictim(t, ABORTABLE)
    const takers = await queueTakers(t, BLOCKING)
    await t.arm()
    await signalVictim(t, takers, 'abort')
  })
}

async function queueWaiters(t, how = BLOCKING) {
  return [await t.queue(t.b, 'awaitGroup', how), await t.queue(t.c, 'awaitGroup', opposite(how))]
}

/** The count of 'units' is not zero while a wait that ends would be ending too soon. */
async function addUnit(t) {
  t.world.count('units', 1)
  await t.a.call('group', 'add')
}

function finishUnit(t) {
  t.world.count('units', -1)
  return t.a.call('group', 'done')
}

function assertAll(waits, ...allowed) {
  for (const { result } of waits) assert(allowed.includes(result), `a wait ended as '${result}'`)
}

/** After a reset, the group must serve another round. */
async function reuseGroup(t) {
  await t.a.call('group', 'reset')
  await addUnit(t)
  const wait = await t.queue(t.b, 'awaitGroup', BLOCKING)
  await finishUnit(t)
  await t.others()
  assertAll([wait], 'done')
}

function* groupScenarios() {
  for (const [way, how] of WAYS) {
    for (const [name, timeout] of [['waiting and being released'], ['timing out', 2]]) {
      yield group(`${name}, ${way}`, async (t) => {
        await addUnit(t)
        await t.arm()
        if (timeout) await t.act('awaitGroup', { ...how, timeout })
        else await t.queue(t.victim, 'awaitGroup', how)
        const waits = await queueWaiters(t, how)
        await finishUnit(t)
        await t.finish()
        assertAll(waits, 'done')
        await reuseGroup(t)
      })
    }

    yield group(`finding a dead member, ${way}`, async (t) => {
      const member = await t.doomed()
      await member.call('hold', 'task')
      await t.kill(member)
      await t.arm()
      const own = await t.act('awaitGroup', how)
      const waits = await queueWaiters(t, how)
      await t.finish()
      assertAll(t.isKilled ? waits : [own, ...waits], 'died')
      await reuseGroup(t)
    })
  }

  yield group('aborting as it is released', async (t) => {
    await addUnit(t)
    await t.queue(t.victim, 'awaitGroup', ABORTABLE)
    const waits = await queueWaiters(t)
    await t.arm()
    await Promise.all([t.act('abort'), finishUnit(t)])
    await t.finish()
    assertAll(waits, 'done')
  })

  yield group('adding and finishing the last unit', async (t) => {
    await addUnit(t)
    const waits = await queueWaiters(t)
    t.world.count('units', -1)
    await t.arm()
    for (const method of ['add', 'done', 'done']) await t.act('group', method)
    await t.outlast({ isDone: () => t.snapshots()[0].count > 0 || waits.every((w) => w.isDone) })
    // These units have no owner, so somebody else must finish a dead thread's.
    while (t.isKilled && t.snapshots()[0].count > 0) await t.a.call('group', 'done')
    await t.others()
    assertAll(waits, 'done')
    await reuseGroup(t)
  })

  yield group('starting and finishing the last task', async (t) => {
    await addUnit(t)
    const waits = await queueWaiters(t, ASYNC)
    await t.arm()
    await t.act('hold', 'task')
    await finishUnit(t)
    const hasDiedInside = t.hit?.point.startsWith('inside') && t.isKilled
    await t.act('release')
    await t.finish()
    if (hasDiedInside) assertAll(waits, 'died')
    else assertAll(waits, 'done', t.isKilled && 'died')
    await reuseGroup(t)
  })

  yield group('resetting after a death', async (t) => {
    const member = await t.doomed()
    await member.call('hold', 'task')
    const waits = await queueWaiters(t)
    await t.arm()
    await t.kill(member)
    await t.act('group', 'reset')
    await t.finish()
    assertAll(waits, 'died')
    await reuseGroup(t)
  })
}

export const signalScenarios = [...condScenarios(), ...groupScenarios()]
