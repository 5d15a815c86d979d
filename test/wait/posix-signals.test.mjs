// A signal cuts a system call short. It must not end a wait early, nor fail an operation.
import { expect, test } from 'vitest'
import { isWindows, startProcess, tempRegion, track, until } from '../support/index.mjs'

test.skipIf(isWindows)('waits, opening and growing all outlast a storm of signals', async () => {
  const region = tempRegion()
  const mutex = region.mutex('mutex')
  mutex.lock()
  const peer = startProcess()
  await peer.run(() => void process.on('SIGUSR2', () => {}))
  const storm = peer.run(async ({ Region, send }, path) => {
    const region = Region.open(path)
    region.array('array', Uint8Array, 2 ** 24)
    const waits = []
    for (const lock of ['lock', 'lockAsync']) {
      const start = performance.now()
      try {
        await region.mutex('mutex')[lock]({ timeout: 50 })
      } catch ({ code }) {
        waits.push([code, performance.now() - start >= 50])
      }
    }
    send(waits)
    return region.mutex('mutex').withLock(() => 'entered')
  }, region.path)
  const signalUntil = (promise) => until(() => peer.child.kill('SIGUSR2') && promise.settled)

  const timedOut = track(peer.receive())
  await signalUntil(timedOut)
  expect(await timedOut).toEqual(Array(2).fill(['ERR_SYNC_TIMEOUT', true]))
  mutex.unlock()
  await signalUntil(storm)
  expect(await storm).toBe('entered')
})
