// SharedMap under several threads at once: linearizability, and what Go asks of sync.Map.
import { describe, expect, test } from 'vitest'
import { isWindows, processes, spaces, until } from '../support/index.mjs'
import { KIB, makeMap, MIB, peerOf, peersOf, randomFrom } from './maps.mjs'

/** From the value before a call, and its argument: its result, and the value after. */
const MEANINGS = {
  get: (value) => [value, value],
  load: (value) => [value, value],
  has: (value) => [value !== null, value],
  set: (_, given) => [null, given],
  delete: (value) => [value !== null, null],
  take: (value) => [value, null],
  getOrInsert: (value, given) => [value ?? given, value ?? given],
  update: (value, given) => [value, given],
  increment: (value) => (typeof value === 'string' ? ['refused', value] : [value + 1, value + 1]),
}

/** Whether the calls on one key have an order that explains their results. Each list is one thread's. */
function isLinearizable(lists) {
  const seen = new Set()
  const pending = [{ next: lists.map(() => 0), value: null }]
  for (let state; (state = pending.pop());) {
    const calls = lists.map((list, thread) => list[state.next[thread]])
    if (calls.every((call) => call === undefined)) return true
    const firstEnd = Math.min(...calls.map((call) => call?.end ?? Infinity))
    calls.forEach((call, thread) => {
      if (!(call?.start < firstEnd)) return
      const [result, value] = MEANINGS[call.method](state.value, call.given)
      const next = state.next.with(thread, state.next[thread] + 1)
      const id = `${next} ${value}`
      if (result !== call.result || seen.has(id)) return
      seen.add(id)
      pending.push({ next, value })
    })
  }
  return false
}

test('the checker refuses a stale read, and allows it while the write is under way', () => {
  const set = { method: 'set', given: 1, result: null, start: 0, end: 2 }
  const get = { method: 'get', result: null, end: 4 }
  expect(isLinearizable([[set], [{ ...get, start: 3 }]])).toBe(false)
  expect(isLinearizable([[set], [{ ...get, start: 1 }]])).toBe(true)
})

/** Calls on a few keys, amid writes that keep the index growing and shrinking and the cleaner at work. */
function record({ state: { map }, cells }, handle, thread, plan) {
  const ticks = cells(handle)
  // A text is its name over and over, so a torn one has no name.
  const spell = (name) => name.repeat([1, 20, 300][parseInt(name) % 3])
  const nameOf = (value) => {
    if (typeof value !== 'string') return value ?? null
    const name = value.slice(0, value.indexOf(';') + 1)
    return value === spell(name) ? name : 'torn'
  }
  const perform = (method, key, value) => {
    if (method === 'set') return void map.set(key, value)
    if (method === 'getOrInsert') return map.getOrInsert(key, value)
    let old
    if (method === 'update') return (map.update(key, (seen) => ((old = seen), value)), old)
    return map[method](key)
  }
  Atomics.add(ticks, 1, 1)
  while (Atomics.load(ticks, 1) < 3);

  return plan.map(({ method, key, isNumber }, step) => {
    const other = `${thread}-${step % 400}`
    if (step % 800 < 400) map.set(other, 'filler')
    else map.delete(other)
    const given = isNumber ? step * 1000 + thread : `${step}/${thread};`
    const value = typeof given === 'string' ? spell(given) : given
    const start = Atomics.add(ticks, 0, 1)
    let result
    try {
      result = perform(method, key, value)
    } catch (error) {
      if (!/not a number/.test(error.message)) throw error
      return { method, key, start, end: Atomics.add(ticks, 0, 1), result: 'refused' }
    }
    return { method, key, given, start, end: Atomics.add(ticks, 0, 1), result: nameOf(result) }
  })
}

/** Each value is one letter, repeated a number of times that depends on the letter. */
function writeForEver({ state: { map } }) {
  for (let i = 0; ; i++) {
    const letter = i % 26
    map.set(`${i % 50}`, String.fromCharCode(97 + letter).repeat(1 + letter ** 3))
  }
}
const isWhole = (text) => text === text[0].repeat(1 + (text.charCodeAt(0) - 97) ** 3)

