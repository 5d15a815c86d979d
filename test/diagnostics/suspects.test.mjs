import { threadId } from 'node:worker_threads'
import { expect, test } from 'vitest'
import { shmsync } from '../support/command.mjs'
import { startProcess, startWorker, tempRegion, track, until } from '../support/index.mjs'

const self = { pid: process.pid, threadId }
const firstSuspect = async (region) => (await until(() => region.inspect().suspects[0])).waits
const byName = (waits) => waits.toSorted((a, b) => a.name.localeCompare(b.name))

test('async waits in a ring are a suspect, and the same waits in a chain are not', async () => {
  const region = tempRegion()
  const [mutex, keys] = [region.mutex('a'), region.keyedMutex('b')]
  const permits = region.semaphore('c', 1)
  const [first, second] = [startProcess(), startWorker()]
  const guard = await mutex.lockAsync()
  await first.run(({ KeyedMutex }, handle) => KeyedMutex.from(handle).lock('k'), keys.handle)
  await second.run(({ Semaphore }, handle) => Semaphore.from(handle).acquire(), permits.handle)
  await first.run(({ Semaphore }, h) => void Semaphore.from(h).acquireAsync(), permits.handle)
  await second.run(({ Mutex }, handle) => void Mutex.from(handle).lockAsync(), mutex.handle)
  expect(region.inspect().suspects).toEqual([])

  const abort = new AbortController()
  void track(keys.lockAsync('k', { signal: abort.signal }))
  expect(region.inspect().suspects).toHaveLength(1)
  const waits = await firstSuspect(region)
  expect(byName(waits)).toMatchObject([
    { ...second.id, kind: 'Mutex', name: 'a', async: true, behind: self },
    { ...self, kind: 'KeyedMutex', name: 'b', key: 'k', async: true, behind: first.id },
    { ...first.id, kind: 'Semaphore', name: 'c', async: true, behind: second.id },
  ])
  waits.forEach((wait, i) => expect(wait).toMatchObject(waits.at(i - 1).behind))
  expect((await shmsync('inspect', region.path)).stdout).toMatch(
    new RegExp(`Suspected deadlock:[^]* for b\\["k"\\], behind pid ${first.pid} thread 0`),
  )

  abort.abort()
  expect(region.inspect().suspects).toEqual([])
  await second.kill()
  guard.unlock()
})

test('a reader that is held back by a writer that waits for it is a suspect', async () => {
  const region = tempRegion()
  const lock = region.rwMutex('rw')
  const peer = startWorker()
  lock.rlock()
  await peer.run(({ RWMutex }, handle) => void RWMutex.from(handle).lockAsync(), lock.handle)
  void track(lock.rlockAsync())
  expect(await firstSuspect(region)).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ ...self, behind: peer.id }),
      expect.objectContaining({ ...peer.id, behind: self }),
    ]),
  )
  await peer.kill()
})

test("two tasks of one thread that wait for each other's lock are suspects once it lasts", async () => {
  const region = tempRegion()
  const [a, b] = [region.mutex('a'), region.mutex('b')]
  const abort = new AbortController()
  const cross = (outer, inner) =>
    outer.withLockAsync(async () => {
      await Promise.resolve()
      await inner.withLockAsync(() => {}, { signal: abort.signal })
    })
  const tasks = Promise.allSettled([cross(a, b), cross(b, a)])
  await until(() => region.inspect().suspects[0]?.waits.length === 2)
  expect(byName(await firstSuspect(region))).toMatchObject([
    { ...self, name: 'a', behind: self },
    { ...self, name: 'b', behind: self },
  ])
  abort.abort()
  await tasks
})

test("a queue behind a thread's own task is no suspect while it is young", async () => {
  const region = tempRegion()
  const mutex = region.mutex('a')
  const guard = await mutex.lockAsync()
  const next = mutex.withLockAsync(() => {})
  const { objects, suspects } = region.inspect()
  expect(suspects).toHaveLength(objects[0].waiters[0].waitingMs < 1000 ? 0 : 1)
  guard.unlock()
  await next
})
