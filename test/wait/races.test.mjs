// Many contenders, with kills, aborts and removals thrown among them.

import { getEventListeners } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { setImmediate as tick } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { processes, tempPath, threads, until, untilWaiting } from '../support/index.mjs'
import { exclusive, inSpaces, kinds, locks, useStage, waitable, ways } from '../support/stage.mjs'

const { borrow, create, enlist } = useStage()
const times = (count, fn) => Promise.all(Array.from({ length: count }, (_, i) => fn(i)))
const named = (name) => kinds.filter((kind) => kind.name === name)

describe('never two inside, while holders are killed among 16 contenders', () => {
  const KILLS = 6
  const at = { inside: 0, doomed: 1, stop: 2, overlaps: 3, recoveries: 4 }

  async function contend({ state: { subject }, cells, block, send }, handle, at, way) {
    const shared = cells(handle)
    const recover = () => void Atomics.add(shared, at.recoveries, 1)
    const options = subject.kind.abandons ? { recover } : {}
    const section = () => {
      // A victim's mark is stale only once the test has begun to kill it.
      Atomics.compareExchange(shared, at.inside, Atomics.load(shared, at.doomed), 0)
      const mark = subject.kind.shared ? 0 : -1
      if (Atomics.compareExchange(shared, at.inside, 0, mark)) Atomics.add(shared, at.overlaps, 1)
      block(0.05)
      Atomics.compareExchange(shared, at.inside, mark, 0)
    }
    send('started')
    while (!Atomics.load(shared, at.stop)) {
      await subject.within(way, section, options)
      if (subject.kind.shared) block(1)
    }
  }

  function takeAndMark({ state: { subject }, cells }, handle, at, mark) {
    const shared = cells(handle)
    subject.blocker.lock()
    if (Atomics.exchange(shared, at.inside, mark)) Atomics.add(shared, at.overlaps, 1)
  }

  test.for(inSpaces(locks))('$title', async (row) => {
    const subject = create(row)
    const shared = row.space.cells(Object.keys(at).length)
    const contenders = await times(16, () => enlist(subject, row.space))
    const victims = await times(KILLS, () => enlist(subject, row.space))
    const running = contenders.map((peer, i) => peer.run(contend, shared.handle, at, ways[i % 2]))
    await Promise.all(contenders.map((peer) => peer.receive()))
    for (const [i, victim] of victims.entries()) {
      await victim.run(takeAndMark, shared.handle, at, i + 1)
      await untilWaiting(subject, 16)
      Atomics.store(shared, at.doomed, i + 1)
      await victim.kill()
      await until(() => Atomics.load(shared, at.inside) !== i + 1)
    }
    Atomics.store(shared, at.stop, 1)
    await Promise.all(running)
    expect(shared[at.overlaps]).toBe(0)
    expect(shared[at.recoveries]).toBe(row.kind.abandons ? KILLS : 0)
    expect(subject.isFree()).toBe(true)
  })
})

describe('after a burst of 64 contenders, a lock is in normal mode again', () => {
  test.for(inSpaces(exclusive))('$title', async (row) => {
    const subject = create(row)
    const idle = subject.inspect()
    const count = row.space.cells(1)
    // Threads stand in for processes in a region too: they wait alike, in a fraction of the memory.
    const peers = await times(64, () => enlist(subject, threads))
    await subject.shut()
    const burst = async ({ state, cells }, handle, way) => {
      const count = cells(handle)
      for (let i = 0; i < 20; i++) await state.subject.within(way, () => count[0]++)
    }
    const done = peers.map((peer, i) => peer.run(burst, count.handle, ways[i % 2]))
    await untilWaiting(subject, 64)
    await subject.open()
    await Promise.all(done)
    expect(count[0]).toBe(64 * 20)
    expect(subject.isFree()).toBe(true)
    expect(subject.inspect()).toEqual(idle)
  })
})

