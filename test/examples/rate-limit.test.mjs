import { renameSync, writeFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { startProcess, tempPath, tempRegion, until, untilWaiting } from '../support/index.mjs'
import { ascending, dependency, range, start } from './support.mjs'

const autocannon = dependency('rate-limit', 'autocannon')
const CONNECTIONS = 8
const SERVES = /Worker (\d+) serves (\S+) from (.+)/
const HOUR = 3_600_000

async function startService(limits, { limiter = 'shmsync' } = {}) {
  const file = tempPath('config.json')
  function write(text) {
    writeFileSync(`${file}.new`, text)
    renameSync(`${file}.new`, file)
  }
  function configure(limits, windowMs = HOUR) {
    const clients = Object.entries(limits).map(([key, limit], slot) => [key, { slot, limit }])
    write(JSON.stringify({ windowMs, clients: Object.fromEntries(clients) }))
  }
  configure(limits)
  const flags = ['--port=0', '--workers=3', `--config=${file}`, `--limiter=${limiter}`]
  const server = start('rate-limit/server.mjs', flags)
  const [[, , url, path]] = await server.printed(SERVES, 3)

  /** Sends `amount` requests, and gives the answers to those that were let through. */
  async function load(key, amount, onAnswer = () => {}) {
    const answers = []
    let refused = 0
    function onResponse(status, body) {
      if (status === 200) onAnswer(answers.push(JSON.parse(body)))
      if (status === 429) refused++
    }
    const requests = [{ headers: { 'x-api-key': key }, onResponse }]
    await autocannon({ url, amount, connections: CONNECTIONS, requests, sampleInt: 50 })
    return { answers, refused, remaining: ascending(answers.map((answer) => answer.remaining)) }
  }
  return { server, url, path, write, configure, load }
}

test.for(['shmsync', 'ipc'])('each client gets exactly its limit, by %s', async (limiter) => {
  const { load } = await startService({ a: 700, b: 300 }, { limiter })
  const [a, b] = await Promise.all([load('a', 1000), load('b', 1000)])
  expect(a).toMatchObject({ remaining: range(0, 699), refused: 300 })
  expect(b).toMatchObject({ remaining: range(0, 299), refused: 700 })
  expect(new Set(a.answers.map(({ worker }) => worker)).size).toBeGreaterThan(1)
})

test('the limit holds while a worker, and a holder of the lock, are killed', async () => {
  const { server, path, configure, load } = await startService({ a: 1000 })
  const mutex = tempRegion(path).mutex('limiter')
  const holder = startProcess()
  await holder.run(({ Region }, path) => Region.open(path).mutex('limiter').lock(), path)

  const loading = load('a', 2400)
  await untilWaiting(mutex, 3)
  const victim = mutex.inspect().waiters[0].pid
  process.kill(victim, 'SIGKILL')
  await until(() => mutex.inspect().waiters.every(({ pid }) => pid !== victim))
  await holder.kill()
  expect((await loading).remaining).toEqual(range(0, 999))
  await server.printed(SERVES, 4)

  configure({ a: 1100 })
  await server.printed(/Reloaded/)
  expect(await load('a', 400)).toMatchObject({ remaining: range(0, 99), refused: 300 })
})

test('a worker killed in full flow costs at most the answers that it owed', async () => {
  const { server, load } = await startService({ a: 1000 })
  const [[, pid]] = server.matches(SERVES)
  const kill = (answers) => answers === 300 && process.kill(Number(pid), 'SIGKILL')
  const { remaining, refused } = await load('a', 2400, kill)
  expect(new Set(remaining).size).toBe(remaining.length)
  expect(remaining.length).toBeLessThanOrEqual(1000)
  expect(remaining.length).toBeGreaterThanOrEqual(1000 - CONNECTIONS)
  expect(refused).toBeGreaterThan(0)
  await server.printed(SERVES, 4)
})

test('a bad config is left out, and a good one reaches every worker', async () => {
  const { server, url, write, configure, load } = await startService({ a: 5 })
  const status = async (key) => (await fetch(url, { headers: { 'x-api-key': key } })).status
  write('{ "windowMs": ')
  await server.printed(/Kept the old config/)
  expect(await Promise.all(['a', 'b', 'constructor'].map(status))).toEqual([200, 401, 401])

  configure({ a: 5, b: 80 })
  await server.printed(/Reloaded/)
  expect((await load('b', 80)).remaining).toEqual(range(0, 79))

  configure({ a: 5, b: 80, c: 1 }, 1)
  await server.printed(/Reloaded/, 2)
  expect(await status('c')).toBe(200)
  await sleep(5)
  expect(await status('c')).toBe(200) // in a new window
})

test('the comparison reports a rate for each limiter', async () => {
  const flags = ['--rounds=1', '--seconds=1', '--workers=1']
  const { lines, ...end } = await start('rate-limit/compare.mjs', flags).exited
  expect(end).toEqual({ code: 0, stderr: '' })
  const rows = lines.flatMap((line) => /(\w+) +│ +\d+ /.exec(line)?.[1] ?? [])
  expect(rows).toEqual(['none', 'shmsync', 'ipc'])
})
