// What a SharedMap costs as it grows, and how well it chooses what to evict.
import { statSync } from 'node:fs'
import { drawing, keyOf, valueOf } from '../maps/load.js'
import { Region } from '../shmsync.js'
import { openRegion, type Probe } from './probe.js'

const MANY = 5_000_000
const TEXT_BYTES = 20

/** The processor time of this thread, so that a call is not blamed for being preempted. */
function threadMs(): number {
  const { user, system } = process.threadCpuUsage()
  return (user + system) / 1000
}

// Sets every key, then replaces as many at random, which keeps the cleaner at work.
export const mapGrowth: Probe = (setting) => () => {
  const region = openRegion(setting)
  const map = region.map('map', { maxBytes: 2 ** 30 })
  const text = valueOf(`text-${TEXT_BYTES}`)
  const draw = drawing('uniform', MANY)
  let longestPause = 0
  let bytes = 0
  for (let done = 0; done < 2 * MANY;) {
    const keys = Array.from({ length: 1000 }, () => keyOf(done++ < MANY ? done - 1 : draw()))
    const cpuBefore = threadMs()
    let longest = 0
    let last = performance.now()
    for (const key of keys) {
      map.set(key, text)
      const now = performance.now()
      longest = Math.max(longest, now - last)
      last = now
    }
    longestPause = Math.max(longestPause, Math.min(longest, threadMs() - cpuBefore))
    if (done === MANY) bytes = statSync(region.path).size / MANY - keyOf(0).length - TEXT_BYTES
  }
  const { path } = region
  region.close()
  const before = performance.now()
  const reopened = Region.open(path)
  reopened.map('map').get(keyOf(0))
  const time = performance.now() - before
  reopened.close()
  Region.remove(path)
  return { longestPause, bytes, time }
}

interface Cache {
  get(key: string): unknown
  set(key: string, value: string): unknown
}

const CACHE_BYTES = 2 ** 22
const PAGE = 'x'.repeat(100)

// Zipf's law over a million keys, and now and then a scan of as many cold keys as the cache holds.
function missRate(cache: Cache, entries: number): number {
  const draw = drawing('skewed', 1_000_000)
  const use = (key: string): boolean => cache.get(key) !== undefined || !cache.set(key, PAGE)
  const requests = 8 * entries
  let misses = 0
  let cold = 1_000_000
  for (let round = 0; round < 4; round++) {
    if (round === 1) misses = 0
    for (let i = 0; i < requests; i++) if (!use(keyOf(draw()))) misses++
    for (let i = 0; i < entries; i++) use(keyOf(cold++))
  }
  return (100 * misses) / (3 * requests)
}

function fullMap(region: Region): Cache & { size: number } {
  region.delete('map')
  const map = region.map<string>('map', { maxBytes: CACHE_BYTES, evict: true })
  for (let i = 0; i < CACHE_BYTES / PAGE.length; i++) map.set(keyOf(-1 - i).padEnd(13), PAGE)
  return map
}

export const mapMisses: Probe = (setting) => () => {
  const map = fullMap(openRegion(setting))
  return { missRate: missRate(map, map.size) }
}

export const lruMisses: Probe = async (setting) => {
  const { LRUCache } = await import('lru-cache')
  const max = fullMap(openRegion(setting)).size
  return () => ({ missRate: missRate(new LRUCache<string, string>({ max }), max) })
}
