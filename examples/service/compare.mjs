// Measures this service on each kind of store. It needs Linux, and redis-server on the PATH.
import { spawn } from 'node:child_process'
import cluster from 'node:cluster'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { createHistogram } from 'node:perf_hooks'
import { createInterface } from 'node:readline'
import { parseArgs } from 'node:util'
import autocannon from 'autocannon'
import { Region } from 'shmsync'

const { values: options } = parseArgs({
  options: {
    instances: { type: 'string', default: '2' },
    connections: { type: 'string', default: '16' },
    'warm-up': { type: 'string', default: '20000' },
    requests: { type: 'string', default: '800' },
    rounds: { type: 'string', default: '45' },
  },
})

/** @param {import('node:http').Server} server */
async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return /** @type {import('node:net').AddressInfo} */ (server.address()).port
}

async function freePort() {
  const server = createServer()
  const port = await listen(server)
  await once(server.close(), 'close')
  return String(port)
}

/**
 * The microseconds that all the threads of some processes have run for, in the kernel too.
 * @param {number[]} pids
 */
function cpuTime(pids) {
  const files = pids.flatMap((pid) =>
    readdirSync(`/proc/${pid}/task`).map((task) => `/proc/${pid}/task/${task}/schedstat`),
  )
  return files.reduce((sum, file) => sum + Number.parseInt(readFileSync(file, 'latin1')) / 1000, 0)
}

async function startRedis() {
  const port = await freePort()
  const flags = ['--bind', '127.0.0.1', '--port', port, '--save', '', '--dir', tmpdir()]
  const redis = spawn('redis-server', flags, { stdio: ['ignore', 'pipe', 'inherit'] })
  process.on('exit', () => redis.kill('SIGKILL'))
  for await (const line of createInterface(redis.stdout)) {
    if (!line.includes('Ready to accept')) continue
    return { pid: Number(redis.pid), url: `redis://127.0.0.1:${port}` }
  }
  throw new Error('Redis did not start')
}

/**
 * @param {string} stores
 * @param {Record<string, string>} env
 * @param {number[]} helpers The other processes whose time counts.
 */
async function startService(stores, env, helpers = []) {
  const region = Region.temp()
  region.value('config').store({ limit: 1e9, cacheMs: 3_600_000, keepAliveMs: 5000 })
  const port = await freePort()
  const workers = Array.from({ length: Number(options.instances) }, () =>
    cluster.fork({ ...env, STORES: stores, PORT: port, HOST: '127.0.0.1', REGION: region.path }),
  )
  await Promise.all(workers.map((worker) => once(worker, 'listening')))
  const pids = [...workers.map((worker) => Number(worker.process.pid)), ...helpers]
  /** @type {{ cpu: number, rate: number }[]} */
  const rounds = []
  return { stores, region, port, pids, rounds, latencies: createHistogram() }
}

/**
 * Each connection is a user, who views nine cached products for each that goes in the cart. It stays
 * with one instance, so the memory stores do all the work that the others do.
 * @param {Awaited<ReturnType<typeof startService>>} service
 * @param {number} amount
 */
async function measure({ port, pids, latencies }, amount) {
  /** @type {autocannon.Request} */
  const buy = { method: 'POST', path: '/cart/1' }
  const views = Array.from({ length: 9 }, (_, id) => ({ path: `/products/${id}` }))
  const cpuBefore = cpuTime(pids)
  const start = performance.now()
  let end = start
  /** @param {any} client */
  function setupClient(client) {
    client.once('headers', (/** @type {{ headers: string[] }} */ { headers }) => {
      const cookie = headers[headers.indexOf('Set-Cookie') + 1].split(';')[0]
      client.setRequests([buy, ...views].map((request) => ({ ...request, headers: { cookie } })))
    })
    client.on('response', (/** @type {number[]} */ ...[, , ms]) => {
      latencies.record(Math.ceil(ms * 1000))
      end = performance.now()
    })
  }
  const result = await autocannon({
    url: `http://127.0.0.1:${port}`,
    connections: Number(options.connections),
    requests: [buy],
    sampleInt: 20,
    amount,
    setupClient,
  })
  if (result['2xx'] !== amount) throw new Error(`Only ${result['2xx']} of ${amount} were served`)
  return { cpu: (cpuTime(pids) - cpuBefore) / amount, rate: (amount * 1000) / (end - start) }
}

/** @param {number[]} numbers */
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1]

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))
cluster.setupPrimary({
  exec: `${import.meta.dirname}/server.mjs`,
  args: [],
  stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
})
cluster.on('exit', () => process.exit(1))
const product = JSON.stringify({ name: 'Teapot', price: 42, text: 'Short and stout. '.repeat(30) })
const upstream = await listen(createServer((_, response) => response.end(product)))
const env = { SESSION_SECRET: 'comparison', UPSTREAM_URL: `http://127.0.0.1:${upstream}` }
const redis = await startRedis()
const services = [
  await startService('memory', env),
  await startService('shmsync', env),
  await startService('redis', { ...env, REDIS_URL: redis.url }, [redis.pid]),
]

for (const service of services) {
  await measure(service, Number(options['warm-up']))
  service.latencies.reset()
}
// In turns, so that a slow spell of the machine falls on all alike.
for (let round = 0; round < Number(options.rounds); round++) {
  for (const service of services) {
    service.rounds.push(await measure(service, Number(options.requests)))
  }
}

const rows = services.map(({ stores, rounds, latencies }) => {
  const ratios = rounds.map(({ cpu }, round) => cpu / services[0].rounds[round].cpu)
  const row = {
    'server CPU µs a request': Math.round(median(rounds.map(({ cpu }) => cpu))),
    'CPU ÷ memory': Number(median(ratios).toFixed(2)),
    'requests a second': Math.round(median(rounds.map(({ rate }) => rate))),
    'p99 ms': Number((latencies.percentile(99) / 1000).toFixed(1)),
  }
  return [stores, row]
})
console.table(Object.fromEntries(rows))
for (const worker of Object.values(cluster.workers ?? {})) worker?.process.kill('SIGKILL')
process.exit()