describe.for(spaces)('between $name', (space) => {
  test('histories are linearizable', async () => {
    const map = makeMap(space, { maxBytes: 256 * KIB })
    const { handle } = space.cells(2)
    const peers = await peersOf(space, map, 3)
    const methods = [...Object.keys(MEANINGS), 'load', 'load', 'increment']
    const random = randomFrom(1)
    const planOne = () => ({
      method: methods[random(methods.length)],
      key: `key-${random(3)}`,
      isNumber: random(2) === 1,
    })
    const histories = await Promise.all(
      peers.map((peer, thread) =>
        peer.run(record, handle, thread, Array.from({ length: 8000 }, planOne)),
      ),
    )
    for (const key of ['key-0', 'key-1', 'key-2']) {
      const lists = histories.map((calls) => calls.filter((call) => call.key === key))
      expect(isLinearizable(lists), key).toBe(true)
    }
  })

  test('no increment or update is lost, and one caller wins each insert and each take', async () => {
    const map = makeMap(space)
    const peers = await peersOf(space, map, 3)
    const everyone = (fn) => Promise.all(peers.map((peer, id) => peer.run(fn, id)))
    const winners = await everyone(({ state: { map } }, id) =>
      Array.from({ length: 3000 }, (_, i) => {
        map.increment('number')
        map.update('number', (sum) => sum + 1)
        map.update('object', ({ sum } = { sum: 0 }) => ({ sum: sum + 1 }))
        return map.getOrInsert(`${i}`, id)
      }),
    )
    expect([map.get('number'), map.get('object')]).toEqual([18_000, { sum: 9000 }])
    expect(winners).toEqual(Array(3).fill(winners[0]))
    const taken = await everyone(({ state: { map } }) =>
      Array.from({ length: 3000 }, (_, i) => i).filter((i) => map.take(`${i}`) !== undefined),
    )
    expect(taken.flat().sort((a, b) => a - b)).toEqual([...Array(3000).keys()])
  })

  test('a range gives every key that stays, and none twice, while others come and go', async () => {
    const map = makeMap(space, { maxBytes: 4 * MIB })
    const stay = Array.from({ length: 1000 }, (_, i) => `stays-${i}`)
    for (const key of stay) map.set(key, key)
    const peer = await peerOf(space, map)
    const churn = ({ state: { map } }) => {
      for (let round = 0; ; map.set('rounds', ++round)) {
        for (let i = 0; i < 8000; i++) map.set(`goes-${i}`, `goes-${i}`)
        for (let i = 0; i < 1000; i++) map.set(`stays-${i}`, `stays-${i}`)
        for (let i = 0; i < 8000; i++) map.delete(`goes-${i}`)
      }
    }
    peer.run(churn).catch(() => {})
    while (!(map.get('rounds') >= 5)) {
      const entries = [...map].filter(([key]) => key !== 'rounds')
      const keys = new Set(entries.map(([key]) => key))
      expect([keys.size, new Set(stay).isSubsetOf(keys)]).toEqual([entries.length, true])
      expect(entries.every(([key, value]) => key === value)).toBe(true)
    }
  })

  test('the body of a range may call anything, and a range that is left holds nothing', () => {
    const map = makeMap(space)
    for (let i = 0; i < 200; i++) map.set(`${i}`, i)
    map.keys().next()
    const visited = []
    map.forEach((value, key) => {
      if (typeof value !== 'number') return
      visited.push(value)
      map.delete(key)
      map.set(key, 'again').set(`new-${key}`, 'new')
      expect(map.keys().some((other) => other === key)).toBe(true)
    })
    expect(visited.sort((a, b) => a - b)).toEqual([...Array(200).keys()])
    let steps = 0
    for (const _ of map) if (steps++ === 0) map.clear()
    expect([steps, map.size]).toEqual([1, 0])
  })

  test('clearing amid writes and reads leaves whole values, and in the end nothing', async () => {
    const map = makeMap(space, { maxBytes: 4 * MIB })
    const peer = await peerOf(space, map)
    peer.run(writeForEver).catch(() => {})
    for (let seen = 0; seen < 600; map.clear()) {
      const values = [...map.values()]
      expect(values.every(isWhole)).toBe(true)
      seen += values.length
    }
    await peer.kill()
    map.clear()
    expect(map.inspect()).toMatchObject({ entries: 0, bytes: 0 })
  })
})

test.skipIf(isWindows)('a stopped writer holds up no read, and a killed one no write', async () => {
  const map = makeMap(processes, { maxBytes: 4 * MIB })
  const peer = await peerOf(processes, map)
  peer.run(writeForEver).catch(() => {})
  await until(() => map.size === 50)
  const keys = [...map.keys()]
  const timeoutOf = (key) => {
    try {
      map.expire(key, Infinity, { timeout: 20 })
    } catch (error) {
      return error
    }
  }
  // Stops it again and again, until it is caught with a latch.
  let error
  await until(() => {
    process.kill(peer.id.pid, 'SIGSTOP')
    error = keys.values().map(timeoutOf).find(Boolean)
    if (!error) process.kill(peer.id.pid, 'SIGCONT')
    return error
  })
  expect(error).toMatchObject({ code: 'ERR_SYNC_TIMEOUT', holder: peer.id })
  expect(keys.every((key) => isWhole(map.get(key)) && isWhole(map.load(key)))).toBe(true)
  expect([[...map].length, map.inspect().writers]).toEqual([50, [peer.id]])

  // Enough keys to meet the held shard. Only a running event loop can abort them.
  const signal = AbortSignal.timeout(30)
  const computed = await Promise.allSettled(
    Array.from({ length: 400 }, (_, i) => map.getOrComputeAsync(`new ${i}`, () => 1, { signal })),
  )
  expect(computed.map(({ reason }) => reason)).toContain(signal.reason ?? 'an abort')

  await peer.kill()
  for (let i = 0; i < 400; i++) map.delete(`new ${i}`)
  for (const key of keys) expect(isWhole(map.take(key))).toBe(true)
  expect(map.inspect()).toMatchObject({ entries: 0, bytes: 0, writers: [] })
})
