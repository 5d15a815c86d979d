// An HTTP service on node:cluster. Its workers share one rate limit a client, and one config.
import cluster from 'node:cluster'
import { createServer } from 'node:http'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { Region } from 'shmsync'
import { publish } from './config.mjs'
import { answerWorkers, ipcLimiter } from './ipc-limiter.mjs'
import { sharedLimiter } from './limiter.mjs'

const { values: options } = parseArgs({
  options: {
    config: { type: 'string', default: fileURLToPath(new URL('config.json', import.meta.url)) },
    port: { type: 'string', default: '3000' },
    workers: { type: 'string', default: '2' },
    limiter: { type: 'string', default: 'shmsync' },
  },
})

const region = cluster.isPrimary ? Region.temp() : Region.open(String(process.env.REGION))
/** @type {import('shmsync').SharedValue<import('./config.mjs').Config>} */
const config = region.value('config')

/** @type {Map<string, () => import('./limiter.mjs').Limiter>} The last two are for compare.mjs. */
const limiters = new Map()
limiters.set('shmsync', () => sharedLimiter(region))
limiters.set('ipc', ipcLimiter)
limiters.set('none', () => (client) => client.limit)
const makeLimiter = limiters.get(options.limiter)
if (!makeLimiter) throw new RangeError('--limiter must be shmsync, ipc or none')

if (cluster.isPrimary) {
  publish(options.config, config)
  if (options.limiter === 'ipc') answerWorkers()
  const fork = () => cluster.fork({ REGION: region.path })
  for (let i = 0; i < Number(options.workers); i++) fork()
  cluster.on('listening', (worker, { port }) => {
    console.log(`Worker ${worker.process.pid} serves http://127.0.0.1:${port} from ${region.path}`)
    worker.on('exit', fork)
  })
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit())
} else {
  const take = makeLimiter()
  createServer(async (request, response) => {
    const { clients, windowMs } = config.load() // one version check, unless it has changed
    const key = String(request.headers['x-api-key'])
    if (!Object.hasOwn(clients, key)) return response.writeHead(401).end('Unknown API key\n')
    const remaining = await take(clients[key], windowMs)
    if (remaining < 0) return response.writeHead(429).end('Too many requests\n')
    response.end(JSON.stringify({ remaining, worker: process.pid }))
  }).listen(Number(options.port), '127.0.0.1')
}
