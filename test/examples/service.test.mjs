// The service under a real PM2 in cluster mode, with a home of its own.
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { request } from 'node:http'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { setTimeout } from 'node:timers/promises'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { afterTest, packageRoot, tempDir, tempPath, tempRegion, until } from '../support/index.mjs'
import { ascending, range, serve, start } from './support.mjs'

const FOLDER = join(packageRoot, 'examples/service')
const INSTANCES = 3
const CLIENTS = 12
const SLOW = { timeout: 120_000 }

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

/** Counts calls, and the most that were open at once. While `gate` is set, it answers none. */
async function startUpstream() {
  const upstream = { calls: [], open: new Set(), peak: 0, dead: new Set(), gate: undefined }
  upstream.url = await serve(async ({ url, headers }, response) => {
    const call = { url, pid: Number(headers['user-agent'].split('/')[1]) }
    upstream.calls.push(call)
    upstream.open.add(call)
    // The connections of a killed instance are closed, whether or not that has been read yet.
    const live = [...upstream.open].filter(({ pid }) => !upstream.dead.has(pid))
    upstream.peak = Math.max(upstream.peak, live.length)
    await (upstream.gate ?? setTimeout(5))
    upstream.open.delete(call)
    response.end(JSON.stringify({ url }))
  })
  return upstream
}

async function startService(settings = {}) {
  const upstream = await startUpstream()
  const home = tempDir()
  const port = await freePort()
  const region = tempPath()
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    PM2_HOME: home,
    // With these, PM2 asks no server for news of its versions, and starts no monitoring agent.
    PM2_NO_INTERACTION: 'true',
    PM2_DISCRETE_MODE: 'true',
    PM2_DISABLE_VERSION_CHECK: 'true',
    PORT: String(port),
    REGION: region,
    SESSION_SECRET: 'test',
    UPSTREAM_URL: upstream.url,
    UPSTREAM_BOUND: '4',
    ...settings,
  }
  const node = (...args) => promisify(execFile)(process.execPath, args, { cwd: FOLDER, env })
  const pm2 = (...args) => node('node_modules/pm2/bin/pm2', ...args)
  const read = (folder) =>
    readdirSync(join(home, folder)).flatMap((file) => {
      try {
        return readFileSync(join(home, folder, file), 'utf8')
      } catch (error) {
        if (error.code !== 'ENOENT') throw error
        return [] // PM2 removes the pid file of an instance that has ended
      }
    })
  const pids = () => read('pids').map(Number)

  /** Waits until every instance has logged that it uses this limit. */
  function untilAllUse(limit) {
    const uses = (pid) => read('logs').join('').includes(`Instance ${pid} uses {"limit":${limit},`)
    return until(
      () => pids().filter(uses).length === INSTANCES,
      () => read('logs').join('\n'),
    )
  }

  /** Each request has a connection of its own, so PM2 deals them among the instances. */
  async function ask(method, path, { cookie = '', from = '127.0.0.1' } = {}) {
    const options = { host: '127.0.0.1', localAddress: from, port, method, path, agent: false }
    const [response] = await once(request({ ...options, headers: { cookie } }).end(), 'response')
    const { statusCode: status, headers } = response
    return {
      ...(status === 200 ? await json(response) : void response.resume()),
      status,
      remaining: Number(headers['x-ratelimit-remaining']),
      cookie: headers['set-cookie']?.[0].split(';')[0],
    }
  }

  const setLimit = (limit) => node('configure.mjs', 'limit', String(limit))
  afterTest(() => pm2('kill'), { early: true })
  await setLimit(1e6)
  await pm2('start', 'ecosystem.config.cjs')
  await untilAllUse(1e6)
  return { upstream, region, env, pm2, pids, ask, setLimit, untilAllUse }
}

/** Calls `send` `count` times, from several clients at once. */
async function load(count, send) {
  const numbers = range(1, count).values()
  const answers = []
  const client = async () => {
    for (const number of numbers) answers.push(await send(number))
  }
  await Promise.all(range(1, CLIENTS).map(client))
  return answers
}

const instancesOf = (answers) => new Set(answers.flatMap(({ instance }) => instance ?? []))

async function expectOneCallForAStampede({ upstream, ask, region }) {
  const { promise, resolve } = Promise.withResolvers()
  upstream.gate = promise
  const stampede = Promise.all(range(1, 60).map(() => ask('GET', '/products/7')))
  const filling = tempRegion(region).keyedMutex('filling')
  const waiting = () => filling.inspect().waiters.reduce((sum, { queued }) => sum + 1 + queued, 0)
  await until(() => waiting() === 59)
  resolve((upstream.gate = undefined))
  const answers = await stampede
  expect(answers.map(({ product }) => product.url)).toEqual(Array(60).fill('/products/7'))
  expect(instancesOf(answers).size).toBe(INSTANCES)
  expect(upstream.calls.filter(({ url }) => url === '/products/7')).toHaveLength(1)
}

