import { promisify } from 'node:util'
import express from 'express'
import session from 'express-session'
import { SessionStore } from 'shmsync/express-session'
import { expect, test } from 'vitest'
import { until } from '../support/index.mjs'
import { fill, serve, SMALL, tempMap } from './support.mjs'

const HOUR = 3_600_000
const METHODS = ['get', 'set', 'touch', 'destroy', 'all', 'length', 'clear', 'load']

/** A store whose methods give promises. */
function storeOn(map = tempMap(), options = {}) {
  const store = new SessionStore(map, options)
  return Object.fromEntries(METHODS.map((name) => [name, promisify(store[name]).bind(store)]))
}

const sessionFor = (maxAge, data) => ({ cookie: new session.Cookie({ maxAge }), ...data })
const asJson = (value) => JSON.parse(JSON.stringify(value))
const timeLeft = (map) => map.expiresAt([...map.keys()][0]) - Date.now()

function serveWith(map) {
  const options = { secret: 'test', resave: false, saveUninitialized: false }
  const app = express().set('env', 'test')
  app.use(session({ ...options, store: new SessionStore(map), cookie: { maxAge: HOUR } }))
  app.get('/login', (request, response, next) => {
    request.session.user = 'ada'
    request.session.save((error) => (error ? next(error) : response.end()))
  })
  app.get('/remember', ({ session }, response) => {
    session.cookie.maxAge = 24 * HOUR
    response.end()
  })
  app.get('/logout', ({ session }, response) => session.destroy(() => response.end()))
  app.get('/', ({ session }, response) => response.end(session.user ?? 'nobody'))
  return serve(app)
}

async function logIn(url) {
  const [cookie] = (await fetch(`${url}/login`)).headers.getSetCookie()[0].split(';')
  return async (url) => (await fetch(url, { headers: { cookie } })).text()
}

test('a session comes back as JSON would give it, until it is destroyed', async () => {
  const store = storeOn()
  const saved = sessionFor(HOUR, { user: new URL('file:///ada'), at: new Date(), none: undefined })
  expect(await store.get('a')).toBeNull()
  await store.set('a', saved)
  expect(await store.get('a')).toEqual(asJson(saved))
  expect(await store.load('a')).toBeInstanceOf(session.Session)
  await store.destroy('a')
  await store.destroy('a')
  expect(await store.get('a')).toBeNull()
})

test('it calls back after it has returned, and needs no callback', async () => {
  const store = new SessionStore(tempMap())
  store.set('a', sessionFor(HOUR))
  const { promise, resolve } = Promise.withResolvers()
  let hasReturned = false
  store.length((error, length) => resolve([hasReturned, error, length]))
  hasReturned = true
  expect(await promise).toEqual([true, null, 1])
})

test('a session ends with its cookie', async () => {
  const store = storeOn()
  const brief = sessionFor(20)
  await store.set('brief', brief)
  for (const method of ['set', 'touch']) {
    await store.set(method, sessionFor(HOUR))
    await store[method](method, asJson(sessionFor(-1000)))
  }
  await until(async () => (await store.get('brief')) === null)
  expect(Date.now()).toBeGreaterThanOrEqual(+brief.cookie.expires)
  expect([await store.length(), await store.all()]).toEqual([0, {}])
})

test.for([
  [{}, 24],
  [{ ttl: 2 * HOUR }, 2],
  [{ ttl: Infinity }, Infinity],
])('with no expiry in its cookie, and the options %o, it lasts', async ([options, hours]) => {
  const map = tempMap({ ttl: 1 })
  await storeOn(map, options).set('a', sessionFor(null))
  expect(timeLeft(map) / HOUR).toBeCloseTo(hours, 1)
})

test('touch saves the cookie alone, and brings no session back', async () => {
  const map = tempMap()
  const store = storeOn(map)
  await store.set('a', sessionFor(HOUR, { cart: 'newer' }))
  const touched = sessionFor(2 * HOUR, { cart: 'older' })
  await store.touch('a', touched)
  expect(await store.get('a')).toEqual({ cookie: asJson(touched.cookie), cart: 'newer' })
  expect(timeLeft(map) / HOUR).toBeCloseTo(2, 1)
  await store.destroy('a')
  await store.touch('a', touched)
  expect(await store.get('a')).toBeNull()
})

test('all, length and clear see only its own sessions', async () => {
  const map = tempMap()
  const [store, other] = ['s', 'ss'].map((prefix) => storeOn(map, { prefix }))
  const saved = asJson(sessionFor(HOUR))
  for (const id of ['a', '__proto__']) await store.set(id, saved)
  await other.set('b', saved)
  expect(new Map(Object.entries(await store.all()))).toEqual(
    new Map([
      ['a', saved],
      ['__proto__', saved],
    ]),
  )
  expect(await store.length()).toBe(2)
  await store.clear()
  expect([await store.length(), await other.length()]).toEqual([0, 1])
})

test('two apps share a login, a longer cookie and a logout', async () => {
  const map = tempMap()
  const [one, other] = [await serveWith(map), await serveWith(map)]
  const visit = await logIn(one)
  await visit(`${other}/remember`)
  expect(await visit(one)).toBe('ada')
  expect(timeLeft(map) / HOUR).toBeCloseTo(24, 1)
  await visit(`${other}/logout`)
  expect(await visit(one)).toBe('nobody')
})

test('a full map logs nobody out, and fails a new login', async () => {
  const map = tempMap(SMALL)
  const url = await serveWith(map)
  const visit = await logIn(url)
  const [key] = map.keys()
  fill(map)
  map.expire(key, HOUR / 2)
  expect([await visit(url), await visit(url)]).toEqual(['ada', 'ada'])
  expect((map.expiresAt(key) - Date.now()) / HOUR).toBeCloseTo(1, 1)
  expect((await fetch(`${url}/login`)).status).toBe(500)
})

test('a session that was touched while the map was full outlasts the cookie that it stored', async () => {
  const map = tempMap(SMALL)
  const store = storeOn(map)
  const data = { text: 'x'.repeat(2000) }
  await store.set('a', sessionFor(HOUR, data))
  fill(map)
  await store.touch('a', sessionFor(2 * HOUR, data))
  const { cookie } = await store.get('a')
  expect((Date.parse(cookie.expires) - Date.now()) / HOUR).toBeCloseTo(2, 1)
})

test('mistakes are named, and a session that cannot be saved stays as it was', async () => {
  for (const ttl of [0, -1, NaN, '1']) {
    expect(() => new SessionStore(tempMap(), { ttl })).toThrow(/ttl/)
  }
  const store = storeOn()
  await store.set('a', sessionFor(HOUR, { id: 1 }))
  await expect(store.set('a', sessionFor(HOUR, { id: 2n }))).rejects.toThrow(/BigInt/)
  expect((await store.get('a')).id).toBe(1)
})