describe('an abort that races with a hand-off', () => {
  describe('leaves each of 10,000 calls holding the lock or rejected', () => {
    async function race({ require, state: { subject }, cells }, handle, side, calls) {
      const { setImmediate: tick } = require('node:timers/promises')
      const shared = cells(handle)
      const outcomes = { held: 0, rejected: 0, overlaps: 0 }
      // Neither side may finish before the other has begun.
      Atomics.add(shared, 1, 1)
      while (Atomics.load(shared, 1) < 2) await tick()
      for (let call = 0; call < calls; call++) {
        const controller = new AbortController()
        const taking = subject[side].lockAsync({ signal: controller.signal }).catch((why) => {
          if (why !== 'aborted') throw why
        })
        for (let turn = call % 4; turn > 0; turn--) await tick()
        controller.abort('aborted')
        const guard = await taking
        outcomes[guard ? 'held' : 'rejected']++
        if (!guard) continue
        outcomes.overlaps += Atomics.add(shared, 0, 1)
        // Now and then, for long enough that the other side meets it even on one core.
        if (call % 500 === 0) await require('node:timers/promises').setTimeout(1)
        else await tick()
        Atomics.sub(shared, 0, 1)
        guard.unlock()
      }
      return outcomes
    }

    test.for(inSpaces(locks.filter((kind) => !kind.shared)))('$title', async (row) => {
      const subject = create(row)
      const shared = row.space.cells(2)
      const sides = ['locker', 'blocker'].map(async (side) =>
        (await enlist(subject, row.space)).run(race, shared.handle, side, 5000),
      )
      const [one, other] = await Promise.all(sides)
      expect(one.overlaps + other.overlaps).toBe(0)
      expect(one.held + other.held).toBeGreaterThan(0)
      expect(one.rejected + other.rejected).toBeGreaterThan(0)
      expect(subject.inspect().waiters).toEqual([])
      expect(subject.isFree()).toBe(true)
    })
  })

  describe('passes the wake-up on to the next waiter', () => {
    test.for(inSpaces(waitable))('$title', async (row) => {
      for (let round = 0; round < 60; round++) {
        const subject = create(row)
        await subject.shut()
        const controller = new AbortController()
        const first = subject.pass('async', { signal: controller.signal }).catch((why) => why)
        const second = subject.pass('async')
        await tick()
        const opened = subject.open()
        for (let turn = round % 3; turn > 0; turn--) await (round % 2 ? tick() : opened)
        controller.abort('aborted')
        expect([undefined, 'aborted']).toContain(await first)
        await second
        expect(subject.inspect().waiters).toEqual([])
        expect(getEventListeners(controller.signal, 'abort')).toEqual([])
      }
    })
  })

  describe("never loses a Cond's signal, in 10,000 rounds", () => {
    test.for(inSpaces(named('Cond')))('$title', async (row) => {
      const subject = create(row)
      const outcomes = new Set()
      for (let round = 0; round < 5000; round++) {
        const controller = new AbortController()
        const first = subject.pass('async', { signal: controller.signal }).catch((why) => why)
        const second = subject.pass('async')
        await subject.mutex.withLockAsync(() => {})
        if (round % 4 === 3) controller.abort('aborted')
        subject.primitive.signal()
        for (let turn = round % 4; turn > 0; turn--) await tick()
        controller.abort('aborted')
        const outcome = (await first) ?? 'signalled'
        outcomes.add(outcome)
        if (outcome === 'signalled') subject.primitive.signal()
        await second
      }
      expect(outcomes).toEqual(new Set(['signalled', 'aborted']))
    })
  })

  describe("never loses or repeats a Channel's message, in 10,000 calls", () => {
    async function transfer({ require, state: { subject } }, sends) {
      const { setImmediate: tick } = require('node:timers/promises')
      const channel = subject.primitive
      const moved = []
      for (let call = 0; !sends || call < 5000; call++) {
        const controller = new AbortController()
        const options = { signal: controller.signal }
        const moving = (
          sends ? channel.sendAsync(call, options).then(() => call) : channel.receiveAsync(options)
        ).catch((why) => (why === 'aborted' ? why : Promise.reject(why)))
        for (let turn = call % 4; turn > 0; turn--) await tick()
        controller.abort('aborted')
        const message = await moving
        if (message === undefined) return moved
        if (message !== 'aborted') moved.push(message)
      }
      channel.close()
      return moved
    }

    test.for(inSpaces(named('Channel sender')))('$title', async (row) => {
      const subject = create(row)
      const peers = await times(2, () => enlist(subject, row.space))
      const [received, sent] = await times(2, (i) => peers[i].run(transfer, i === 1))
      expect(sent).not.toEqual([])
      expect(received).toEqual(sent)
    })
  })
})

describe('never two inside, while eight processes open, lock, close and remove one region', () => {
  const ROUNDS = 25

  async function churn({ require, Region, block }, kindName, path, ledger, way, rounds) {
    const fs = require('node:fs')
    const { Subject } = require('./kinds.cjs')
    let removals = 0
    for (let round = 0; round < rounds; round++) {
      const region = Region.open(path)
      const subject = Subject.create(require('shmsync'), kindName, { region, name: 'lock' })
      await subject.within(way, () => {
        fs.appendFileSync(ledger, '(')
        block(0.2)
        fs.appendFileSync(ledger, ')')
      })
      region.close()
      try {
        Region.remove(path)
        removals++
      } catch (error) {
        if (error.code !== 'ERR_SYNC_REGION_IN_USE') throw error
      }
      // Without a pause somebody would always have the region open.
      block(round % 8)
    }
    return removals
  }

  test.for(exclusive)('$name', async (kind) => {
    const [path, ledger] = [tempPath(), tempPath('ledger')]
    writeFileSync(ledger, '')
    const peers = await times(8, () => borrow(processes))
    await times(8, (i) => peers[i].run(({ Region }) => typeof Region))
    const removals = await times(8, (i) =>
      peers[i].run(churn, kind.name, path, ledger, ways[i % 2], ROUNDS),
    )
    expect(readFileSync(ledger, 'utf8')).toBe('()'.repeat(8 * ROUNDS))
    expect(Math.max(...removals)).toBeGreaterThan(0)
  })
})
