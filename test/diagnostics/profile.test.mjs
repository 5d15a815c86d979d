import { writeFileSync } from 'node:fs'
import { gunzipSync } from 'node:zlib'
import { Profile } from 'pprof-format'
import { Mutex, startMutexProfile } from 'shmsync'
import { expect, test } from 'vitest'
import { startProcess, startWorker, tempPath, tempRegion, thrownBy } from '../support/index.mjs'

function read(bytes) {
  const profile = Profile.decode(gunzipSync(bytes))
  const text = (index) => profile.stringTable.strings[index]
  const frameAt = (id) => {
    const [{ functionId, line }] = profile.location.find((location) => location.id === id).line
    const { name, filename } = profile.function.find((fn) => fn.id === functionId)
    return { name: text(name), file: text(filename), line }
  }
  return {
    types: profile.sampleType.map(({ type, unit }) => `${text(type)}/${text(unit)}`),
    period: profile.period,
    samples: profile.sample.map(({ locationId, value, label }) => ({
      stack: locationId.map(frameAt),
      count: Number(value[0]),
      ms: Number(value[1]) / 1e6,
      labels: Object.fromEntries(label.map(({ key, str }) => [text(key), text(str)])),
    })),
  }
}

const sum = (samples, field) => samples.reduce((total, sample) => total + sample[field], 0)

test('waits are counted and timed by caller, and labelled with the lock', async () => {
  const region = tempRegion()
  const mutex = region.mutex('hot')
  await startWorker().run(({ Mutex }, handle) => Mutex.from(handle).lock(), mutex.handle)
  const blocks = () => mutex.lock({ timeout: 10 })
  const queues = () => mutex.withLockAsync(() => {}, { timeout: 10 })

  const start = performance.now()
  const profile = startMutexProfile()
  region.mutex('cold').withLock(() => {})
  for (let i = 0; i < 3; i++) thrownBy(blocks)
  await queues().catch(() => {})
  const bytes = profile.stop()
  const elapsed = performance.now() - start
  thrownBy(blocks)
  expect(profile.stop()).toEqual(bytes)

  const { types, period, samples } = read(bytes)
  expect([types, period]).toEqual([['contentions/count', 'delay/nanoseconds'], 1])
  const labels = { lock: 'hot', kind: 'Mutex', region: region.path }
  expect(samples).toMatchObject([
    { count: 3, labels: { ...labels, wait: 'blocking' } },
    { count: 1, labels: { ...labels, wait: 'async' } },
  ])
  expect(samples.map(({ stack }) => stack[0].name)).toEqual(['blocks', 'queues'])
  expect(samples[0].stack[0].file).toMatch(/profile\.test\.mjs$/)
  expect(samples[0].ms).toBeGreaterThanOrEqual(29.9)
  expect(sum(samples, 'ms')).toBeLessThanOrEqual(elapsed)
})

test('a sampled profile is scaled to agree with a full one beside it', async () => {
  const mutex = new Mutex()
  const guard = mutex.guard()
  const profiles = [startMutexProfile(), startMutexProfile({ rate: 4 })]
  const tasks = Array.from({ length: 2000 }, () => mutex.withLockAsync(() => {}))
  guard.unlock()
  await Promise.all(tasks)
  const [full, sampled] = profiles.map((profile) => read(profile.stop()))
  expect([sum(full.samples, 'count'), sampled.period]).toEqual([2000, 4])
  expect(sum(sampled.samples, 'count') % 4).toBe(0)
  // More than ten standard deviations for the count, and a quarter is what no scaling would give.
  for (const field of ['count', 'ms']) {
    const ratio = sum(sampled.samples, field) / sum(full.samples, field)
    expect(Math.abs(ratio - 1)).toBeLessThan(0.5)
  }
})

test('keys stay out of it, and stack traces stay as they were', async () => {
  const keys = tempRegion().keyedMutex('users')
  const settings = () => ['prepareStackTrace', 'stackTraceLimit'].map((name) => Error[name])
  const before = settings()
  const profile = startMutexProfile()
  await Promise.all([1, 2].map(() => keys.withLockAsync('secret', () => Promise.resolve())))
  expect(read(profile.stop()).samples).toMatchObject([{ labels: { lock: 'users' } }])
  expect(gunzipSync(profile.stop()).includes('secret')).toBe(false)
  expect(settings()).toEqual(before)
})

test('the encoder loads only when a profile starts, and frames follow source maps', async () => {
  const compiled = tempPath('compiled.cjs')
  const map = { version: 3, sources: ['source.ts'], names: [], mappings: 'AAyCA' }
  writeFileSync(
    compiled,
    'module.exports = function wait(group) { group.wait({ timeout: 1 }) }\n' +
      `//# sourceMappingURL=data:application/json;base64,${btoa(JSON.stringify(map))}`,
  )
  const peer = startProcess({ execArgv: ['--enable-source-maps'] })
  const { loaded, bytes } = await peer.run(({ require, startMutexProfile, WaitGroup }, file) => {
    const isLoaded = () => Object.keys(require.cache).some((path) => path.includes('pprof'))
    const before = isLoaded()
    const profile = startMutexProfile()
    const group = new WaitGroup()
    group.add()
    require('node:assert').throws(() => require(file)(group))
    return { loaded: [before, isLoaded()], bytes: profile.stop() }
  }, compiled)
  expect(loaded).toEqual([false, true])
  expect(read(bytes).samples[0].stack[0]).toEqual({
    name: 'wait',
    file: compiled.replace('compiled.cjs', 'source.ts'),
    line: 42,
  })
})

test('bad options are refused, and a profile of nothing is valid', () => {
  for (const rate of [0, -1, 1.5, NaN])
    expect(() => startMutexProfile({ rate })).toThrow(RangeError)
  for (const options of [{ rate: '1' }, { rat: 1 }, 100])
    expect(() => startMutexProfile(options)).toThrow(TypeError)
  expect(read(startMutexProfile().stop()).samples).toEqual([])
})
