// region.delete() removes what nobody holds or awaits, and no old object ever reaches a new one.
import { statSync } from 'node:fs'
import { inspect } from 'node:util'
import * as library from 'shmsync'
import { describe, expect, test } from 'vitest'
import * as support from '../support/index.mjs'
import { kinds, Subject } from '../support/kinds.cjs'

const { Region } = library
const { startProcess, tempPath, tempRegion, thrownBy, until, untilWaiting } = support
const IN_USE = 'ERR_SYNC_REGION_IN_USE'
const REMOVED = { code: 'ERR_SYNC_REGION_REMOVED' }

const subjectIn = (region, kind) => Subject.create(library, kind.name, { region, name: 'it' })
const deleteIn = (peer, region, name = 'it') =>
  peer.run(({ Region }, path, name) => Region.open(path).delete(name), region.path, name)

test('it says whether there was such an object, and frees the name for any kind', () => {
  const region = tempRegion()
  region.mutex('it')
  expect([region.delete('it'), region.delete('it'), region.delete('none')]).toEqual([
    true,
    false,
    false,
  ])
  expect(region.inspect().objects).toEqual([])
  expect(region.semaphore('it', 2).available).toBe(2)
  expect(() => region.delete(7)).toThrow(TypeError)
  region.close()
  expect(thrownBy(() => region.delete('it')).code).toBe('ERR_SYNC_REGION_CLOSED')
})

describe.for(kinds.filter(({ shut }) => shut))('$name', (kind) => {
  test('cannot be deleted while it is held or awaited', async () => {
    const region = tempRegion()
    const subject = subjectIn(region, kind)
    await subject.shut()
    if (kind.held) expect(thrownBy(() => region.delete('it')).code).toBe(IN_USE)
    const passed = subject.pass('async')
    await untilWaiting(subject.primitive, 1)
    expect(thrownBy(() => region.delete('it')).code).toBe(IN_USE)
    await subject.open()
    await passed
    expect(region.delete('it')).toBe(true)
  })

  test('fails every wait once it is deleted, even after the name is used again', async () => {
    const region = tempRegion()
    const old = subjectIn(region, kind)
    // Each fast path has been used, and would work again.
    await old.shut()
    const passed = old.pass('async')
    await untilWaiting(old.primitive, 1)
    await old.open()
    await passed
    const other = startProcess()
    expect(await deleteIn(other, region)).toBe(true)

    for (const renew of [() => {}, () => subjectIn(region, kind)]) {
      renew()
      for (const way of ['blocking', 'async']) {
        await expect(old.pass(way, { timeout: 1000 })).rejects.toMatchObject(REMOVED)
      }
      expect(thrownBy(() => Subject.from(library, old.ref))).toMatchObject(REMOVED)
    }
    region.close()
  })
})

// The arguments that take each call as far as shared memory.
const calls = {
  mutex: { tryLock: [] },
  rwMutex: { tryLock: [], tryRLock: [] },
  keyedMutex: { tryLock: ['key'] },
  semaphore: { tryAcquire: [], acquire: [2], available: null },
  waitGroup: { add: [], done: [], reset: [], go: [() => {}], count: null },
  once: { do: [() => {}], done: null },
  channel: { trySend: [1], tryReceive: [], close: [], reopen: [], length: null },
  value: { load: [], store: [1], update: [() => 1], version: null },
  map: { load: ['key'], get: ['key'], set: ['key', 1], increment: ['n'], clear: [], size: null },
}

test.for(Object.keys(calls))('every other call on a deleted %s fails too', async (method) => {
  const region = tempRegion()
  const object = region[method]('it', method === 'semaphore' ? 2 : undefined)
  object.set?.('key', 1)
  object.load?.(...calls[method].load)
  object.do?.(() => {})
  object.add?.(2)
  await deleteIn(startProcess(), region)
  for (const [name, args] of Object.entries({ ...calls[method], inspect: [], handle: null })) {
    expect(name in object, name).toBe(true)
    await expect(
      async () => (args ? object[name](...args) : object[name]),
      name,
    ).rejects.toMatchObject(REMOVED)
  }
  expect(inspect(object)).toMatch(/"it", deleted]$/)
})

test('a KeyedMutex cannot be deleted while a key is awaited, though none is held', async () => {
  const region = tempRegion()
  const keyed = region.keyedMutex('keys')
  keyed.lock('key')
  const waiting = keyed.lockAsync('key')
  keyed.unlock('key')
  expect(thrownBy(() => region.delete('keys')).code).toBe(IN_USE)
  ;(await waiting).unlock()
  expect(region.delete('keys')).toBe(true)
})

