import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { Mutex, startMutexProfile } from 'shmsync'
import { expect, test } from 'vitest'
import { startProcess, tempPath, tempRegion } from '../support/index.mjs'

/** Go builds the tool when it is first asked for. */
const BUILD_MS = 600_000

function pprof(...args) {
  const { status, stdout, stderr, error } = spawnSync('go', ['tool', 'pprof', ...args], {
    encoding: 'utf8',
  })
  expect({ status, stderr, error }).toEqual({ status: 0, stderr: '', error: undefined })
  return stdout
}

function topOf(...args) {
  const rows = pprof('-top', ...args).split(/cum%\n/)[1]
  return rows.split('\n').map((row) => {
    const [flat, , , , , name] = row.trim().split(/ +/)
    return { flat, name }
  })
}

function save(profile) {
  const path = tempPath('mutex.pb.gz')
  writeFileSync(path, profile.stop())
  return path
}

test("go tool pprof puts a hot lock's caller first", { timeout: BUILD_MS }, async () => {
  const region = tempRegion()
  const [hot, mild] = [region.mutex('hot'), new Mutex()]
  const hog = startProcess()
  const waitsForHot = () => hot.withLock(() => {})
  const waitsForMild = () => mild.withLockAsync(() => Promise.resolve())

  const profile = startMutexProfile()
  const start = performance.now()
  await Promise.all(Array.from({ length: 6 }, waitsForMild))
  const longerThanThoseFive = 5 * (performance.now() - start) + 100
  void hog.run(
    ({ Mutex, send, block }, handle, ms) =>
      Mutex.from(handle).withLock(() => {
        send('holding')
        while (!(Mutex.from(handle).inspect().waiters[0]?.waitingMs > ms)) block(1)
      }),
    hot.handle,
    longerThanThoseFive,
  )
  await hog.receive()
  waitsForHot()
  const path = save(profile)

  expect(topOf(path)[0].name).toBe('waitsForHot')
  expect(topOf('-sample_index=contentions', path).slice(0, 2)).toEqual([
    { name: 'waitsForMild', flat: '5' },
    { name: 'waitsForHot', flat: '1' },
  ])
  expect(topOf('-sample_index=contentions', '-tagfocus=lock=hot', path, path)[0]).toEqual({
    name: 'waitsForHot',
    flat: '2',
  })
})
