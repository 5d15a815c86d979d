// A thread owns what it takes, and each hold has one way of being released.

import { NotHeldError } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { thrownBy } from '../support/index.mjs'
import { coded, inSpaces, inSpacesAndWays, locks, useStage } from '../support/stage.mjs'

const { create, enlist } = useStage()

// Only `locker` is taken here, so rows that differ in their `blocker` alone would be repeats.
const sides = locks.filter((kind) => !kind.variant || kind.shared)
const cases = inSpaces(sides)

/** Each call of `locker` that gives a Guard. A Semaphore has no blocking one. */
const guardMakers = (locker) =>
  ['guard', 'lockAsync'].filter((name) => locker[name]).map((name) => () => locker[name]())

async function withWitness(row) {
  const subject = create(row)
  return { subject, locker: subject.locker, witness: await enlist(subject, row.space) }
}

describe('the bare calls pair up', () => {
  test.for(cases)('$title', async (row) => {
    const { locker, witness } = await withWitness(row)
    expect(locker.lock()).toBeUndefined()
    expect(await witness.isFree()).toBe(false)
    expect(locker.unlock()).toBeUndefined()
    expect(await witness.isFree()).toBe(true)

    expect(locker.tryLock()).toBe(true)
    expect(await witness.isFree()).toBe(false)
    locker.unlock()

    await witness.shut()
    expect(locker.tryLock()).toBe(false)
    await witness.open()
  })
})

describe('releasing what this thread does not hold throws, and changes nothing', () => {
  test.for(cases)('$title', async (row) => {
    const { subject, locker, witness } = await withWitness(row)
    const error = thrownBy(() => locker.unlock())
    expect(error).toBeInstanceOf(NotHeldError)
    expect(error.code).toBe('ERR_SYNC_NOT_HELD')
    expect(error.message).toContain(subject.name ?? row.kind.type)

    await witness.run(({ state }) => state.subject.locker.lock())
    expect(() => locker.unlock()).toThrow(NotHeldError)
    expect(subject.isFree()).toBe(false)
    await witness.run(({ state }) => state.subject.locker.unlock())

    locker.lock()
    locker.unlock()
    expect(() => locker.unlock()).toThrow(NotHeldError)
    expect(await witness.isFree()).toBe(true)
  })
})

describe('a guard', () => {
  test.for(cases)('releases by unlock or by dispose: $title', async (row) => {
    const { locker, witness } = await withWitness(row)
    for (const take of guardMakers(locker)) {
      for (const release of ['unlock', Symbol.dispose]) {
        const guard = await take()
        expect(await witness.isFree()).toBe(false)
        guard[release]()
        expect(await witness.isFree()).toBe(true)
      }
    }
  })

  test.for(cases)('used again leaves the next holder alone: $title', async (row) => {
    const { subject, locker, witness } = await withWitness(row)
    for (const take of guardMakers(locker)) {
      const spent = await take()
      spent.unlock()
      const releaseAgain = () => [spent.unlock(), spent[Symbol.dispose]()]

      const next = await take()
      releaseAgain()
      expect(await witness.isFree()).toBe(false)
      next.unlock()

      locker.lock()
      releaseAgain()
      expect(await witness.isFree()).toBe(false)
      locker.unlock()

      await witness.shut()
      releaseAgain()
      expect(subject.isFree()).toBe(false)
      await witness.open()
    }
  })

  test.for(cases)('cannot be bypassed by a bare release: $title', async (row) => {
    const { locker, witness } = await withWitness(row)
    for (const take of guardMakers(locker)) {
      const guard = await take()
      const error = thrownBy(() => locker.unlock())
      expect(error).toEqual(coded('NOT_HELD'))
      expect(error.message).toMatch(/guard/i)
      expect(await witness.isFree()).toBe(false)
      guard.unlock()
    }
  })
})

describe('a callback', () => {
  const callbackCases = inSpacesAndWays(sides)

  test.for(callbackCases)('cannot release its own hold: $title', async (row) => {
    const subject = create(row)
    const result = await subject.within(row.way, () => {
      const error = thrownBy(() => subject.locker.unlock())
      expect(error).toEqual(coded('NOT_HELD'))
      expect(error.message).toMatch(/with[A-Z…]|callback/)
      expect(subject.isFree()).toBe(false)
      return 'result'
    })
    expect(result).toBe('result')
    expect(subject.isFree()).toBe(true)
  })

  test.for(callbackCases)('that throws releases the lock, unabandoned: $title', async (row) => {
    const { subject, witness } = await withWitness(row)
    const failure = new Error('from the callback')
    const fail = () => {
      throw failure
    }
    await expect(subject.within(row.way, fail)).rejects.toBe(failure)
    expect(await witness.isFree()).toBe(true)
    await expect(subject.within('async', async () => fail())).rejects.toBe(failure)
    expect(await witness.isFree()).toBe(true)
  })

  test.for(cases)('of the blocking form may not be asynchronous: $title', async (row) => {
    const subject = create(row)
    let ran = false
    expect(() => subject.locker.withLock(async () => (ran = true))).toThrow(TypeError)
    expect(ran).toBe(false)
    const error = thrownBy(() => subject.locker.withLock(() => Promise.resolve()))
    expect(error).toBeInstanceOf(TypeError)
    expect(error.message).toMatch(/async/i)
    expect(subject.isFree()).toBe(true)
  })
})

describe('garbage collection releases nothing', () => {
  test.for(inSpaces(sides))('$title', async (row) => {
    const { subject, witness: holder } = await withWitness(row)
    await holder.run(async ({ require, state }) => {
      const { setImmediate: tick } = require('node:timers/promises')
      require('node:v8').setFlagsFromString('--expose-gc')
      const collect = require('node:vm').runInNewContext('gc')
      await state.subject.locker.lockAsync()
      delete state.subject
      // Finalizers run a turn after the collection.
      for (let round = 0; round < 2; round++) await tick().then(collect)
      await tick()
    })
    expect(subject.isFree()).toBe(false)
  })
})
