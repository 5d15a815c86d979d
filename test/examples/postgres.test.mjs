// Needs the throwaway server that .ci/steps/55-examples.sh starts. Each region plays one host.
import { KeyedMutex, TimeoutError } from 'shmsync'
import { expect, test } from 'vitest'
import { AdvisoryLocks } from '../../examples/postgres/advisory-locks.mjs'
import { afterTest, tempRegion, track, until, untilWaiting } from '../support/index.mjs'
import { dependency, range, start } from './support.mjs'

const pg = dependency('postgres', 'pg')
const host = process.env.SHMSYNC_TEST_PGHOST
if (!host) throw new Error('SHMSYNC_TEST_PGHOST is not set: run .ci/steps/55-examples.sh')
const config = { host, port: 5432, user: 'postgres', database: 'postgres' }
const env = { PGHOST: host, PGPORT: '5432', PGUSER: 'postgres', PGDATABASE: 'postgres' }

async function connect() {
  const client = new pg.Client(config)
  await client.connect()
  afterTest(() => client.end())
  return async (text) => (await client.query(text)).rows
}

function newHost() {
  const locks = new AdvisoryLocks(new KeyedMutex(), config)
  afterTest(() => locks.pool.end())
  return locks
}

const advisory = async (sql) =>
  (await sql("SELECT granted FROM pg_locks WHERE locktype = 'advisory' ORDER BY 1 DESC"))
    .map(({ granted }) => (granted ? 'held' : 'awaited'))
    .join()

const untilAdvisory = (sql, state) => until(async () => (await advisory(sql)) === state)

test.for([
  { name: 'one host', hosts: 1, flags: [], inDatabase: '' },
  { name: 'two hosts', hosts: 2, flags: ['--across-hosts'], inDatabase: 'held,awaited' },
])('invoices are consecutive on $name, though the holder is killed', async (scene) => {
  const sql = await connect()
  await sql('DROP TABLE IF EXISTS example_invoices')
  await sql('CREATE TABLE example_invoices (customer text, number integer)')
  // Whoever takes the lock first stops at its SELECT, until this transaction ends.
  await sql('BEGIN; LOCK example_invoices')

  const regions = range(1, scene.hosts).map(() => tempRegion())
  const programs = regions.flatMap(({ path }) =>
    range(1, 3).map(() => start('postgres/main.mjs', [...scene.flags, `--region=${path}`], env)),
  )
  const locals = regions.map((region) => region.keyedMutex('locks'))
  const waiting = (local) => local.inspect().waiters.filter(({ key }) => key === 'customer:acme')
  await until(() => locals.every((local) => waiting(local).length === 2))
  await untilAdvisory(sql, scene.inDatabase)
  await until(
    async () =>
      (await sql("SELECT FROM pg_locks WHERE locktype = 'relation' AND NOT granted")).length,
  )

  // One of these holds the lock, and any other is its host's waiter in the database.
  const owners = locals.map((local) => local.inspect().keys[0].owner.pid)
  await Promise.all(programs.filter(({ pid }) => owners.includes(pid)).map(({ kill }) => kill()))
  await sql('COMMIT')

  const survivors = programs.filter(({ pid }) => !owners.includes(pid))
  for (const { exited } of survivors) expect(await exited).toMatchObject({ code: 0, stderr: '' })
  const rows = await sql('SELECT number FROM example_invoices ORDER BY 1')
  expect(rows.map(({ number }) => number)).toEqual(range(1, scene.hosts * 2 * 10))
})

test('a wait that times out or is aborted leaves nothing behind', async () => {
  const sql = await connect()
  const [here, there] = [newHost(), newHost()]
  const guard = await there.locker('k').lockAsync()
  const locker = here.locker('k')
  for (const timeout of [0, 50]) {
    await expect(locker.lockAsync({ timeout })).rejects.toThrow(TimeoutError)
  }
  expect(await here.locker('other').withLockAsync(() => 1, { timeout: 0 })).toBe(1)

  const cancel = new AbortController()
  const aborted = track(locker.lockAsync({ signal: cancel.signal }))
  await untilAdvisory(sql, 'held,awaited')
  cancel.abort(new Error('no longer wanted'))
  await expect(aborted).rejects.toBe(cancel.signal.reason)
  await untilAdvisory(sql, 'held')
  expect(here.local.inspect().keys).toEqual([])

  const turns = range(1, 5).map((turn) => locker.withLockAsync(() => turn))
  await untilWaiting(here.local)
  await untilAdvisory(sql, 'held,awaited')
  await Promise.all([guard.unlock(), guard.unlock()])
  expect(await Promise.all(turns)).toEqual(range(1, 5))
  expect(await advisory(sql)).toBe('')
})

test('an error releases the lock, a lost connection is reported, and recover is refused', async () => {
  const sql = await connect()
  const locker = newHost().locker('k')
  await expect(locker.withLockAsync(() => JSON.parse(''))).rejects.toThrow(SyntaxError)
  expect(await advisory(sql)).toBe('')

  const disconnect = async () => {
    await sql("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'")
    await untilAdvisory(sql, '')
  }
  await expect(locker.withLockAsync(disconnect)).rejects.toThrow('was lost while held')
  await expect(locker.lockAsync({ recover() {} })).rejects.toThrow(TypeError)
  expect(await locker.withLockAsync(() => 'free', { timeout: 0 })).toBe('free')
})
