// Containers give many processes the same pid, and may give them different clocks.
import { spawnSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { execPath, startProcess, tempRegion, until } from '../support/index.mjs'

const OWN_PIDS = ['--pid', '--fork', '--kill-child']

function startUnshared(skip, flags) {
  const isAllowed = spawnSync('unshare', [...flags, 'true']).status === 0
  skip(!isAllowed, `needs Linux, and the right to run unshare ${flags.join(' ')}`)
  return startProcess({ execPath: 'unshare', execArgv: [...flags, execPath] })
}

/** Takes all that can be held, awaits all that can be awaited, and stalls in the middle of an update. */
function holdEverything({ Region, send, block }, path) {
  const region = Region.open(path)
  const monitor = region.mutex('monitor')
  monitor.lock()
  void region.cond('cond', monitor).waitAsync()
  void region.channel('channel').receiveAsync()
  region.mutex('mutex').lock()
  region.rwMutex('written').lock()
  region.rwMutex('read').rlock()
  region.semaphore('semaphore', 2).acquire(2)
  region.keyedMutex('keys').lock('key')
  void region.waitGroup('group').go(() => new Promise(() => {}))
  region.once('once').do(() => region.value('value').update(() => block(send(process.pid))))
}

/** What becomes of a blocking and of an async call on each primitive. */
async function contend({ Region, state }, path, timeout) {
  const region = (state.region ??= Region.open(path))
  const outcome = async (call) => {
    try {
      return (await call({ timeout })) ?? 'entered'
    } catch (error) {
      return error.code
    }
  }
  const nothing = () => {}
  const both = async (object, blocking, async, ...args) => [
    await outcome((options) => object[blocking](...args, options)),
    await outcome((options) => object[async](...args, options)),
  ]
  const lock = (locker) => both(locker, 'withLock', 'withLockAsync', nothing)
  return {
    pid: process.pid,
    mutex: await lock(region.mutex('mutex')),
    written: await lock(region.rwMutex('written').rlocker()),
    key: await lock(region.keyedMutex('keys').locker('key')),
    group: await both(region.waitGroup('group'), 'wait', 'waitAsync'),
    read: await lock(region.rwMutex('read')),
    semaphore: await both(
      region.semaphore('semaphore', 2),
      'withPermit',
      'withPermitAsync',
      nothing,
    ),
    once: await both(region.once('once'), 'do', 'doAsync', nothing),
    value: region.value('value').update((count) => (count ?? 0) + 1),
    waiters: [region.cond('cond', region.mutex('monitor')), region.channel('channel')].map(
      (primitive) => primitive.inspect().waiters.length,
    ),
  }
}

async function useAfterDeath({ state: { region } }) {
  const owners = []
  const recover = (owner) => void owners.push(owner)
  region.mutex('mutex').withLock(() => {}, { recover })
  await region.rwMutex('written').withRLockAsync(() => {}, { recover })
  region.keyedMutex('keys').withLock('key', () => {}, { recover })

  const monitor = region.mutex('monitor')
  const cond = region.cond('cond', monitor)
  const woken = monitor.withLockAsync(() => cond.waitAsync())
  await monitor.withLockAsync(() => cond.signal())
  await woken
  const received = region.channel('channel').receiveAsync()
  region.channel('channel').send('hello')
  return { owners, message: await received }
}

test('a holder and a contender that are both pid 1 are told apart', async ({ skip }) => {
  const region = tempRegion()
  const [holder, contender] = [startUnshared(skip, OWN_PIDS), startUnshared(skip, OWN_PIDS)]
  holder.run(holdEverything, region.path)
  expect(await holder.receive()).toBe(1)

  const [late, died, entered] = ['ERR_SYNC_TIMEOUT', 'ERR_SYNC_OWNER_DIED', 'entered'].map(
    (outcome) => [outcome, outcome],
  )
  expect(await contender.run(contend, region.path, 20)).toEqual({
    pid: 1,
    mutex: late,
    written: late,
    key: late,
    group: late,
    read: late,
    semaphore: late,
    once: late,
    value: 1,
    waiters: [1, 1],
  })

  await holder.kill()
  expect(await contender.run(contend, region.path, Infinity)).toEqual({
    pid: 1,
    mutex: died,
    written: died,
    key: died,
    group: died,
    read: entered,
    semaphore: entered,
    once: entered,
    value: 2,
    waiters: [0, 0],
  })
  const dead = { pid: 1, threadId: 0 }
  expect(await contender.run(useAfterDeath)).toEqual({
    owners: [dead, dead, { ...dead, key: 'key' }],
    message: 'hello',
  })
})

test('processes whose clocks are a day apart exclude each other, and all finish', async ({
  skip,
}) => {
  const ROUNDS = 200
  const region = tempRegion()
  const ahead = [...OWN_PIDS, '--time', '--monotonic=86400']
  const peers = [startUnshared(skip, ahead), startUnshared(skip, OWN_PIDS)]
  const count = async ({ Region }, path, rounds) => {
    const region = Region.open(path)
    const counts = region.array('counts', Int32Array, 4)
    const add = (index) => async () => void (counts[index] = 1 + (await counts[index]))
    region.rwMutex('start').withRLock(() => {})
    for (let round = 0; round < rounds; round++) {
      await region.mutex('mutex').withLockAsync(add(0))
      await region.rwMutex('rw').withLockAsync(add(1))
      await region.semaphore('semaphore', 1).withPermitAsync(add(2))
      await region.keyedMutex('keys').withLockAsync('key', add(3))
    }
  }
  const start = region.rwMutex('start')
  start.lock()
  const runs = peers.map((peer) => peer.run(count, region.path, ROUNDS))
  await until(() => start.inspect().waiters.length === 2)
  start.unlock()
  await Promise.all(runs)
  expect([...region.array('counts', Int32Array, 4)]).toEqual(Array(4).fill(2 * ROUNDS))
})
