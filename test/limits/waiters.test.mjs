// 100,000 async waiters in one thread.
import { describe, expect, test } from 'vitest'
import { tempPath } from '../support/index.mjs'
import { expectLinear } from './support.mjs'

const WAITERS = 100_000
/** For waiters that each have a primitive of their own, which take the longest to set up. */
const SPREAD_WAITERS = process.env.THOROUGH ? WAITERS : 40_000

// Each makes a primitive that cannot be had, and gives a way to wait for it and to let all through.
// They run in the peer, so they see nothing of this file.
const blocked = {
  Mutex: (region, name) => {
    const mutex = region.mutex(name)
    mutex.lock()
    return { wait: (it) => mutex.withLockAsync(() => {}, it), free: () => mutex.unlock() }
  },
  'RWMutex, to write': (region, name) => {
    const rw = region.rwMutex(name)
    rw.rlock()
    return { wait: (it) => rw.withLockAsync(() => {}, it), free: () => rw.runlock() }
  },
  'RWMutex, to read': (region, name) => {
    const rw = region.rwMutex(name)
    rw.lock()
    return { wait: (it) => rw.withRLockAsync(() => {}, it), free: () => rw.unlock() }
  },
  Semaphore: (region, name) => {
    const pool = region.semaphore(name, 2)
    pool.acquire(2)
    return { wait: (it) => pool.withPermitAsync(() => {}, it), free: () => pool.release(2) }
  },
  KeyedMutex: (region, name) => {
    const key = region.keyedMutex('keys').locker(name)
    key.lock()
    return { wait: (it) => key.withLockAsync(() => {}, it), free: () => key.unlock() }
  },
  WaitGroup: (region, name) => {
    const group = region.waitGroup(name)
    group.add()
    return { wait: (it) => group.waitAsync(it), free: () => group.done() }
  },
  Once: (region, name) => {
    const once = region.once(name)
    const running = new Promise((started) => void once.doAsync(() => new Promise(started)))
    return { wait: (it) => once.doAsync(() => {}, it), free: () => running.then((end) => end()) }
  },
  Cond: (region, name) => {
    const mutex = region.mutex('monitor')
    const cond = region.cond(name, mutex)
    return {
      wait: (it) => mutex.withLockAsync(() => cond.waitAsync(it)),
      free: () => cond.broadcast(),
    }
  },
  'Channel, to receive': (region, name) => {
    const channel = region.channel(name, { capacity: 1, maxBytes: 8 })
    return {
      wait: (it) => channel.receiveAsync(it),
      free: (count) => Promise.all(Array.from({ length: count }, () => channel.sendAsync(1))),
    }
  },
  'Channel, to send': (region, name) => {
    const channel = region.channel(name, { capacity: 1, maxBytes: 8 })
    channel.send(0)
    return {
      wait: (it) => channel.sendAsync(1, it),
      free: (count) => Promise.all(Array.from({ length: count }, () => channel.receiveAsync())),
    }
  },
}

async function queueUp({ Region, state, require }, count, path, source, each, ending) {
  const region = Region.open(path + count)
  const block = require('node:vm').runInThisContext(source)
  const abort = new AbortController()
  const options = { free: undefined, abort: { signal: abort.signal, timeout: 1e7 } }[ending]
  const heap = state.heap()
  const start = state.cpu()

  const primitives = Array.from({ length: count / (each ?? count) }, (_, i) =>
    block(region, `${i}`),
  )
  let ended = 0
  const waits = Array.from({ length: count }, async (_, i) => {
    await primitives[i % primitives.length].wait(options).catch((error) => {
      if (error !== abort.signal.reason) throw error
    })
    ended++
  })
  // Alarms ring in order, so after this one the queues have been published and patrolled.
  await region
    .channel('timer')
    .receiveAsync({ timeout: 50 })
    .catch(() => {})
  if (ended > 0) throw new Error(`${ended} did not wait`)
  const queueing = state.cpu() - start
  const bytes = state.heap() - heap

  const middle = state.cpu()
  if (ending === 'abort') abort.abort()
  else await Promise.all(primitives.map(({ free }) => free(count / primitives.length)))
  await Promise.all(waits)
  const file = require('node:fs').statSync(region.path).size
  return { cpu: queueing + state.cpu() - middle, bytes, file }
}

/** The waits are all due at once. They must expire over many turns of the event loop. */
async function expireAll({ Region, state, require }, count, path, source) {
  const { wait } = require('node:vm').runInThisContext(source)(Region.open(path + count), 'one')
  const expired = (error) => {
    if (error.code !== 'ERR_SYNC_TIMEOUT') throw error
  }
  let left = count
  for (let i = 0; i < count; i++)
    void wait({ timeout: 50 })
      .catch(expired)
      .then(() => left--)
  await new Promise(setImmediate)
  const start = state.cpu()
  let mostInATurn = 0
  while (left > 0) {
    const before = left
    await new Promise(setImmediate)
    mostInATurn = Math.max(mostInATurn, before - left)
  }
  if (mostInATurn > 2000) throw new Error(`${mostInATurn} waits expired in one turn of the loop`)
  return { cpu: state.cpu() - start }
}

async function expectToScale(name, each, ending) {
  const source = String(blocked[name])
  const count = each === undefined ? WAITERS : SPREAD_WAITERS
  const { bytes, file } = await expectLinear(count, queueUp, tempPath(), source, each, ending)
  // The first segment of each Channel holds messages, and is no cost of waiting.
  const messages = each !== undefined && name.startsWith('Channel') ? 4096 : 0
  expect((bytes + file) / count - messages).toBeLessThan(8192)
}

describe.for(Object.keys(blocked))('%s', (name) => {
  // A thread has counted holds of at most 65,536 primitives.
  const each = /RWMutex|Semaphore/.test(name) ? 2 : 1
  test('all wait for one', () => expectToScale(name, undefined, 'free'))
  test('all wait for one, and time out', () =>
    expectLinear(WAITERS, expireAll, tempPath(), String(blocked[name])))
  test('they wait for many', () => expectToScale(name, each, 'free'))
})

test.for(['Mutex', 'Cond'])('all wait for one %s with a timeout, and are aborted', (name) =>
  expectToScale(name, undefined, 'abort'),
)
test('they wait for many with a timeout, and are aborted', () => expectToScale('Mutex', 1, 'abort'))
