// getOrCompute and getOrComputeAsync.
import { SharedMap } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { spaces, tempRegion, until } from '../support/index.mjs'
import { coded } from '../support/stage.mjs'
import { fill, KIB, makeMap, peerOf, peersOf, stopClock } from './maps.mjs'

const never = () => expect.unreachable()

/** Leaves a peer computing `key` until it is sent the result, or 'throw'. */
async function startComputing(space, map, key) {
  const peer = await peerOf(space, map)
  const result = peer.run(
    ({ state, receive, send }, key) =>
      state.map.getOrComputeAsync(key, async () => {
        send('computing')
        const value = await receive()
        if (value === 'throw') throw new Error('failed')
        return value
      }),
    key,
  )
  result.catch(() => {})
  await peer.receive()
  return Object.assign(peer, { result })
}

describe.for(spaces)('between $name', (space) => {
  test('one caller computes, and the others wait for it in either way', async () => {
    const map = makeMap(space)
    const first = await startComputing(space, map, 'k')
    const [blocked] = await peersOf(space, map, 1)
    const results = [
      first.result,
      blocked.run(({ state }) => state.map.getOrCompute('k', () => 'own')),
      map.getOrComputeAsync('k', never),
      map.getOrComputeAsync('k', never),
    ]
    await until(() => map.inspect().waiters.length === 3)
    expect(map.inspect()).toMatchObject({ entries: 0, computing: [{ ...first.id, key: 'k' }] })
    expect([map.get('k'), map.has('k'), [...map], map.size]).toEqual([undefined, false, [], 0])
    expect(map.getOrCompute('other', (key) => key)).toBe('other')
    first.send({ page: 1 })
    expect(await Promise.all(results)).toEqual(Array(4).fill({ page: 1 }))
    expect(map.get('k')).toEqual({ page: 1 })
  })

  test.for([
    ['throws', (peer) => peer.send('throw')],
    ['dies', (peer) => peer.kill()],
  ])('if it %s, a waiter runs its own', async ([, fail]) => {
    const map = makeMap(space)
    const first = await startComputing(space, map, 'k')
    const waiter = map.getOrComputeAsync('k', () => 'own')
    await fail(first)
    expect([await waiter, map.get('k')]).toEqual(['own', 'own'])
  })

  test('a waiter can give up, and is told who computes', async () => {
    const map = makeMap(space)
    const first = await startComputing(space, map, 'k')
    expect(() => map.getOrCompute('k', never, { timeout: 5 })).toThrow(
      expect.objectContaining({ code: 'ERR_SYNC_TIMEOUT', holder: first.id }),
    )
    const signal = AbortSignal.timeout(5)
    await expect(map.getOrComputeAsync('k', never, { signal })).rejects.toThrow(/aborted/)
  })

  test("a dead caller's placeholder gives its room back", async () => {
    const map = makeMap(space, { maxBytes: 64 * KIB })
    await (await startComputing(space, map, 'k')).kill()
    expect(map.inspect().bytes).toBeGreaterThan(0)
    const now = Date.now()
    stopClock().now = now + 2000
    fill(map, 'x')
    for (const key of map.keys()) map.delete(key)
    expect(map.inspect().bytes).toBe(0)
  })
})

test.for([
  ['set', (map) => map.set('k', 'set'), 'set'],
  ['set and deleted', (map) => map.set('k', 'set').delete('k'), undefined],
  ['deleted', (map) => map.delete('k'), undefined],
  ['taken', (map) => map.take('k'), undefined],
  ['incremented', (map) => map.increment('k'), 1],
  ['cleared', (map) => map.clear(), undefined],
])('if the key is %s meanwhile, the result is not stored', ([, write, left]) => {
  const map = new SharedMap()
  expect(map.getOrCompute('k', () => (write(map), 'stale'))).toBe('stale')
  expect(map.get('k')).toBe(left)
})

test('a slow result is stored, however much is written and evicted meanwhile', () => {
  const clock = stopClock()
  const map = new SharedMap({ maxBytes: 64 * KIB, evict: true })
  const slowly = () => {
    for (let i = 0; i < 20_000; i++, clock.now++) map.set(`${i}`, i)
    return 'done'
  }
  map.getOrCompute('k', slowly, { ttl: 50 })
  expect([map.get('k'), map.expiresAt('k')]).toEqual(['done', clock.now + 50])
})

test('a failure leaves nothing behind, and a blocking call that could only hang throws', () => {
  const map = new SharedMap()
  expect(() => map.getOrCompute('k', () => map.getOrCompute('k', never))).toThrow(coded('DEADLOCK'))
  expect(map.inspect()).toMatchObject({ bytes: 0, computing: [] })
})

test('a map that is computing cannot be deleted, nor its region closed', () => {
  const region = tempRegion()
  region.map('map').getOrCompute('k', () => {
    expect(() => region.delete('map')).toThrow(coded('REGION_IN_USE'))
    expect(() => region.close()).toThrow(coded('REGION_IN_USE'))
    return 1
  })
  expect(region.delete('map')).toBe(true)
})
