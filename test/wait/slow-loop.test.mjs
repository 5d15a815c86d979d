// A waiter whose event loop runs long tasks still gets in, and one that hangs is given up on.
// The clock is held, so a task lasts exactly as long as the test says.

import { describe, expect, test } from 'vitest'
import { canHoldClock, holdClock } from '../support/clock.mjs'
import { processes, untilWaiting } from '../support/index.mjs'
import { coded, exclusive, inSpaces, kinds, locks, useStage } from '../support/stage.mjs'

const { create, enlist } = useStage()

const [receiver, sender] = kinds.filter((kind) => kind.type === 'Channel')
const contested = [...locks, receiver, sender]
const MOST_TURNS = 8
const LONGEST_TASK_MS = 100
/** Just longer than an ordinary offer stands, and than one to a waiter that is owed a turn. */
const [LAPSED_MS, OWED_LAPSED_MS] = [4, 151]

/** Shuts the primitive again, as a rival would, unless some of it is being kept for the waiter. */
function retake({ blocker, kind, primitive }) {
  if (blocker) return blocker.tryLock()
  if (kind === receiver) {
    while (primitive.tryReceive());
    return primitive.length === 0
  }
  while (primitive.trySend('message'));
  return primitive.inspect().length === primitive.inspect().capacity
}

/** Keeps the peer's event loop busy until the result is called. */
async function startTask(peer) {
  const go = processes.cells(1)
  const task = peer.run(({ send, blockUntil, cells }, handle) => {
    send('busy')
    blockUntil(cells(handle))
  }, go.handle)
  await peer.receive()
  return () => (Atomics.store(go, 0, 1), task)
}

/** A try makes the waits that its thread has queued answer their offers first. */
const answerOffer = (peer) =>
  expect(peer.pass('async', { timeout: 0 })).rejects.toEqual(coded('TIMEOUT'))

/** Opens the primitive during each of the peer's tasks, until it is kept open for the peer. */
async function untilKept(subject, peer, clock, mostTurns) {
  for (let turns = 1; ; turns++) {
    expect(turns).toBeLessThanOrEqual(mostTurns)
    const endTask = await startTask(peer)
    await subject.open()
    clock.advance(LAPSED_MS)
    if (!retake(subject)) return endTask
    await endTask()
    await answerOffer(peer)
  }
}

async function untilOwed(subject, others = []) {
  const peer = await enlist(subject, processes)
  const clock = await holdClock([peer, ...others])
  await subject.shut()
  const passed = peer.pass('async')
  await untilWaiting(subject)
  return { peer, clock, passed, endTask: await untilKept(subject, peer, clock, MOST_TURNS) }
}

describe.runIf(canHoldClock)('a waiter that keeps missing its turn', () => {
  test.for(inSpaces(contested, [processes]))('gets in within 8 turns: $title', async (row) => {
    const subject = create(row)
    const { clock, passed, endTask } = await untilOwed(subject)
    clock.advance(LONGEST_TASK_MS - LAPSED_MS)
    expect(retake(subject)).toBe(false)
    await Promise.all([endTask(), passed])
  })

  test.for(inSpaces(contested, [processes]))(
    'and then hangs costs one delay: $title',
    async (row) => {
      const subject = create(row)
      const { peer, clock, passed, endTask } = await untilOwed(subject)
      clock.advance(OWED_LAPSED_MS - LAPSED_MS)
      for (let rounds = 0; rounds < 3; rounds++) {
        expect(retake(subject)).toBe(true)
        await subject.open()
      }

      // When it comes back, it is an ordinary waiter again.
      expect(retake(subject)).toBe(true)
      await endTask()
      await answerOffer(peer)
      const endNextTask = await startTask(peer)
      await subject.open()
      clock.advance(LAPSED_MS)
      expect(retake(subject)).toBe(true)
      await subject.open()
      await Promise.all([endNextTask(), passed])
    },
  )

  test.for(inSpaces(exclusive, [processes]))(
    'earns a turn for the callers queued behind it too: $title',
    async (row) => {
      const subject = create(row)
      const peer = await enlist(subject, processes)
      const clock = await holdClock([peer])
      await subject.shut()
      const go = processes.cells(1)
      const first = peer.run(async ({ state, send, blockUntil, cells }, handle) => {
        const guard = await state.subject.locker.lockAsync()
        guard.unlock()
        send('busy')
        blockUntil(cells(handle))
      }, go.handle)
      const second = peer.pass('async')
      await untilWaiting(subject)
      void (await untilKept(subject, peer, clock, MOST_TURNS))()

      // The first caller's thread is too busy to go on to the second.
      await peer.receive()
      clock.advance(LAPSED_MS)
      const isRetaken = retake(subject)
      Atomics.store(go, 0, 1)
      await first
      if (isRetaken) {
        await answerOffer(peer)
        const endTask = await untilKept(subject, peer, clock, 1)
        await endTask()
      }
      await second
    },
  )

  test('does not hold up those behind it, for whom there is room too', async () => {
    const subject = create({ kind: sender, space: processes })
    const other = await enlist(subject, processes)
    const { passed, endTask } = await untilOwed(subject, [other])
    const sent = other.pass('blocking')
    await untilWaiting(subject, 2)
    subject.primitive.receive()
    await sent
    expect(retake(subject)).toBe(false)
    await Promise.all([endTask(), passed])
  })
})
