// A user's service, which is compiled against the installed package and then run.
import type { AddressInfo } from 'node:net'
import express from 'express'
import { rateLimit } from 'express-rate-limit'
import session from 'express-session'
import { Keyv } from 'keyv'
import { Region } from 'shmsync'
import { RateLimitStore } from 'shmsync/express-rate-limit'
import { SessionStore } from 'shmsync/express-session'
import { KeyvStore } from 'shmsync/keyv'

declare module 'express-session' {
  interface SessionData {
    visits: number
  }
}

// @ts-expect-error A store needs a SharedMap, so the types are not `any`.
export const mistake = () => new KeyvStore(new Map())

const map = Region.temp().map('all')
const cache = new Keyv<number>(new KeyvStore(map))
const app = express()
app.use(rateLimit({ store: new RateLimitStore(map), limit: 2 }))
app.use(
  session({ store: new SessionStore(map), secret: 'test', resave: false, saveUninitialized: true }),
)
app.get('/', async (request, response) => {
  request.session.visits = (request.session.visits ?? 0) + 1
  await cache.set('visits', request.session.visits, 60_000)
  response.end()
})

const server = app.listen(0, '127.0.0.1', async () => {
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  const [cookie = ''] = (await fetch(url)).headers.getSetCookie()
  const visit = async () => (await fetch(url, { headers: { cookie } })).status
  console.log(JSON.stringify([await visit(), await visit(), await cache.get('visits'), map.size]))
  server.close()
})
