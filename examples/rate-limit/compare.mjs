// Requests a second of the service with each limiter, under autocannon on loopback. The three take
// turns, so that a change in the machine's load falls on all of them.
import { spawn } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import autocannon from 'autocannon'

const { values: options } = parseArgs({
  options: {
    rounds: { type: 'string', default: '3' },
    seconds: { type: 'string', default: '2' },
    workers: { type: 'string', default: '2' },
    connections: { type: 'string', default: '32' },
  },
})
for (const [name, value] of Object.entries(options)) {
  if (!/^[1-9]\d*$/.test(value)) throw new RangeError(`--${name} must be a whole number, 1 or more`)
}

// A limit that is never reached, so that all three send the same answers.
const folder = mkdtempSync(join(tmpdir(), 'rate-limit-'))
process.on('exit', () => rmSync(folder, { recursive: true }))
const config = join(folder, 'config.json')
writeFileSync(config, JSON.stringify({ windowMs: 60_000, clients: { k: { slot: 0, limit: 9e9 } } }))

/** @param {string} limiter */
async function start(limiter) {
  const program = fileURLToPath(new URL('server.mjs', import.meta.url))
  const flags = ['--port=0', `--config=${config}`, `--workers=${options.workers}`]
  const server = spawn(process.execPath, [program, ...flags, `--limiter=${limiter}`], {
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  process.on('exit', () => server.kill())
  let listening = 0
  for await (const line of createInterface(server.stdout)) {
    const url = /http:\S+/.exec(line)?.[0]
    if (url && ++listening === Number(options.workers)) {
      return { limiter, server, url, rates: /** @type {number[]} */ ([]) }
    }
  }
  throw new Error(`The service did not start with --limiter=${limiter}`)
}

/**
 * @param {string} url
 * @param {number} duration In seconds.
 */
async function measure(url, duration) {
  const connections = Number(options.connections)
  const headers = { 'x-api-key': 'k' }
  const result = await autocannon({ url, duration, connections, headers, sampleInt: 100 })
  const failed = result.errors + result.non2xx
  if (failed > 0) throw new Error(`${failed} requests to ${url} failed`)
  return result['2xx'] / result.duration
}

const services = await Promise.all(['none', 'shmsync', 'ipc'].map(start))
for (const { url } of services) await measure(url, 1) // to warm up
for (let round = 0; round < Number(options.rounds); round++) {
  for (const { url, rates } of services) rates.push(await measure(url, Number(options.seconds)))
}
for (const { server } of services) server.kill()

const rows = services.map(({ limiter, rates }) => [
  limiter,
  {
    'requests/s': Math.round(rates.reduce((sum, rate) => sum + rate) / rates.length),
    'slowest round': Math.round(Math.min(...rates)),
    'fastest round': Math.round(Math.max(...rates)),
  },
])
console.table(Object.fromEntries(rows))