test('what the dead held or awaited does not prevent it, and is not inherited', async () => {
  const region = tempRegion()
  const dead = startProcess()
  await dead.run(({ Region }, path) => {
    const region = Region.open(path)
    region.mutex('mutex').lock()
    region.rwMutex('rwMutex').rlock()
    region.keyedMutex('keyedMutex').lock('key')
    region.semaphore('semaphore', 1).acquire()
    void region.waitGroup('waitGroup').go(() => new Promise(() => {}))
    void region.channel('channel').receiveAsync()
  }, region.path)
  const names = region.inspect().objects.map(({ name }) => name)
  for (const name of names) expect(thrownBy(() => region.delete(name)).code, name).toBe(IN_USE)
  await dead.kill()
  expect(names.filter((name) => !region.delete(name))).toEqual([])
  expect([region.mutex('mutex').tryLock(), region.keyedMutex('keyedMutex').tryLock('key')]).toEqual(
    [true, true],
  )
})

test('an array goes only if no other thread has asked for it since the region was unused', async () => {
  const path = tempPath()
  const first = Region.open(path)
  const old = first.array('it', Int32Array, 1).fill(7)
  const other = startProcess()
  await other.run(({ Region }, path) => void Region.open(path).array('it', Int32Array, 1), path)
  await other.kill()
  expect(thrownBy(() => first.delete('it')).code).toBe(IN_USE)
  first.close()

  const region = tempRegion(path)
  region.array('it', Int32Array, 1)
  expect(region.delete('it')).toBe(true)
  expect([...region.array('it', Int32Array, 2)]).toEqual([0, 0])
  expect(old[0]).toBe(7)
})

test("an object's storage serves others, of any kind", () => {
  const region = tempRegion()
  const part = Buffer.alloc(100_000)
  const fills = [
    (name) => region.value(name).store('x'.repeat(3_000_000)),
    (name) => Array.from({ length: 30 }, () => region.channel(name).send(part)),
    (name) => Array.from({ length: 30 }, (_, key) => region.map(name).set(`${key}`, part)),
  ]
  for (let round = 0; round < 15; round++) {
    fills[round % 3](`it ${round}`)
    region.delete(`it ${round}`)
  }
  expect(statSync(region.path).size).toBeLessThan(5_000_000)
})

test('a channel cannot be deleted while a message is out, nor a value while it is watched', async () => {
  const region = tempRegion()
  const codeOf = (name) => thrownBy(() => region.delete(name)).code
  region.channel('channel').send(1)
  expect(region.channel('channel').withMessage(() => codeOf('channel'))).toBe(IN_USE)

  const watcher = region.value('value', { initial: 1 }).watch()
  await watcher.next()
  const next = watcher.next()
  await untilWaiting(region.value('value'), 1)
  expect(codeOf('value')).toBe(IN_USE)
  await Promise.all([watcher.return(), next])
  expect([region.delete('channel'), region.delete('value')]).toEqual([true, true])
})

test.for(['Mutex', 'RWMutex reader', 'KeyedMutex', 'Semaphore'])(
  'an old and a new %s of one name never admit two holders, whatever the race',
  async (kindName) => {
    const region = tempRegion()
    const [STOP, INSIDE, CLASHES, RENEWALS] = [0, 1, 2, 3]
    const board = region.array('board', Int32Array, 4)
    function hammer({ Region, require }, path, kindName, side) {
      const region = Region.open(path)
      const board = region.array('board', Int32Array, 4)
      const { Subject } = require('./kinds.cjs')
      const section = () => {
        if (Atomics.add(board, 1, 1) !== 0) Atomics.add(board, 2, 1)
        for (let i = 0; i < 50; i++) Atomics.load(board, 1)
        Atomics.sub(board, 1, 1)
      }
      while (Atomics.load(board, 0) === 0) {
        try {
          const subject = Subject.create(require('shmsync'), kindName, { region, name: 'it' })
          Atomics.add(board, 3, 1)
          for (let i = 0; i < 20; i++) subject[side].withLock(section)
          region.delete('it')
        } catch (error) {
          if (!/^ERR_SYNC_REGION_(REMOVED|IN_USE)$/.test(error.code)) throw error
        }
      }
      region.close()
    }
    const done = ['locker', 'blocker'].map((side) =>
      startProcess().run(hammer, region.path, kindName, side),
    )
    await until(
      () => region.inspect().users.length === 3 && Atomics.exchange(board, RENEWALS, 0) >= 0,
    )
    await until(() => Atomics.load(board, RENEWALS) > 2000 || done.some(({ settled }) => settled))
    Atomics.store(board, STOP, 1)
    await Promise.all(done)
    expect([board[INSIDE], board[CLASHES]]).toEqual([0, 0])
  },
)
