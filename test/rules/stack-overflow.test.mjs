// A RangeError from a full stack leaves no lock held, and loses no message. Each case has a process
// of its own, because a function that has never run takes far more stack, to be compiled.
import { expect, test } from 'vitest'
import { startProcess, tempRegion } from '../support/index.mjs'

function overflow({ require }, kind, form, isWarm) {
  const library = require('shmsync')
  const LEVELS = 20_000
  const many = (make) => Array.from({ length: LEVELS }, make)
  const keyed = new library.KeyedMutex()
  const rw = new library.RWMutex()
  const pool = new library.Semaphore(LEVELS)
  const permit = {
    lock: () => pool.acquire(),
    unlock: () => pool.release(),
    withLock: (fn) => pool.withPermit(fn),
  }
  const countLocked = (locks) => locks.filter((lock) => lock.inspect().locked).length
  const kinds = {
    Mutex: [() => many(() => new library.Mutex()), countLocked],
    RWMutex: [() => many(() => new library.RWMutex()), countLocked],
    reader: [() => many(() => rw.rlocker()), () => rw.inspect().readers.length],
    key: [() => many((_, i) => keyed.locker(`${i}`)), () => keyed.inspect().keys.length],
    permit: [() => many(() => permit), () => LEVELS - pool.available],
  }
  const forms = {
    withLock: (lock, deeper) => lock.withLock(deeper),
    guard(lock, deeper) {
      using _guard = lock.guard()
      deeper()
    },
    bare(lock, deeper) {
      lock.lock()
      try {
        deeper()
      } finally {
        lock.unlock()
      }
    },
  }

  const [make, countHeld] = kinds[kind]
  const locks = make()
  // The fast paths then serve the recursion, while a guard's release has still never run.
  if (isWarm) for (const lock of locks) lock.unlock(lock.lock())
  let depth = 0
  const deeper = () => forms[form](locks[depth++], deeper)
  try {
    deeper()
  } catch (error) {
    return { name: error.name, isDeep: depth > 500, held: countHeld(locks) }
  }
}

const cases = ['Mutex', 'RWMutex', 'reader', 'key', 'permit'].flatMap((kind) =>
  [
    { kind, form: 'withLock', isWarm: false },
    { kind, form: 'withLock', isWarm: true },
    { kind, form: 'guard', isWarm: true },
    { kind, form: 'bare', isWarm: false },
  ].filter(({ form }) => kind !== 'permit' || form !== 'guard'),
)

test.for(cases)('$kind, $form, warm $isWarm', async ({ kind, form, isWarm }) => {
  const result = await startProcess().run(overflow, kind, form, isWarm)
  expect(result).toEqual({ name: 'RangeError', isDeep: true, held: 0 })
})

test.for(['withLock', 'withLockAsync'])('%s, overflowing at many offsets', async (method) => {
  const held = await startProcess().run(async ({ Mutex }, method) => {
    const locks = Array.from({ length: 14_000 }, () => new Mutex())
    for (const lock of locks) lock.withLock(Boolean)
    for (let round = 0; round < 60; round++) {
      let depth = 0
      const deeper = () => locks[depth++][method](deeper)
      // Each round's arguments take a little more of the stack.
      await Promise.try(deeper, ...Array(round * 7)).catch(Boolean)
      await new Promise(setImmediate)
      if (locks.slice(depth - 300, depth).some((lock) => lock.inspect().locked)) return round
    }
  }, method)
  expect(held).toBeUndefined()
})

test('a hold that is taken at the very end of the stack is released by the next microtask', async () => {
  const held = await startProcess().run(async ({ Mutex }) => {
    const locks = Array.from({ length: 2000 }, () => new Mutex())
    for (const lock of locks) lock.unlock(lock.lock())
    let next = 0
    const dive = () => {
      try {
        dive()
      } catch {}
      if (next < locks.length) locks[next++].withLock(Boolean)
    }
    dive()
    await Promise.resolve()
    return locks.filter((lock) => lock.inspect().locked).length
  })
  expect(held).toBe(0)
})

test.for([
  { method: 'receive', nesting: 0 },
  { method: 'receive', nesting: 30 },
  { method: 'receive', nesting: 998 },
  { method: 'withMessage', nesting: 998 },
])('$method at every depth loses no rich message nested $nesting deep', async (row) => {
  const channel = tempRegion().channel('channel', { capacity: 40 })
  for (let id = 0; id < 40; id++) {
    let deep = new Date(0)
    for (let level = 0; level < row.nesting; level++)
      deep = level % 2 ? [deep] : new Map([[0, deep]])
    channel.send({ id, deep })
  }
  const takeAll = ({ Channel }, handle, { method }) => {
    const channel = Channel.from(handle)
    const args = method === 'receive' ? [] : [(message) => message]
    const received = []
    const dive = () => {
      try {
        dive()
      } catch {}
      if (received.length < 40)
        received[received.length] = channel[method](...args, { timeout: 0 }).id
    }
    dive()
    return received
  }
  const received = await startProcess().run(takeAll, channel.handle, row)
  expect(received).toEqual(Array.from({ length: 40 }, (_, id) => id))
})

test.for(['receive', 'tryReceive'])('%s at every depth loses no message', async (method) => {
  const received = await startProcess().run(({ Channel }, method) => {
    const channel = new Channel({ capacity: 2000, maxBytes: 32 })
    for (let id = 0; id < 2000; id++) channel.send({ id })
    const received = []
    const dive = () => {
      try {
        dive()
      } catch {}
      if (channel.length > 0) received[received.length] = channel[method]().id
    }
    dive()
    return received
  }, method)
  expect(received).toEqual(Array.from({ length: 2000 }, (_, id) => id))
})
