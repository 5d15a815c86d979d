// No async call keeps the event loop from turning, whatever the load.
import { AsyncLocalStorage } from 'node:async_hooks'
import { Channel, Mutex, Semaphore, SharedValue } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { accessOf } from '../support/internals.cjs'
import { afterTest, threads, track, untilWaiting } from '../support/index.mjs'
import { inSpaces, useStage, waitable } from '../support/stage.mjs'

const stage = useStage()

/** Counts the turns of the event loop from now until the test ends. */
function countTurns() {
  const turns = { count: 0 }
  let next = setImmediate(function turn() {
    turns.count++
    next = setImmediate(turn)
  })
  afterTest(() => clearImmediate(next))
  return turns
}

function work(ms) {
  for (const end = performance.now() + ms; performance.now() < end;);
}

/** Counts the looks at the waits in this thread's queue, which is what costs as much as its length. */
function countLooks(primitive) {
  const looks = { count: 0 }
  const [{ tail }] = accessOf(primitive).local.queues.values()
  Object.defineProperty(tail, 'amount', { get: () => (looks.count++, 1) })
  return looks
}

describe('timeouts', () => {
  test.for(inSpaces(waitable, [threads]))('look at no other waiter: $title', async (row) => {
    const subject = stage.create(row)
    await (await stage.enlist(subject, row.space)).shut()
    const abort = new AbortController()
    const patient = track(subject.pass('async', { signal: abort.signal }))
    await untilWaiting(subject)
    const looks = countLooks(subject.primitive)

    await expect(subject.pass('async', { timeout: 1 })).rejects.toMatchObject({
      code: 'ERR_SYNC_TIMEOUT',
    })
    expect(looks.count).toBe(0)
    subject.inspect()
    expect(looks.count).toBeGreaterThan(0)
    abort.abort()
    await expect(patient).rejects.toBe(abort.signal.reason)
  })

  test.for(inSpaces(waitable, [threads]))(
    'of 0, over and over, let it turn: $title',
    async (row) => {
      const subject = stage.create(row)
      await (await stage.enlist(subject, row.space)).shut()
      const turns = countTurns()
      for (let tries = 0; tries < 100; tries++) {
        await subject.pass('async', { timeout: 0 }).catch(() => work(0.2))
      }
      expect(turns.count).toBeGreaterThan(0)
    },
  )

  test('that are due together are spread over turns of the loop', async () => {
    const mutex = new Mutex()
    using _held = mutex.guard()
    const turns = countTurns()
    const perTurn = new Map()
    const expired = () => {
      work(0.1)
      perTurn.set(turns.count, (perTurn.get(turns.count) ?? 0) + 1)
    }
    const waits = Array.from({ length: 2000 }, () => mutex.lockAsync({ timeout: 1 }).catch(expired))
    await Promise.all(waits)
    expect(Math.max(...perTurn.values())).toBeLessThan(500)
  })

  test.for(inSpaces(waitable, [threads]))('have their caller in the stack: $title', async (row) => {
    const subject = stage.create(row)
    await (await stage.enlist(subject, row.space)).shut()
    async function handleRequest() {
      await subject.pass('async', { timeout: 1 })
    }
    const error = await handleRequest().catch((error) => error)
    expect(error.code).toBe('ERR_SYNC_TIMEOUT')
    expect(error.stack).toMatch(/^TimeoutError: Timed out.*handleRequest/s)
  })
})

test('available and version look at no waiter', async () => {
  const pool = new Semaphore(1)
  pool.acquire()
  const waiter = pool.withPermitAsync(() => {})
  const looks = countLooks(pool)
  expect(pool.available).toBe(0)
  expect(looks.count).toBe(0)
  pool.release()
  await waiter
  expect(new SharedValue().version).toBe(0)
})

describe('the loop turns during an endless run of', () => {
  const STEPS = 200
  const STEP_MS = 0.5
  /** Eight steps fill the time between two turns. A loaded machine only makes it fewer. */
  const MOST_IN_A_TURN = 24

  async function expectTurns(run) {
    const turns = countTurns()
    const perTurn = new Map()
    await run(() => {
      work(STEP_MS)
      perTurn.set(turns.count, (perTurn.get(turns.count) ?? 0) + 1)
    })
    expect([...perTurn.values()].reduce((a, b) => a + b)).toBe(STEPS)
    expect(Math.max(...perTurn.values())).toBeLessThan(MOST_IN_A_TURN)
  }

  function backlog() {
    const channel = new Channel({ capacity: STEPS, maxBytes: 8 })
    for (let i = 0; i < STEPS; i++) channel.send(i)
    channel.close()
    return channel
  }

  test('iteration', () =>
    expectTurns(async (step) => {
      let expected = 0
      for await (const message of backlog()) step(expect(message).toBe(expected++))
    }))

  test.for([undefined, { timeout: 0 }, { timeout: 60_000 }])('receiveAsync(%o)', (options) =>
    expectTurns(async (step) => {
      const channel = backlog()
      while ((await channel.receiveAsync(options)) !== undefined) step()
    }),
  )

  test('sendAsync, which sends at the call all the same', () =>
    expectTurns(async (step) => {
      const channel = new Channel({ capacity: STEPS, maxBytes: 8 })
      for (let i = 1; i <= STEPS; i++) {
        const sent = channel.sendAsync(i)
        expect(channel.length).toBe(i)
        step(await sent)
      }
    }))

  test('callers queued for a lock', () =>
    expectTurns(async (step) => {
      const mutex = new Mutex()
      mutex.lock()
      const callers = Array.from({ length: STEPS }, () => mutex.withLockAsync(step))
      mutex.unlock()
      await Promise.all(callers)
    }))

  test('receives by several tasks, which keep their order and their context', async () => {
    const channel = backlog()
    const context = new AsyncLocalStorage()
    let calls = 0
    const consume = async (id) => {
      for (let call; (call = calls++) < STEPS; work(STEP_MS)) {
        expect(await channel.receiveAsync()).toBe(call)
        expect(context.getStore()).toBe(id)
      }
    }
    await Promise.all([1, 2, 3].map((id) => context.run(id, consume, id)))
  })
})
