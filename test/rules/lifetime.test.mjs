// How waits bear on the life of a thread or a process, and on what it uses.

import { statSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { spaces, isLinux, processes, startProcess, untilWaiting } from '../support/index.mjs'
import { inSpaces, locks, useStage, waitable } from '../support/stage.mjs'

const { create, enlist } = useStage()

async function shutInRegion(kinds) {
  const subjects = kinds.map((kind) => create({ kind, space: processes }))
  for (const subject of subjects) await subject.shut()
  return { subjects, refs: subjects.map(({ ref }) => ref) }
}

describe('a pending async wait keeps its thread alive, and nothing does afterwards', () => {
  test.for(inSpaces(waitable))('$title', async (row) => {
    const subject = create(row)
    await subject.shut()
    const waiter = await enlist(subject, row.space)
    const passed = waiter.run(async ({ state: { subject }, send, unref }) => {
      const { signal } = new AbortController()
      await subject.pass('async', { signal, timeout: 1 }).catch(() => {})
      unref()
      // Such a timer fires only if something else keeps the event loop going.
      const outlast = () => new Promise((resolve) => setTimeout(resolve, 5).unref())
      const untimed = subject.pass('async')
      await outlast()
      const timed = subject.pass('async', { signal, timeout: 3_600_000 })
      await outlast()
      send('alive')
      await Promise.all([untimed, timed])
    })
    await waiter.receive()
    await subject.open()
    await passed
    expect(await waiter.exited).toEqual({ code: 0, signal: null })
  })
})

describe('a wait that was aborted keeps nothing alive', () => {
  test.for(spaces)('$name', async (space) => {
    const subjects = waitable.map((kind) => create({ kind, space }))
    for (const subject of subjects) await subject.shut()
    const waiter = space.start()
    const outcomes = waiter.run(
      async ({ require, receive, unref }, refs) => {
        const { Subject } = require('./kinds.cjs')
        const controllers = refs.map(() => new AbortController())
        const waits = refs.map((ref, i) =>
          Subject.from(require('shmsync'), ref)
            .pass('async', { signal: controllers[i].signal, timeout: 3_600_000 })
            .catch((reason) => reason),
        )
        await receive()
        for (const controller of controllers) controller.abort('enough')
        unref()
        return Promise.all(waits)
      },
      subjects.map(({ ref }) => ref),
    )
    for (const subject of subjects) await untilWaiting(subject)
    waiter.send('abort')
    expect(await outcomes).toEqual(subjects.map(() => 'enough'))
    expect(await waiter.exited).toEqual({ code: 0, signal: null })
  })
})

test('process.exit() ends a process whose workers are blocked in every kind of wait', async () => {
  const { subjects, refs } = await shutInRegion(waitable)
  const host = startProcess()
  await host.run(async ({ require }, refs) => {
    const { startGuest } = require('./guest.cjs')
    const { Subject } = require('./kinds.cjs')
    const inMemory = refs.map(({ kind }) => Subject.create(require('shmsync'), kind))
    for (const subject of inMemory) await subject.shut()
    const all = [...refs, ...inMemory.map(({ ref }) => ref)]
    await Promise.all(all.map((ref) => startGuest({ blocksOn: ref })))
    while (inMemory.some((subject) => subject.inspect().waiters.length === 0))
      await require('node:timers/promises').setTimeout(1)
  }, refs)
  for (const subject of subjects) await untilWaiting(subject)
  void host.run(() => process.exit(7))
  expect(await host.exited).toEqual({ code: 7, signal: null })
  for (const subject of subjects) expect(subject.inspect().waiters).toEqual([])
})

describe('1,000 async waiters on 100 locks need no thread of the libuv pool', () => {
  test.for(spaces)('$name', async (space) => {
    const kinds = Array.from({ length: 100 }, (_, i) => locks[i % locks.length])
    const { subjects, refs } = await shutInRegion(space === processes ? kinds : [])
    const host = startProcess({ env: { UV_THREADPOOL_SIZE: '1' } })
    const result = host.run(
      async ({ require, send }, refs, kindNames, countsThreads) => {
        const { readdirSync, promises } = require('node:fs')
        const { Subject } = require('./kinds.cjs')
        const library = require('shmsync')
        const read = () => promises.readFile(require.resolve('./mailbox.cjs'))
        const threadCount = () => (countsThreads ? readdirSync('/proc/self/task').length : 0)

        const own = refs.length > 0 ? [] : kindNames.map((name) => Subject.create(library, name))
        for (const subject of own) await subject.shut()
        const subjects = [...own, ...refs.map((ref) => Subject.from(library, ref))]
        await subjects[0].pass('async', { timeout: 1 }).catch(read)
        const before = threadCount()

        const counts = []
        const work = () => read().then(() => counts.push(threadCount()))
        const waits = subjects.flatMap(({ locker }) =>
          Array.from({ length: 10 }, () => locker.withLockAsync(work)),
        )
        await work()
        send('the pool is free')
        for (const subject of own) await subject.open()
        const finished = (await Promise.all(waits)).length
        return { finished, newThreads: Math.max(...counts) - before }
      },
      refs,
      kinds.map(({ name }) => name),
      isLinux,
    )
    await host.receive()
    for (const subject of subjects) await subject.open()
    const { finished, newThreads } = await result
    expect(finished).toBe(1000)
    expect(newThreads).toBeLessThanOrEqual(1)
  })
})

test(
  '200 workers that alone load the addon are terminated while waiting, and leave nothing',
  { timeout: 600_000 },
  async () => {
    const { subjects, refs } = await shutInRegion(waitable)
    const { region } = subjects[0]
    const host = startProcess()
    const churn = (count) =>
      host.run(
        async ({ require }, refs, count, hasProc) => {
          for (let i = 0; i < count; i++) {
            const blocksOn = i % 2 ? refs[i % refs.length] : undefined
            const worker = await require('./guest.cjs').startGuest({ awaits: refs, blocksOn })
            await worker.terminate()
          }
          const entries = (dir) => (hasProc ? require('node:fs').readdirSync(dir).length : 0)
          return { descriptors: entries('/proc/self/fd'), threads: entries('/proc/self/task') }
        },
        refs,
        count,
        isLinux,
      )
    const early = { ...(await churn(10)), bytes: statSync(region.path).size }
    const late = { ...(await churn(190)), bytes: statSync(region.path).size }
    expect(late).toEqual(early)
    for (const subject of subjects) expect(subject.inspect().waiters).toEqual([])
    await host.run(({ unref }) => unref())
    expect(await host.exited).toEqual({ code: 0, signal: null })
  },
)
