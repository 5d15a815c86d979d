// Scenarios for SharedMap. The victim makes a few writes to a map that has been brought to the brink
// of growing, cleaning or evicting. Wherever it is hit, the map must be as it was after some of them.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { isDeepStrictEqual } from 'node:util'
import { Region } from '../../dist/index.js'

/** So small that the map has one shard, and fills in the same way whatever its seed. */
const MAX_BYTES = 2 ** 16
/** Values of these lengths share a segment, and have one to themselves. */
const [SMALL, LARGE] = [180, 3000]
const text = (letter, length = SMALL) => letter.repeat(length)
const range = (length) => [...Array(length).keys()]

/** What each of the victim's calls does to a Map. */
const MEANINGS = {
  set: (map, key, value, { ttl } = {}) => (ttl === 0 ? map.delete(key) : map.set(key, value)),
  getOrCompute: (map, key, value) => map.getOrInsert(key, value),
  update: (map, key, value) => map.set(key, value),
  increment: (map, key) => map.set(key, (map.get(key) ?? 0) + 1),
  expire: (map, key) => map.delete(key),
  delete: (map, key) => map.delete(key),
  clear: (map) => map.clear(),
  get: () => {},
}

function statesThrough(first, calls) {
  const map = new Map(first)
  return [
    first,
    ...calls.map(([method, ...args]) => (MEANINGS[method](map, ...args), new Map(map))),
  ]
}

/** Reads every way. `load` has cached the values from before the victim began. */
function assertIsOneOf(map, states, mayEvict) {
  const seen = new Map(map)
  for (const key of new Set(states.flatMap((state) => [...state.keys()])))
    assert.equal(map.load(key), seen.get(key), `load and a range differ on ${key}`)
  const isEvicted = (key) => mayEvict && !seen.has(key) && !key.startsWith('hot')
  const matches = (state) =>
    isDeepStrictEqual(seen, new Map([...state].filter(([key]) => !isEvicted(key))))
  assert(states.some(matches), `it holds ${[...seen.keys()].join()}`)
}

/** An empty shard keeps only its list of segments, which has 3 × 2ⁿ rows of 40 bytes. */
function assertNothingLeaked(map) {
  for (const key of map.keys()) map.delete(key)
  assert.equal(map.set('last', 1).get('last'), 1)
  map.clear()
  const { entries, bytes, storedBytes } = map.inspect()
  assert.deepEqual({ entries, bytes }, { entries: 0, bytes: 0 })
  const listSizes = range(12).map((n) => Math.ceil((8 + 120 * 2 ** n) / 64) * 64)
  assert(listSizes.includes(storedBytes), `${storedBytes} bytes are still stored`)
}

/** `prepare` returns the victim's calls. `reaches` says whether they did what the scenario is for. */
function scenario(name, prepare, { evict = false, reaches = () => true } = {}) {
  async function play(t) {
    const region = Region.open(t.path)
    const map = region.map('map', { maxBytes: MAX_BYTES, evict })
    const calls = await prepare(map, t, region)
    const states = statesThrough(new Map(map), calls)
    if (!evict) for (const key of states[0].keys()) map.load(key)
    const before = map.inspect()
    await t.victim.call('useMap', [])
    await t.arm()
    await t.act('useMap', calls)
    await t.outlast({ isDone: () => (assertIsOneOf(map, states, evict), true) })
    assertIsOneOf(map, t.isKilled ? states : states.slice(-1), evict)
    if (!t.hit) assert(reaches(before, map.inspect()), 'it missed the step that it is for')
    assert(map.size >= [...map].length)
    // A new member takes the dead one's slot, and so frees the blocks that it had not linked.
    if (t.isKilled) await t.doomed('heir')
    assertNothingLeaked(map)
    region.close()
  }
  return { name: `map: ${name}`, parts: [], play }
}

function fill(map, count, options) {
  for (const i of range(count)) map.set(`key ${i}`, text('a'), options)
}

/** How many entries a map takes before its index is next rebuilt, once it has `least`. */
function brinkAfter(region, least) {
  const trial = region.map('trial', { maxBytes: MAX_BYTES })
  trial.set('0', 0)
  region.map('trial', { maxBytes: 2 ** 20, resize: true })
  for (let count = 1, stored = 0; ; count++) {
    const before = stored
    stored = trial.set(`${count}`, 0).inspect().storedBytes
    if (count > least && stored - before > 8192) return count
  }
}
let entriesBeforeSplit

const writesBeforeCommit = []

/** Kills a process that has deleted a key, and has yet to count that. */
async function killAtCommit(t, map, key) {
  const writer = await t.doomed()
  await writer.call('useMap', [])
  for (;;) {
    await writer.call('arm', 'SIGSTOP', writesBeforeCommit)
    const stopped = once(writer, 'notice')
    const deleted = writer.call('useMap', [['delete', key]])
    const [{ point }] = await stopped
    if (!map.has(key)) return t.kill(writer)
    writesBeforeCommit.push(point)
    await writer.resume()
    await deleted
    map.set(key, 1)
  }
}

const hasShrunk = (before, after) => after.entries < before.entries

export const mapScenarios = [
  scenario('the first write', () => [['set', 'key', text('a')]]),

  scenario('each kind of write', (map) => {
    map.set('key', text('a')).set('number', 1).set('doomed', 1).set('due', 1)
    return [
      ['set', 'key', text('b', 10)],
      ['update', 'key', text('c', 10)],
      ['increment', 'number'],
      ['increment', 'new number'],
      ['expire', 'due', 0],
      ['delete', 'doomed'],
      ['getOrCompute', 'computed', text('d', 10)],
    ]
  }),

  scenario('replacing a large value', (map) => {
    for (const key of ['a', 'b', 'key']) map.set(key, text('a', LARGE))
    return [['set', 'key', text('b', LARGE)]]
  }),

  scenario('splitting a table', (map, _, region) => {
    entriesBeforeSplit ??= brinkAfter(region, 3000)
    map.set('0', 0)
    region.map('map', { maxBytes: 2 ** 20, resize: true })
    for (const i of range(entriesBeforeSplit)) map.set(`${i}`, 0)
    return [['set', 'one more', 0]]
  }),

  scenario(
    'compacting',
    (map) => {
      fill(map, 40)
      for (const i of range(40)) if (i % 4 !== 0) map.delete(`key ${i}`)
      // The first opens a segment, and each then takes one step of cleaning.
      return [['set', 'new', text('b')], ...range(3).map(() => ['increment', 'number'])]
    },
    { reaches: (before, after) => after.storedBytes < before.storedBytes },
  ),

  scenario(
    'dropping expired entries from a full map',
    (map) => {
      fill(map, 240)
      for (const i of range(6)) map.expire(`key ${i}`, 0)
      return [['set', 'new', text('b', 1400)]]
    },
    { reaches: hasShrunk },
  ),

  scenario(
    'counting a read, and evicting',
    (map) => {
      map.set('hot and large', text('h', 300)).set('hot', text('h'))
      map.get('hot')
      map.get('hot and large')
      fill(map, 240)
      return [
        ['get', 'key 100'],
        ['set', 'new', text('b', 1400)],
        ['set', 'newer', text('b', 1400)],
        ['set', 'newest', text('b', 1400)],
      ]
    },
    { evict: true, reaches: (_, after) => after.evictions > 0 },
  ),

  scenario('clearing', (map) => {
    fill(map, 6)
    return [['clear']]
  }),

  scenario('repairing after a writer that died', async (map, t) => {
    fill(map, 6)
    await killAtCommit(t, map, 'key 0')
    return [['increment', 'number']]
  }),
]
