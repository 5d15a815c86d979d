// Who goes next, and that they are told. Every test holds the clock, so each runs once and is exact.
// ../mutants checks that these fail when the lock is broken.

import { describe, expect, test } from 'vitest'
import { canHoldClock, holdClock } from '../support/clock.mjs'
import { untilWaiting } from '../support/index.mjs'
import {
  coded,
  exclusive,
  inSpaces,
  inSpacesAndWays,
  useStage,
  waitable,
  waitWhileBusy,
  ways,
} from '../support/stage.mjs'

const { create, enlist } = useStage()

// Ages of a waiter on either side of the 1 ms after which it is overdue.
const [YOUNG_MS, OVERDUE_MS] = [0.5, 1.5]

/** A shut primitive, `count` peers that have opened it, and the held clock. */
async function setUp(row, count) {
  const subject = create(row)
  const peers = await Promise.all(Array.from({ length: count }, () => enlist(subject, row.space)))
  const clock = await holdClock(peers)
  await subject.shut()
  return { subject, peers, clock }
}

/** An async waiter has finished its own tries once its thread answers a call. */
const untilBackInEventLoop = (peer) => peer.run(() => {})

describe.runIf(canHoldClock)('the two modes', () => {
  /** A held lock with one waiter, which cannot answer an offer until `resume()`. */
  async function withSlowWaiter(row) {
    const { subject, peers, clock } = await setUp(row, 1)
    if (row.way === 'async') {
      return { subject, clock, ...(await waitWhileBusy(subject, peers[0], row.space)) }
    }
    const passed = peers[0].pass('blocking')
    await clock.untilBlocked(1)
    return { subject, clock, passed, resume: clock.delayWakeUps() }
  }

  describe('a newcomer may barge past a young waiter', () => {
    test.for(inSpacesAndWays(exclusive))('$title', async (row) => {
      const { subject, clock, passed, resume } = await withSlowWaiter(row)
      clock.advance(YOUNG_MS)
      for (let barges = 0; barges < 3; barges++) {
        subject.locker.unlock()
        expect(subject.locker.tryLock()).toBe(true)
      }
      subject.locker.unlock()
      resume()
      await passed
    })
  })

  describe('an overdue waiter ends the barging, until it has been served', () => {
    test.for(inSpacesAndWays(exclusive))('$title', async (row) => {
      const { subject, clock, passed, resume } = await withSlowWaiter(row)
      clock.advance(OVERDUE_MS)
      subject.locker.unlock()
      expect(subject.locker.tryLock()).toBe(false)
      const newcomer = subject.pass('async')
      // A key that nobody holds is not listed.
      if (row.kind.type !== 'KeyedMutex') expect(subject.inspect().waiters).toHaveLength(2)
      if (row.kind.type === 'Mutex') {
        expect(subject.inspect()).toMatchObject({ locked: false, starving: true })
      }
      resume()
      await Promise.all([passed, newcomer])
      expect(subject.inspect().starving).toBeFalsy()
      expect(subject.isFree()).toBe(true)
    })
  })

  describe('a waiter that has lost to a newcomer gets the lock once it is overdue', () => {
    test.for(inSpaces(exclusive))('$title', async (row) => {
      const { subject, clock, passed, resume } = await withSlowWaiter(row)
      subject.locker.unlock()
      expect(subject.locker.tryLock()).toBe(true)
      clock.advance(OVERDUE_MS)
      await clock.letBlockedThreadRun()
      subject.locker.unlock()
      expect(subject.locker.tryLock()).toBe(false)
      resume()
      await passed
    })
  })
})

describe.runIf(canHoldClock)('order', () => {
  const enter = ({ state, cells }, way, handle) => {
    const turns = cells(handle)
    return state.subject.within(way, () => Atomics.add(turns, 0, 1))
  }

  describe('threads are served as they arrived, however they wait', () => {
    test.for(inSpaces(exclusive))('$title', async (row) => {
      const { subject, peers, clock } = await setUp(row, 4)
      // The second round tells arrival from the order of slots, and is in starvation mode.
      for (const arrivals of [peers, peers.toReversed()]) {
        const turns = row.space.cells(1)
        const served = []
        for (const [index, peer] of arrivals.entries()) {
          const way = ways[index % 2]
          served.push(peer.run(enter, way, turns.handle))
          await untilWaiting(subject, served.length)
          await (way === 'async' ? untilBackInEventLoop(peer) : clock.untilBlocked(index / 2 + 1))
        }
        if (arrivals !== peers) clock.advance(OVERDUE_MS)
        await subject.open()
        expect(await Promise.all(served)).toEqual([0, 1, 2, 3])
        await subject.shut()
      }
      await subject.open()
    })
  })

  describe('a skipped waiter keeps its seniority', () => {
    test.for(inSpaces(exclusive))('$title', async (row) => {
      const { subject, peers, clock } = await setUp(row, 3)
      const [senior, next, junior] = peers
      const busy = await waitWhileBusy(subject, senior, row.space)
      const taken = next.shut()
      await untilWaiting(subject, 2)
      await subject.open()
      await clock.runUntil(taken)
      const juniorTook = junior.shut()
      await clock.untilBlocked(1)
      busy.resume()
      // A timeout reaches the senior's event loop by the same way as its lapsed offer, and later.
      const timedOut = senior.pass('async', { timeout: 1 })
      await clock.runUntil(expect(timedOut).rejects.toEqual(coded('TIMEOUT')))
      await next.open()
      await juniorTook
      // The junior still holds the lock, so the senior is either done or behind it.
      expect(subject.inspect().waiters).toEqual([])
      await junior.open()
      await busy.passed
    })
  })
})

describe.runIf(canHoldClock)('a waiter is woken, and needs no patrol', () => {
  test.for(inSpacesAndWays(waitable))('$title', async (row) => {
    const { subject, peers, clock } = await setUp(row, 1)
    const passed = peers[0].pass(row.way)
    await untilWaiting(subject)
    await (row.way === 'async' ? untilBackInEventLoop(peers[0]) : clock.untilBlocked(1))
    const before = clock.wakeUps
    await subject.open()
    if (row.way === 'blocking') expect(clock.wakeUps).toBeGreaterThan(before)
    await passed
  })
})
