// Scenarios for a region's file, its objects and its slots.
import assert from 'node:assert/strict'
import { statSync } from 'node:fs'
import { ASYNC, BLOCKING } from './trial.mjs'

const KINDS = ['mutex', 'write', 'key', 'permits', 'once']
const PARTS = ['first', 'rw', 'keyed', 'semaphore', 'once 0', 'tasks', 'cond', 'condLock']
const LARGE = 100_000

/**
 * These scenarios keep the driver out of the region, so it goes by where the victim stopped: inside
 * the lock, or in its fast path, which makes the only writes from JavaScript here.
 */
const isLockedByVictim = ({ hit }) => /^(inside|index\.js)/.test(hit.point)

/** A maker that is stopped just after it has written the signature still has the file to itself. */
const isBeingSigned = (path) => statSync(path, { throwIfNoEntry: false })?.size === 16

/** Each opener adds one to a number in the region, so two regions would give some number twice. */
async function countTogether(t, others, options) {
  await t.arm()
  const own = await t.act('countIn', t.path, options)
  if (t.isKilled && isLockedByVictim(t)) {
    // With its one user dead, a reset would rightly discard the torn data, which must be reported.
    await t.victim.gone()
    await t.a.call('open', t.path)
  }
  const mayHoldUp = isBeingSigned(t.path)
  const counts = others.map((peer) => t.begin(peer, 'countIn', t.path, options))
  await t.finish({
    isDone: () => counts.every(({ isDone }) => isDone) || isLockedByVictim(t),
    mayHoldUp,
  })
  const numbers = [own, ...counts].filter(({ isDone }) => isDone).map(({ result }) => result)
  assert.equal(new Set(numbers).size, numbers.length, `two regions: ${numbers.join()}`)
  const last = await t.a.call('countIn', t.path)
  assert(last > Math.max(...numbers), `the count went back to ${last} from ${numbers.join()}`)
  return last - 1 - numbers.length
}

async function makeAndLeave(t) {
  await t.a.call('countIn', t.path)
  await t.a.call('close')
}

export const regionScenarios = [
  {
    name: 'region: creating it, with 32 processes opening the same name',
    async play(t) {
      const crowd = await Promise.all(Array.from({ length: 32 }, (_, n) => t.extra(`crowd ${n}`)))
      const unaccounted = await countTogether(t, crowd, {})
      assert(unaccounted === 0 || (t.isKilled && unaccounted === 1), `${unaccounted} too many`)
    },
  },

  {
    name: 'region: resetting an unused one',
    async play(t) {
      await makeAndLeave(t)
      await countTogether(t, [t.b, t.c], { resetIfUnused: true })
    },
  },

  {
    name: 'region: adding objects and growing',
    parts: [],
    async play(t) {
      const before = statSync(t.path).size
      await t.arm()
      const own = await t.act('mark', 'shared', LARGE)
      const marks = [t.b, t.c].map((peer) => t.begin(peer, 'mark', 'shared', LARGE))
      const apart = [t.a, t.b].map((peer) => t.begin(peer, 'mark', `of ${peer.pid}`, LARGE))
      await t.finish()
      for (const { result } of apart) assert.deepEqual(result, [0, 0], 'two objects overlap')
      const count = marks.length + Number(own.isDone)
      assert.deepEqual(await t.a.call('mark', 'shared', LARGE), [count, count])
      assert(statSync(t.path).size > before)
    },
  },

  {
    name: 'slot: claiming a new one',
    async play(t) {
      await t.open(PARTS, [t.a])
      await t.a.call('hold', 'mutex')
      await t.arm()
      await t.act('open', t.path)
      for (const peer of [t.b, t.c]) {
        await peer.call('open', t.path)
        await t.queue(peer, 'pass', 'mutex', BLOCKING)
      }
      await t.a.call('release')
      await t.finish()
      assert.equal(t.world.count('recoveries'), 0)
    },
  },

  {
    name: 'slot: claiming that of a thread that died holding and awaiting everything',
    async play(t) {
      await t.open(PARTS, [t.a])
      const dead = await t.doomed()
      for (const kind of [...KINDS, 'task']) await dead.call('hold', kind)
      void dead.call('takeToken', ASYNC)
      await t.until(() => t.snapshots()[PARTS.indexOf('cond')].waiters.length > 0)
      await t.kill(dead)
      await t.arm()
      await t.act('open', t.path)
      // If the victim is dead, this takes the same slot again.
      await t.b.call('open', t.path)
      const wait = t.begin(t.a, 'awaitGroup', BLOCKING)
      for (const kind of KINDS) t.begin(t.b, 'pass', kind, ASYNC)
      await t.finish()
      assert.equal(wait.result, 'died')
      assert.equal(t.world.count('recoveries'), 3)
    },
  },

  ...Object.entries({
    'a message': ['send', 1, BLOCKING],
    'a value': ['increment'],
    'a claim on a key': ['pass', 'key', BLOCKING],
    'a record': ['receive', { timeout: 1 }],
  }).map(([what, call]) => ({
    name: `slot: claiming that of a thread that died as it began ${what}`,
    async play(t) {
      await t.open(['channel', 'keyed'], [t.a])
      const dead = await t.doomed()
      await dead.call(...call) // so that the next call has nothing to allocate
      await t.stopAtFirstWrite(dead, ...call)
      await t.kill(dead)
      await t.arm()
      await t.act('open', t.path)
      await t.b.call('open', t.path)
      t.begin(t.b, ...call)
      await t.finish()
    },
  })),

  {
    name: 'slot: freeing it, with leases and a wait',
    async play(t) {
      await t.open(PARTS, [t.victim, t.a])
      for (const kind of ['read', 'permits', 'task']) await t.victim.call('pass', kind, BLOCKING)
      await t.a.call('hold', 'mutex')
      await t.queue(t.victim, 'passUnlessClosed', 'mutex')
      await t.arm()
      await t.act('close')
      await t.b.call('open', t.path)
      await t.a.call('release')
      for (const kind of KINDS) t.begin(t.b, 'pass', kind, ASYNC)
      const wait = t.begin(t.a, 'awaitGroup', BLOCKING)
      await t.finish()
      assert.equal(wait.result, 'done')
      assert.equal(t.world.count('recoveries'), 0)
    },
  },
]
