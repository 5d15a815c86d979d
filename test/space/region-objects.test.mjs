// What a region holds: named primitives and arrays, before and after `close()`.

import { statSync } from 'node:fs'
import * as shmsync from 'shmsync'
import { describe, expect, test } from 'vitest'
import {
  processes,
  startProcess,
  startWorker,
  tempRegion,
  thrownBy,
  track,
  untilWaiting,
} from '../support/index.mjs'
import { classes, coded, locks, Subject, useStage, waitable } from '../support/stage.mjs'

const { Region, RegionError } = shmsync
const { create, enlist } = useStage()
const make = (kind, region, name = 'object') => Subject.create(shmsync, kind.name, { region, name })

function expectMismatch(call, ...parts) {
  const error = thrownBy(call)
  expect(error).toBeInstanceOf(RegionError)
  expect(error.code).toBe('ERR_SYNC_REGION_MISMATCH')
  for (const part of parts) expect(error.message.toLowerCase()).toContain(part.toLowerCase())
}

describe("an object's name", () => {
  test('is text, and names that differ at all are different objects', () => {
    const region = tempRegion()
    const names = ['lock', 'Lock', 'lock ', 'user:42/cart', '../up', '__proto__', 'constructor']
    names.push(
      'caf\u00e9',
      'cafe\u0301',
      '注文 🔒',
      '%s%n',
      `${'x'.repeat(60)}1`,
      `${'x'.repeat(60)}2`,
    )
    for (const name of names) expect(region.mutex(name).tryLock(), name).toBe(true)
    const other = tempRegion(region.path)
    for (const name of names) expect(other.mutex(name).tryLock(), name).toBe(false)
    for (const name of names) region.mutex(name).unlock()
  })

  test.for([
    ['a null byte', 'a\0b', 'a\0c'],
    ['half a surrogate pair', 'a\ud800', 'a\ud801'],
    ['great length', `${'x'.repeat(5000)}1`, `${'x'.repeat(5000)}2`],
  ])('with %s is kept whole or refused', ([, one, other]) => {
    const region = tempRegion()
    let taken
    try {
      taken = [one, other].map((name) => region.mutex(name).tryLock())
    } catch (error) {
      expect([TypeError, RangeError]).toContain(error.constructor)
      return expect(error.message).toContain('name')
    }
    expect(taken).toEqual([true, true])
  })

  test.for(classes)('must be a string with something in it: $name', (kind) => {
    const { region, mutex } = create({ kind, space: processes })
    const args = mutex ? [mutex] : (kind.args ?? [])
    for (const name of [undefined, null, 42, '', { recover: 'ignore' }]) {
      const error = thrownBy(() => region[kind.method](name, ...args))
      expect([TypeError, RangeError]).toContain(error.constructor)
      expect(error.message).toContain('name')
    }
  })

  test.for(classes)('of a $type cannot be reused for another kind', (kind) => {
    const { region, name, primitive } = create({ kind, space: processes })
    const before = primitive.inspect()
    for (const other of classes.filter((each) => each !== kind))
      expectMismatch(() => make(other, region, name), name, kind.type, other.type)
    expectMismatch(() => region.array(name, Int32Array, 1), name, kind.type, 'array')
    expect(make(kind, region, name).inspect()).toEqual(before)
  })

  test('cannot be reused with another size, and the error gives both', () => {
    const region = tempRegion()
    region.array('totals', Float64Array, 12)[0] = 7
    expectMismatch(() => region.array('totals', Float64Array, 34), 'totals', '12', '34')
    expectMismatch(() => region.array('totals', BigInt64Array, 12), 'Float64Array', 'BigInt64Array')
    expect(region.array('totals', Float64Array, 12)[0]).toBe(7)

    region.semaphore('pool', 56)
    expectMismatch(() => region.semaphore('pool', 78), 'pool', '56', '78')
    region.channel('jobs', { capacity: 12, maxBytes: 560 })
    expectMismatch(() => region.channel('jobs', { capacity: 34, maxBytes: 560 }), '12', '34')
    expectMismatch(() => region.channel('jobs', { capacity: 12, maxBytes: 780 }), '560', '780')
    region.value('config', { initial: 0, maxBytes: 560 })
    expectMismatch(() => region.value('config', { initial: 0, maxBytes: 780 }), '560', '780')
  })

  test('is not taken by a call that was refused', () => {
    const region = tempRegion()
    expect(() => region.mutex('x', { recover: true })).toThrow(TypeError)
    expect(() => region.semaphore('x', -1)).toThrow(RangeError)
    expect(() => region.cond('x')).toThrow(TypeError)
    expect(() => region.once('x', { retry: 'yes' })).toThrow(TypeError)
    expect(() => region.value('x', { initial: [Symbol()], maxBytes: 64 })).toThrow(TypeError)
    expect(region.array('x', Uint8Array, 1)).toHaveLength(1)
  })
})

