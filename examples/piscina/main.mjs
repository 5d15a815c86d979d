// Prices a basket many times over while the prices double. No quote mixes old prices with new.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { createPool } from './pool.mjs'

const PRODUCTS = 10_000
let downloads = 0
const server = createServer((_, response) => {
  response.setHeader('connection', 'close')
  response.end(JSON.stringify(Array(PRODUCTS).fill(++downloads)))
})
await once(server.listen(0, '127.0.0.1').unref(), 'listening')
const { port } = /** @type {import('node:net').AddressInfo} */ (server.address())

const pool = createPool(`http://127.0.0.1:${port}`, PRODUCTS)
const basket = Array.from({ length: 100 }, (_, i) => i * 100)
const quotes = () => Array.from({ length: 100 }, () => pool.run(basket, { name: 'quote' }))

const before = await Promise.all(quotes())
const [, ...during] = await Promise.all([pool.run(null, { name: 'reload' }), ...quotes()])
const after = await Promise.all(quotes())
await pool.destroy()

console.log(`Totals seen: ${[...new Set([...before, ...during, ...after])].join(', ')}`)
console.log(`Downloads: ${downloads}`)
