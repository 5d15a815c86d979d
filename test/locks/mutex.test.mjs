// What is particular to Mutex. The rules that it shares with the rest are in ../rules/,
// and its two modes in ../wait/fairness.test.mjs.

import { setTimeout as sleep } from 'node:timers/promises'
import { DeadlockError, Mutex, OwnerDiedError } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { spaces, startWorker, threads, thrownBy, untilWaiting } from '../support/index.mjs'
import { kinds, useStage, ways } from '../support/stage.mjs'

const { create, enlist } = useStage()
const [kind] = kinds

describe.for(spaces)('between $name', (space) => {
  const row = { kind, space }

  test('no update is lost, whichever of the methods each contender uses', async () => {
    const subject = create(row)
    const count = space.cells(1)
    const methods = ['lock', 'tryLock', 'guard', 'lockAsync', 'withLock', 'withLockAsync']
    const contend = async ({ state, cells, block }, handle, method) => {
      const mutex = state.subject.primitive
      const count = cells(handle)
      const add = () => {
        const before = count[0]
        // Giving up the core in here makes a broken lock lose updates on one core too.
        if (before % 100 === 0) block(0.05)
        count[0] = before + 1
      }
      for (let i = 0; i < 2000; i++) {
        if (method.startsWith('with')) {
          await mutex[method](add)
          continue
        }
        let hold
        while ((hold = await mutex[method]()) === false) block(0.05)
        add()
        ;(hold?.unlock ? hold : mutex).unlock()
      }
    }
    const peers = await Promise.all(methods.map(() => enlist(subject, space)))
    await Promise.all(peers.map((peer, i) => peer.run(contend, count.handle, methods[i])))
    expect(count[0]).toBe(2000 * methods.length)
  })

  test('inspect names the owner and the waiters', async () => {
    const subject = create(row)
    const free = { locked: false, starving: false, abandoned: false, owner: null, waiters: [] }
    expect(subject.inspect()).toMatchObject(free)
    const [holder, waiter] = [await enlist(subject, space), await enlist(subject, space)]
    await holder.shut()
    const passed = waiter.pass('blocking')
    await untilWaiting(subject)
    expect(subject.inspect()).toMatchObject({
      locked: true,
      owner: holder.id,
      waiters: [{ ...waiter.id, waitingMs: expect.any(Number) }],
    })
    await holder.open()
    await passed
    expect(subject.inspect()).toMatchObject(free)
  })

  test('a blocking call by the holder throws, and points to the async forms', async () => {
    const mutex = create(row).primitive
    const expectRefused = () => {
      for (const call of [
        () => mutex.lock(),
        () => mutex.guard(),
        () => mutex.withLock(() => {}),
      ]) {
        const error = thrownBy(call)
        expect(error).toBeInstanceOf(DeadlockError)
        expect(error.code).toBe('ERR_SYNC_DEADLOCK')
        expect(error.message).toMatch(/lockAsync/i)
      }
      expect(() => mutex.lock({ timeout: 30_000 })).toThrow(DeadlockError)
      expect(mutex.tryLock()).toBe(false)
    }
    mutex.lock()
    expectRefused()
    mutex.unlock()
    mutex.withLock(expectRefused)
    await mutex.withLockAsync(expectRefused)
    expect(mutex.inspect().locked).toBe(false)
  })

  test('async callers of one thread take turns across their awaits', async () => {
    const mutex = create(row).primitive
    const events = []
    const visit = (name) =>
      mutex.withLockAsync(async () => {
        events.push(`${name} in`)
        await sleep(1)
        events.push(`${name} out`)
        return name
      })
    expect(await Promise.all(['a', 'b', 'c'].map(visit))).toEqual(['a', 'b', 'c'])
    expect(events).toEqual(['a in', 'a out', 'b in', 'b out', 'c in', 'c out'])
  })

  test('withLock takes any thenable for a promise', () => {
    const mutex = create(row).primitive
    // oxlint-disable-next-line unicorn/no-thenable
    expect(() => mutex.withLock(() => ({ then() {} }))).toThrow(TypeError)
    expect(mutex.inspect().locked).toBe(false)
  })
})

describe('Mutex.at', () => {
  const buffer = (mutexes) => new SharedArrayBuffer(mutexes * Mutex.BYTES)

  test('takes zero bytes for an unlocked mutex, and touches no others', () => {
    const bytes = new Uint8Array(buffer(3)).fill(0xa5).fill(0, Mutex.BYTES, 2 * Mutex.BYTES)
    const mutex = Mutex.at(bytes.buffer, Mutex.BYTES)
    expect(mutex.inspect().locked).toBe(false)
    mutex.withLock(() => {})
    const around = [...bytes.subarray(0, Mutex.BYTES), ...bytes.subarray(2 * Mutex.BYTES)]
    expect(new Set(around)).toEqual(new Set([0xa5]))
  })

  test('is one mutex at one offset, and another at the next', () => {
    const memory = buffer(2)
    Mutex.at(memory, 0).lock()
    expect(Mutex.at(memory, 0).tryLock()).toBe(false)
    expect(Mutex.at(structuredClone(memory), 0).tryLock()).toBe(false)
    expect(Mutex.at(memory, Mutex.BYTES).tryLock()).toBe(true)
    Mutex.at(structuredClone(memory), 0).unlock()
    expect(Mutex.at(memory, 0).inspect().locked).toBe(false)
  })

  test.for(ways)('excludes a worker that is sent the buffer or the handle, %s', async (way) => {
    const memory = buffer(2)
    const mutex = Mutex.at(memory, Mutex.BYTES)
    const method = way === 'async' ? 'withLockAsync' : 'withLock'
    mutex.lock()
    const turns = [
      threads
        .start()
        .run(({ Mutex }, b, m) => Mutex.at(b, Mutex.BYTES)[m](() => 1), memory, method),
      threads.start().run(({ Mutex }, h, m) => Mutex.from(h)[m](() => 2), mutex.handle, method),
    ]
    await untilWaiting(mutex, 2)
    mutex.unlock()
    expect(await Promise.all(turns)).toEqual([1, 2])
  })

  test('is abandoned by a dead holder, and takes the recover option', async () => {
    const memory = buffer(1)
    const holder = startWorker()
    await holder.run(({ Mutex }, memory) => Mutex.at(memory, 0).lock(), memory)
    await holder.kill()
    expect(() => Mutex.at(memory, 0).lock()).toThrow(OwnerDiedError)
    const calls = []
    Mutex.at(memory, 0, { recover: (info) => void calls.push(info) }).lock()
    expect(calls).toEqual([holder.id])
  })

  test('refuses memory that is not shared', () => {
    for (const memory of [new ArrayBuffer(Mutex.BYTES), new Int32Array(buffer(1)), undefined]) {
      const error = thrownBy(() => Mutex.at(memory, 0))
      expect(error).toBeInstanceOf(TypeError)
      expect(error.message).toContain('SharedArrayBuffer')
    }
  })

  test('refuses an offset that is misaligned or out of range, and writes nothing', () => {
    const memory = buffer(2)
    for (const offset of [1, 2, -Mutex.BYTES, 0.5, NaN, Mutex.BYTES + 8, 2 ** 32, '0']) {
      const error = thrownBy(() => Mutex.at(memory, offset))
      expect([TypeError, RangeError], String(offset)).toContain(error.constructor)
      expect(error.message).toMatch(/offset/i)
    }
    expect(new Set(new Uint8Array(memory))).toEqual(new Set([0]))
  })
})
