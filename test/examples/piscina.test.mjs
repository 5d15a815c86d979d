import { Once, RWMutex } from 'shmsync'
import { expect, test } from 'vitest'
import { createPool } from '../../examples/piscina/pool.mjs'
import { afterTest, startWorker, track, until, untilWaiting } from '../support/index.mjs'
import { range, serve, start } from './support.mjs'

const PRODUCTS = 1000
const everything = range(0, PRODUCTS - 1)

/** A pool whose nth download makes every price n. A download that `stalls` gets no answer. */
async function startPool(stalls = () => false) {
  const source = { downloads: 0 }
  const url = await serve((_, response) => {
    if (stalls(++source.downloads)) return
    response.setHeader('connection', 'close')
    response.end(JSON.stringify(Array(PRODUCTS).fill(source.downloads)))
  })
  const pool = createPool(url, PRODUCTS)
  afterTest(() => pool.destroy(), { early: true })
  const quote = (signal) => track(pool.run(everything, { name: 'quote', signal }))
  const quotes = () => Promise.all(range(1, 20).map(() => quote()))
  return { source, shared: pool.options.workerData, quote, quotes }
}

test('the table is filled once, though the first worker to try is terminated', async () => {
  const { source, shared, quote, quotes } = await startPool((download) => download === 1)
  const cancel = new AbortController()
  const first = quote(cancel.signal)
  await until(() => source.downloads === 1)
  const rest = quotes()
  await untilWaiting(Once.from(shared.filled), 2)

  cancel.abort()
  await expect(first).rejects.toThrow(/aborted/)
  expect(await rest).toEqual(Array(20).fill(2 * PRODUCTS))
  expect(source.downloads).toBe(2)
})

test('no quote sees the table that a terminated writer left half written', async () => {
  const { source, shared, quote, quotes } = await startPool()
  expect(await quote()).toBe(PRODUCTS)
  const writer = startWorker()
  await writer.run(({ RWMutex }, { lock, prices }) => {
    RWMutex.from(lock).lock()
    prices.fill(99, 0, prices.length / 2)
  }, shared)
  const totals = quotes()
  await untilWaiting(RWMutex.from(shared.lock), 3)

  await writer.kill()
  expect(await totals).toEqual(Array(20).fill(2 * PRODUCTS))
  expect(source.downloads).toBe(2)
})

test('the demonstration sees only whole tables', async () => {
  expect(await start('piscina/main.mjs').exited).toEqual({
    code: 0,
    stderr: '',
    lines: ['Totals seen: 100, 200', 'Downloads: 2'],
  })
})
