import express from 'express'
import { rateLimit } from 'express-rate-limit'
import { RateLimitStore } from 'shmsync/express-rate-limit'
import { expect, test, vi } from 'vitest'
import { packageRoot, startProcess, tempRegion, until } from '../support/index.mjs'
import { fill, serve, SMALL, tempMap } from './support.mjs'

const HOUR = 3_600_000

function storeOn(map = tempMap(), options = {}, windowMs = HOUR) {
  const store = new RateLimitStore(map, options)
  store.init({ windowMs })
  return store
}

function serveWith(map, options) {
  const app = express().set('env', 'test')
  app.use(rateLimit({ store: new RateLimitStore(map), windowMs: HOUR, ...options }))
  return serve(app.get('/{:status}', ({ params }, out) => out.sendStatus(+(params.status ?? 200))))
}

test('a window begins with the first hit, and its reset time then stays the same', async () => {
  const store = storeOn(tempMap({ ttl: 1 }))
  expect(await store.get('a')).toBeUndefined()
  const before = Date.now()
  const { totalHits, resetTime } = await store.increment('a')
  expect(totalHits).toBe(1)
  expect(+resetTime).toBeGreaterThanOrEqual(before + HOUR)
  expect(+resetTime).toBeLessThanOrEqual(Date.now() + HOUR)
  await until(() => Date.now() > +resetTime - HOUR + 2)
  expect(await store.increment('a')).toEqual({ totalHits: 2, resetTime })
  await store.decrement('a')
  store.shutdown()
  expect(await store.get('a')).toEqual({ totalHits: 1, resetTime })
})

test('the count starts again at the reset time', async () => {
  const store = storeOn(tempMap(), {}, 20)
  await store.increment('a')
  const { resetTime } = await store.increment('a')
  await until(() => Date.now() > resetTime)
  expect(await store.get('a')).toBeUndefined()
  expect((await store.increment('a')).totalHits).toBe(1)
})

test('decrement neither goes below 0 nor starts a window', async () => {
  const store = storeOn()
  await store.decrement('a')
  expect(await store.get('a')).toBeUndefined()
  const { resetTime } = await store.increment('a')
  for (let i = 0; i < 3; i++) await store.decrement('a')
  expect(await store.increment('a')).toEqual({ totalHits: 1, resetTime })
})

test('resetKey and resetAll touch only its own keys, even where prefixes nest', async () => {
  const map = tempMap()
  const [outer, inner] = ['rl:', 'rl:login:'].map((prefix) => storeOn(map, { prefix }))
  map.set('rl:mine', 1)
  for (const key of ['a', 'login:a']) await outer.increment(key)
  expect((await inner.increment('a')).totalHits).toBe(1)
  await outer.resetKey('a')
  expect((await outer.increment('a')).totalHits).toBe(1)
  await outer.resetAll()
  expect(await outer.get('login:a')).toBeUndefined()
  expect([(await inner.get('a')).totalHits, map.get('rl:mine'), map.size]).toEqual([1, 1, 2])
})

test('keys of any length are counted apart', async () => {
  const store = storeOn()
  const keys = [1019, 1020, 1021, 20_000].flatMap((length) =>
    ['\ud800', '\ud801'].map((last) => last.padStart(length, 'k')),
  )
  for (const hits of [1, 2]) {
    for (const key of keys) expect((await store.increment(key)).totalHits).toBe(hits)
  }
})

test('processes that hit one key never get the same count', async () => {
  const region = tempRegion()
  async function hit({ Region, require }, path, root) {
    const { RateLimitStore } = require(`${root}/dist/express-rate-limit.js`)
    const store = new RateLimitStore(Region.open(path).map('map'))
    store.init({ windowMs: 3_600_000 })
    const counts = []
    for (let i = 0; i < 3000; i++) counts.push((await store.increment('a')).totalHits)
    return counts
  }
  const runs = [0, 1, 2].map(() => startProcess().run(hit, region.path, packageRoot))
  const counts = new Set((await Promise.all(runs)).flat())
  expect([counts.size, Math.max(...counts)]).toEqual([9000, 9000])
})

test('two apps share one limit, give back failed requests, and pass its validations', async () => {
  const complaints = vi.spyOn(console, 'error')
  const map = tempMap()
  const options = { limit: 3, skipFailedRequests: true }
  const [one, other] = [await serveWith(map, options), await serveWith(map, options)]
  expect((await fetch(`${one}/404`)).status).toBe(404)
  await until(() => [...map.values()][0] === 0)
  const seen = []
  for (const url of [one, other, one, other]) {
    const { status, headers } = await fetch(url)
    seen.push([status, headers.get('x-ratelimit-remaining')].join())
  }
  expect(seen).toEqual(['200,2', '200,1', '200,0', '429,0'])
  expect(complaints).not.toHaveBeenCalled()
})

test('a full map keeps counting the clients that it knows, and fails the rest', async () => {
  const map = tempMap(SMALL)
  const url = await serveWith(map, { limit: 2, keyGenerator: ({ headers }) => headers.client })
  const status = async (client) => (await fetch(url, { headers: { client } })).status
  expect(await status('known')).toBe(200)
  fill(map)
  expect([await status('known'), await status('known'), await status('new')]).toEqual([
    200, 429, 500,
  ])
})

test('mistakes are named', async () => {
  const map = tempMap()
  expect(() => new RateLimitStore(new Map())).toThrow(/SharedMap/)
  expect(() => new RateLimitStore(map, 'rl:')).toThrow(/options/)
  expect(() => new RateLimitStore(map, { windowMs: 1 })).toThrow(/windowMs/)
  for (const prefix of [1, 'a\0', 'p'.repeat(257)]) {
    expect(() => new RateLimitStore(map, { prefix })).toThrow(/prefix/)
  }
  await expect(new RateLimitStore(map).increment('a')).rejects.toThrow(/init/)
})