async function expectAnExactLimit({ ask, setLimit, untilAllUse }) {
  await setLimit(150)
  await untilAllUse(150)
  const from = (address) => load(200, () => ask('GET', '/products/7', { from: address }))
  for (const answers of await Promise.all(['127.0.0.2', '127.0.0.3'].map(from))) {
    const served = answers.filter(({ status }) => status === 200)
    expect(ascending(served.map(({ remaining }) => remaining))).toEqual(range(0, 149))
    expect(answers.filter(({ status }) => status === 429)).toHaveLength(50)
    expect(instancesOf(served).size).toBe(INSTANCES)
  }
}

/** A client whose cart and whose count of requests must both go on from where they were. */
function shopperOf({ ask }) {
  let cookie
  let count = 0
  return async function expectToBeKnown() {
    for (let i = 0; i < 2 * INSTANCES; i++) {
      const answer = await ask('POST', '/cart/1', { cookie, from: '127.0.0.4' })
      cookie ??= answer.cookie
      count++
      expect(answer).toMatchObject({ cart: { 1: count }, remaining: 1e6 - count })
    }
  }
}

test('it stays right through a kill, a reload and a restart', SLOW, async () => {
  const service = await startService()
  const { upstream, pm2, pids, ask, untilAllUse } = service
  const expectToBeKnown = shopperOf(service)
  let nextProduct = 1000
  const miss = () => ask('GET', `/products/${nextProduct++}`)

  /** Misses the cache from many clients until `action` ends. Gives the answers and the failures. */
  async function underLoad(action) {
    let isOver = false
    const outcomes = []
    const client = async () => {
      while (!isOver) outcomes.push(await miss().catch((error) => ({ error })))
    }
    const clients = range(1, CLIENTS).map(client)
    await action().finally(() => (isOver = true))
    await Promise.all(clients)
    const answers = outcomes.filter(({ error }) => !error)
    expect(answers.filter(({ status }) => status !== 200)).toEqual([])
    expect(new Set(answers.map(({ remaining }) => remaining)).size).toBe(answers.length)
    return outcomes.length - answers.length
  }

  /** With the upstream held, exactly `bound` calls get through, and the other clients wait. */
  async function expectBound(bound, whileHeld = async () => {}) {
    const permits = tempRegion(service.region).semaphore('upstream')
    const { promise, resolve } = Promise.withResolvers()
    upstream.gate = promise
    const asked = Promise.allSettled(range(1, CLIENTS).map(miss))
    const waiting = () => permits.inspect().waiters.reduce((sum, { queued }) => sum + 1 + queued, 0)
    await until(() => upstream.open.size === bound && waiting() === CLIENTS - bound)
    await whileHeld()
    resolve((upstream.gate = undefined))
    await asked
  }

  await expectToBeKnown()
  await expectOneCallForAStampede(service)

  // The victim holds a permit and a key, and others wait for its permit.
  await expectBound(4, () => {
    const [{ pid }] = upstream.open
    upstream.dead.add(pid)
    process.kill(pid, 'SIGKILL')
    return until(() => !pids().includes(pid))
  })
  await underLoad(() => untilAllUse(1e6))
  await expectBound(4)
  expect(upstream.peak).toBe(4)
  await expectToBeKnown()

  const before = pids()
  service.env.UPSTREAM_BOUND = '2'
  await underLoad(() => pm2('reload', 'ecosystem.config.cjs', '--update-env'))
  await untilAllUse(1e6)
  expect(pids().filter((pid) => before.includes(pid))).toEqual([])
  expect(upstream.peak).toBe(4)
  upstream.peak = 0
  await expectBound(2)
  await load(60, miss)
  expect(upstream.peak).toBe(2)
  await expectToBeKnown()

  await pm2('stop', 'shop')
  await pm2('start', 'shop')
  await untilAllUse(1e6)
  await expectToBeKnown()
  await expectAnExactLimit(service)
})

test('with the Redis stores in their place, it gives the same answers', SLOW, async () => {
  const port = String(await freePort())
  const flags = ['--bind', '127.0.0.1', '--port', port, '--save', '', '--dir', tempDir()]
  const redis = spawn('redis-server', flags)
  afterTest(() => void redis.kill('SIGKILL'))
  let log = ''
  redis.stdout.on('data', (text) => (log += text))
  await until(() => log.includes('Ready to accept'))

  const service = await startService({ STORES: 'redis', REDIS_URL: `redis://127.0.0.1:${port}` })
  await shopperOf(service)()
  await expectOneCallForAStampede(service)
  await expectAnExactLimit(service)
  const names = tempRegion(service.region)
    .inspect()
    .objects.map(({ name }) => name)
  expect(names.sort()).toEqual(['config', 'filling', 'upstream'])
})

test('the comparison reports on each kind of store', SLOW, async () => {
  const flags = ['--rounds=1', '--requests=200', '--warm-up=200', '--instances=1']
  const { lines, ...end } = await start('service/compare.mjs', flags).exited
  expect(end).toEqual({ code: 0, stderr: '' })
  const rows = lines.flatMap((line) => /(\w+) +│ +\d+/.exec(line)?.[1] ?? [])
  expect(rows).toEqual(['memory', 'shmsync', 'redis'])
})