describe('an array', () => {
  const types = [Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array]
  types.push(Uint32Array, Float32Array, Float64Array, BigInt64Array, BigUint64Array)

  test('of any type starts zeroed, and overlaps no other', () => {
    const region = tempRegion()
    for (const Type of types) {
      const array = region.array(Type.name, Type, 13)
      expect(array).toBeInstanceOf(Type)
      expect(array.buffer).toBeInstanceOf(SharedArrayBuffer)
      expect(Array.from(array, Number)).toEqual(Array.from({ length: 13 }, () => 0))
      new Uint8Array(array.buffer).fill(0xff)
    }
  })

  test.for([
    [Array, 4],
    [DataView, 4],
    ['Int32Array', 4],
    [undefined, 4],
    [Int32Array, undefined],
    [Int32Array, '4'],
    [Int32Array, -1],
    [Int32Array, 1.5],
    [Int32Array, NaN],
    [Int32Array, Infinity],
  ])('of %o and length %o is refused', ([Type, length]) => {
    const region = tempRegion()
    const error = thrownBy(() => region.array('a', Type, length))
    expect([TypeError, RangeError]).toContain(error.constructor)
    expect(error.message).toMatch(Type === Int32Array ? /length/ : /typed ?array/i)
    expect(region.array('a', Uint8Array, 2)).toHaveLength(2)
  })

  test('is shared with a worker that it is sent to, not copied', async () => {
    const array = tempRegion().array('a', Int32Array, 2)
    const worker = startWorker()
    await worker.run(({ state }, array) => void (state.array = array), array)
    array[0] = 7
    await worker.run(({ state }) => void (state.array[1] = state.array[0] + 1))
    expect([...array]).toEqual([7, 8])
  })

  test('reaches no lock state through its buffer', () => {
    const region = tempRegion()
    const before = region.mutex('before')
    const array = region.array('a', Uint8Array, 3)
    const after = region.mutex('after')
    before.lock()
    expect([array.byteOffset, array.buffer.byteLength]).toEqual([0, 3])
    new Uint8Array(array.buffer).fill(0xff)
    before.unlock()
    expect(after.withLock(() => 'free')).toBe('free')
  })

  test('grows the file, for a process that opened it while it was small too', async () => {
    const region = tempRegion()
    const small = region.array('small', Int32Array, 1)
    const peer = startProcess()
    await peer.run(
      ({ Region, state }, path) => void (state.region = Region.open(path)),
      region.path,
    )
    const length = 8 << 20
    region.array('large', Uint8Array, length)[length - 1] = 7
    region.mutex('late').lock()
    expect(statSync(region.path).size).toBeGreaterThan(length)
    const seen = await peer.run(({ state: { region } }, length) => {
      region.array('small', Int32Array, 1)[0] = 8
      return [region.array('large', Uint8Array, length).at(-1), region.mutex('late').tryLock()]
    }, length)
    expect([...seen, small[0]]).toEqual([7, false, 8])
    region.mutex('late').unlock()
  })

  test('stays usable after its region is closed, collected and removed', async () => {
    const region = tempRegion()
    region.close()
    const peer = startProcess({ execArgv: ['--expose-gc'] })
    const last = await peer.run(async ({ require, Region }, path) => {
      let region = Region.open(path)
      const array = region.array('a', Uint8Array, 2 << 20)
      region.close()
      region = undefined
      Region.remove(path)
      for (let i = 0; i < 3; i++)
        await require('node:timers/promises').setImmediate(globalThis.gc())
      return array.fill(7).at(-1)
    }, region.path)
    expect(last).toBe(7)
  })

  test('outlives the worker that made it', async () => {
    const { path } = tempRegion()
    const worker = startWorker()
    const array = await worker.run(
      ({ Region }, path) => Region.open(path).array('a', Int32Array, 1).fill(7),
      path,
    )
    await worker.kill()
    expect(array[0]++).toBe(7)
    expect(tempRegion(path).array('a', Int32Array, 1)[0]).toBe(8)
  })
})

