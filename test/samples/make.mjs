// Makes the sample of the present format: a region with every kind of object, left by a process that
// was killed. Once a release has written a format, its sample must stay as it is.
//
//   npm run build && node test/samples/make.mjs
//
// format-1.gz has what this script made before it had addToFormat2() and killInFormat2().
import { spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setImmediate } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { isMainThread, threadId, Worker, workerData } from 'node:worker_threads'
import { gzipSync } from 'node:zlib'
import { Region } from 'shmsync'
import { offsets, SAMPLE_DEADLINE, sampleValues } from './files.mjs'

const script = fileURLToPath(import.meta.url)

/** A worker that ends marks its own locks as abandoned. */
function abandonByLeaving(region) {
  region.array('worker', Uint32Array, 2).set([process.pid, threadId])
  region.mutex('mutex left').lock()
  region.keyedMutex('keys').lock('left')
  void region.waitGroup('group left').go(() => new Promise(() => {}))
}

function fill(region) {
  region.mutex('mutex free, über 🔒').withLock(() => {})
  region.array('floats', Float64Array, 3).set([1.5, -2, Infinity])
  region.array('bigints', BigInt64Array, 1).set([-(2n ** 63n)])
  region.waitGroup('group').add(2)
  region.once('once done').do(() => {})
  try {
    region.once('once failed').do(() => {
      throw new Error('no database')
    })
  } catch {
    // The Once keeps the message.
  }
  region.value('value', { initial: 0, maxBytes: 64 }).store({ list: [1, 'two', null] })

  const channel = region.channel('channel', { capacity: 3, maxBytes: 20 })
  channel.send('received')
  channel.receive()
  for (const message of [{ n: 1 }, new Uint8Array([1, 2]), Buffer.from('three')])
    channel.send(message)
  channel.close()
}

function addToFormat2(region) {
  const values = region.channel('values', { capacity: 20 })
  for (const value of sampleValues()) values.send(value)
  region.value('large value').store('large '.repeat(20_000))

  const map = region.map('map', { maxBytes: 2 ** 22 })
  for (let index = 0; index < 1000; index++) map.set(`key ${index}`, index)
  map.set('über 🔑', sampleValues()).set('large', Buffer.alloc(100_000, 7))
  map.set('expired', 1, { ttl: 0.001 }).set('expiring', 1, { ttl: SAMPLE_DEADLINE - Date.now() })
  map.delete('key 0')
  region.map('cache', { maxBytes: 2 ** 16, evict: true })

  region.value('deleted').store('x'.repeat(10_000))
  region.array('renewed', Int8Array, 1)
  for (const name of ['deleted', 'renewed']) region.delete(name)
  region.semaphore('renewed', 1)
  region.semaphore('renewed', 5, { resize: true })
}

function killInFormat2(region) {
  const forever = () => new Promise(() => {})
  region.channel('jobs').send('job')
  void region.channel('jobs').withMessageAsync(forever)
  void region.map('map').getOrComputeAsync('computed', forever)
}

/** A process that is killed leaves its holds and waits for others to find. */
function abandonByDying(region) {
  const mutex = region.mutex('mutex killed')
  mutex.lock()
  void region.cond('cond', mutex).waitAsync()
  mutex.lock()
  region.rwMutex('written').lock()
  region.rwMutex('read').rlock()
  region.semaphore('semaphore', 3).acquire(2)
  region.keyedMutex('keys').lock('killed 🔑')
  void region.channel('channel awaited').receiveAsync()
  void region.waitGroup('group killed').go(() => new Promise(() => {}))
  region.once('once killed').do(() => process.kill(process.pid, 'SIGKILL'))
}

if (!isMainThread) {
  abandonByLeaving(Region.open(workerData))
} else if (process.argv[2]) {
  const region = Region.open(process.argv[2])
  await once(new Worker(script, { workerData: region.path }), 'exit')
  fill(region)
  addToFormat2(region)
  killInFormat2(region)
  await setImmediate()
  abandonByDying(region)
} else {
  const dir = mkdtempSync(join(tmpdir(), 'shmsync-sample-'))
  const path = join(dir, 'region')
  const { signal } = spawnSync(process.execPath, [script, path], { stdio: 'inherit' })
  if (signal !== 'SIGKILL') throw new Error('The maker ended before it had finished')
  const bytes = readFileSync(path)
  const name = `format-${bytes.readUInt32LE(offsets.version)}.gz`
  writeFileSync(new URL(name, import.meta.url), gzipSync(bytes, { level: 9 }))
  rmSync(dir, { recursive: true })
}
