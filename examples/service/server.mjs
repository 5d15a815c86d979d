// An Express service that stays right however many instances of it run on one host.
import express from 'express'
import { rateLimit } from 'express-rate-limit'
import session from 'express-session'
import { Keyv } from 'keyv'
import { config, region } from './shared.mjs'

const { PORT = '3000', SESSION_SECRET, UPSTREAM_URL, UPSTREAM_BOUND = '4' } = process.env
if (!SESSION_SECRET || !UPSTREAM_URL) throw new Error('Set SESSION_SECRET and UPSTREAM_URL')

/** @type {typeof import('./stores/shmsync.mjs')} The only lines that differ with Redis. */
const stores = await import(`./stores/${process.env.STORES ?? 'shmsync'}.mjs`)
const cache = new Keyv(stores.cache)
// A dead holder of a key has left nothing half written: its product is only not cached yet.
const filling = region.keyedMutex('filling', { recover: 'ignore' })
// With `resize`, a reload can change the bound while the old instances still run.
const upstream = region.semaphore('upstream', Number(UPSTREAM_BOUND), { resize: true })

/** @param {string} id */
async function fetchProduct(id) {
  const response = await fetch(`${UPSTREAM_URL}/products/${id}`, {
    headers: { 'user-agent': `shop/${process.pid}` },
    signal: AbortSignal.timeout(10_000),
  })
  if (!response.ok) throw new Error(`The upstream answered ${response.status}`)
  return response.json()
}

/**
 * Of all who miss one product, the first fetches it, and the rest then find it cached.
 * @param {string} id
 */
function fillOnce(id) {
  return filling.withLockAsync(id, async () => {
    const cached = await cache.get(id)
    if (cached !== undefined) return cached
    const product = await upstream.withPermitAsync(() => fetchProduct(id), { timeout: 30_000 })
    await cache.set(id, product, config.load().cacheMs)
    return product
  })
}

const app = express()
app.use(rateLimit({ store: stores.limits, windowMs: 900_000, limit: () => config.load().limit }))
app.use(
  session({
    store: stores.sessions,
    secret: SESSION_SECRET,
    cookie: { maxAge: 3_600_000, sameSite: 'lax' },
    resave: false,
    saveUninitialized: false,
  }),
)
app.param('id', (_request, _response, next, id) => next(/^\d{1,9}$/.test(id) ? undefined : 'route'))

app.get('/products/:id', async ({ params: { id }, session }, response) => {
  const product = (await cache.get(id)) ?? (await fillOnce(id))
  response.json({ product, inCart: session.cart?.[id] ?? 0, instance: process.pid })
})

app.post('/cart/:id', ({ params: { id }, session }, response) => {
  const cart = (session.cart ??= {})
  cart[id] = (cart[id] ?? 0) + 1
  response.json({ cart, instance: process.pid })
})

const server = app.listen(Number(PORT), process.env.HOST ?? '127.0.0.1', (error) => {
  if (error) throw error
  process.send?.('ready')
})
process.on('SIGINT', () => server.close(() => process.exit()))

// Whatever is read for each request needs only `load()`. This is for what must be told of a change.
void (async () => {
  for await (const settings of config.watch()) {
    server.keepAliveTimeout = settings.keepAliveMs
    console.log(`Instance ${process.pid} uses ${JSON.stringify(settings)}`)
  }
})()
