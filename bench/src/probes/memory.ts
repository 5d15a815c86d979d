// Allocation, growth, and the size of region files.
import assert from 'node:assert/strict'
import { statSync } from 'node:fs'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { GCProfiler, getHeapStatistics } from 'node:v8'
import { Mutex } from '../shmsync.js'
import { newMutex, openRegion, type Probe } from './probe.js'

const MILLION = 1_000_000
const BATCH = 10_000

/** In batches with the event loop running between them, which is when finalizers run. */
async function millionTimes(action: (count: number) => void): Promise<void> {
  for (let done = 0; done < MILLION; await nextTurn()) {
    for (const end = done + BATCH; done < end; done++) action(done)
  }
}

/** Counts what the collector frees meanwhile, too. */
function bytesAllocatedBy(action: () => void): number {
  const profiler = new GCProfiler()
  profiler.start()
  const before = getHeapStatistics().used_heap_size
  action()
  const grown = getHeapStatistics().used_heap_size - before
  return profiler
    .stop()
    .statistics.reduce(
      (sum, { beforeGC, afterGC }) =>
        sum + beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize,
      grown,
    )
}

/** Bytes for one lock and unlock. The measuring itself adds a few thousandths. */
export const allocation: Probe = (setting) => {
  const mutex = newMutex(setting)
  const lockOften = (): void => {
    for (let count = 0; count < MILLION; count++) {
      mutex.lock()
      mutex.unlock()
    }
  }
  lockOften()
  return () => ({ bytes: bytesAllocatedBy(lockOften) / MILLION })
}

/** The time of `new Mutex()`, and what a further million add to the resident size. */
export const madeAndDropped: Probe = async () => {
  const recent: Mutex[] = []
  const residentSize = async (): Promise<number> => {
    gc!()
    await nextTurn()
    gc!()
    return process.memoryUsage.rss()
  }
  const sample = async (): Promise<{ time: number; bytes: number }> => {
    const before = await residentSize()
    const start = performance.now()
    await millionTimes((count) => (recent[count % 16] = new Mutex()))
    const time = (performance.now() - start) / MILLION
    assert(recent.every((mutex) => mutex.tryLock()))
    for (const mutex of recent) mutex.unlock()
    return { time, bytes: (await residentSize()) - before }
  }
  await sample()
  return sample
}

export const emptyRegion: Probe = (setting) => {
  const { path } = openRegion(setting)
  return () => ({ bytes: statSync(path).size })
}

export const transientKeys: Probe = (setting) => {
  const region = openRegion(setting)
  const locks = region.keyedMutex('keyed')
  let round = 0
  return async () => {
    let held = 0
    round++
    await millionTimes((count) => locks.withLock(`user:${round}:${count}`, () => held++))
    assert.equal(held, MILLION)
    return { bytes: statSync(region.path).size }
  }
}