describe('close', () => {
  const closed = coded('REGION_CLOSED')

  /** The same primitive through a Region object of its own. */
  function reopen(subject) {
    const region = tempRegion(subject.region.path)
    return Object.assign(make(subject.kind, region, subject.name), { region })
  }

  test('may be repeated, and dispose is the same', () => {
    const region = tempRegion()
    region[Symbol.dispose]()
    region.close()
    Region.remove(region.path)
    expect(() => region.array('a', Int32Array, 1)).toThrow(closed)
    for (const kind of classes) expect(() => make(kind, region)).toThrow(closed)
  })

  test.for(waitable)("rejects this object's waits, and no other's: $name", async (kind) => {
    const subject = create({ kind, space: processes })
    const holder = await enlist(subject, processes)
    await holder.shut()
    const closing = reopen(subject)
    const waits = [closing, subject, closing].map((each) => track(each.pass('async')))
    await untilWaiting(subject)
    await subject.mutex?.withLockAsync(() => {})
    closing.region.close()
    await expect(waits[0]).rejects.toEqual(closed)
    await expect(waits[2]).rejects.toEqual(closed)
    expect(waits[1].settled).toBe(false)
    await holder.open()
    await waits[1]
  })

  test.for(waitable)('as the last user rejects the waits, and lets go: $name', async (kind) => {
    const region = tempRegion()
    const subject = make(kind, region)
    const holder = startWorker()
    await holder.run(
      ({ require }, ref) => require('./kinds.cjs').Subject.from(require('shmsync'), ref).shut(),
      subject.ref,
    )
    const wait = track(subject.pass('async'))
    await untilWaiting(subject)
    region.close()
    await expect(wait).rejects.toEqual(closed)
    for (const way of ['blocking', 'async'])
      await expect(subject.pass(way, { timeout: 0 })).rejects.toEqual(closed)
    await holder.kill()
    Region.remove(region.path)
  })

  test.for(waitable.filter((kind) => kind.held))('throws while it holds a $name', async (kind) => {
    const subject = create({ kind, space: processes })
    const witness = await enlist(subject, processes)
    const closing = reopen(subject)
    await closing.shut()
    const error = thrownBy(() => closing.region.close())
    expect(error).toEqual(coded('REGION_IN_USE'))
    expect(error.message).toContain(subject.name)
    await expect(witness.pass('blocking', { timeout: 0 })).rejects.toEqual(coded('TIMEOUT'))
    await closing.open()
    closing.region.close()
    await witness.pass('blocking', { timeout: 0 })
  })

  test.for(locks)('leaves alone a $name held through another Region object', async (kind) => {
    const subject = create({ kind, space: processes })
    const witness = await enlist(subject, processes)
    const closing = reopen(subject)
    await subject.shut()
    closing.region.close()
    expect(await witness.isFree()).toBe(false)
    expect(() => closing.locker.tryLock()).toThrow(closed)
    await subject.open()
    expect(await witness.isFree()).toBe(true)
    expect(() => closing.locker.lock()).toThrow(closed)
  })
})
