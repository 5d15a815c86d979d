// Scenarios for the allocator of bulk storage, and for the conversion of a file of format 1.
import assert from 'node:assert/strict'
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Region } from '../../dist/index.js'
import { auditStorage, isCommitUnfinished, sampleBytes } from '../samples/files.mjs'
import { sweepVictim, withRegion } from './objects.mjs'

/** A value of this many bytes or more has a block of its own, with no spare beside it. */
const UNIT = 6400
const textOf = (units) => String(units % 10).repeat(units * UNIT)
const store = (name, units) => ['use', ['value', name], 'store', textOf(units)]
const audit = (t) => auditStorage(readFileSync(t.path))

/** `allowed` gives the lengths, in units, that each value may have. No other byte may be stored. */
function assertStored(t, region, allowed) {
  let units = 0
  for (const [name, lengths] of Object.entries(allowed)) {
    const text = region.value(name).load()
    assert(lengths.map(textOf).includes(text), `${name} is torn or lost`)
    // A store frees the spare buffer that a dead writer may have filled.
    region.value(name).store(textOf(1))
    units++
  }
  assert.equal(audit(t).storedBytes, units * UNIT, 'a block has leaked')
}

/** The victim replaces one value, while another process allocates beside it. */
function replacing(name, before, after, prepare = () => {}) {
  return withRegion(`storage: ${name}`, async (t, region) => {
    region.value('own').store(textOf(before))
    prepare(region)
    await t.arm()
    await t.act(...store('own', after))
    t.begin(t.c, ...store('other', 9))
    await t.finish()
    await sweepVictim(t)
    const own = t.isKilled ? [before, after] : [after]
    assertStored(t, region, { own, other: [9] })
  })
}

/** Leaves a free extent on each side of the value's block. */
function surroundWithGaps(region) {
  for (const name of ['before', 'own', 'after', 'last']) region.value(name).store(textOf(4))
  for (const name of ['before', 'after']) region.delete(name)
  region.value('far').store(textOf(40))
  for (const name of ['far', 'last']) region.delete(name)
}

/** Kills a process at the first write of a store that leaves the file as `isReached` wants it. */
function killedWhen(isReached) {
  const passed = []
  return async (t) => {
    const dead = await t.doomed()
    for (;;) {
      await dead.call(...store('own', 2))
      const before = audit(t)
      await dead.call('arm', 'SIGSTOP', passed)
      const noticed = new Promise((resolve) => dead.once('notice', resolve))
      const storing = dead.call(...store('own', 3))
      const hit = await Promise.race([noticed, storing])
      assert(hit, 'no write of a store leaves the file so')
      if (isReached(readFileSync(t.path), before)) return t.kill(dead)
      passed.push(hit.point)
      await dead.resume()
      await storing
    }
  }
}

const hasNewBlock = (bytes, before) =>
  !isCommitUnfinished(bytes) && auditStorage(bytes).storedBytes > before.storedBytes

function clearingUp(name, isReached, call) {
  // The two sweeps of a scenario run at once.
  const kills = new Map()
  return withRegion(`storage: ${name}`, async (t, region) => {
    region.value('other').store(textOf(1))
    await kills.getOrInsertComputed(t.signal, () => killedWhen(isReached))(t)
    await t.arm()
    await t.act(...call(t))
    t.begin(t.c, ...store('other', 9))
    await t.finish()
    await sweepVictim(t)
    await t.a.call('open', t.path)
    assertStored(t, region, { own: [2, 3, 50], other: [9] })
  })
}

const allocatorScenarios = [
  withRegion('storage: the first block of a region', async (t, region) => {
    await t.arm()
    await t.act(...store('own', 20))
    t.begin(t.c, ...store('other', 9))
    await t.finish()
    await sweepVictim(t)
    if (t.isKilled && region.value('own').load() === null) region.value('own').store(textOf(20))
    region.delete('own')
    assertStored(t, region, { other: [9] })
    // That is the first rows, a few logs and the objects. The least growth is 16 KiB.
    assert(audit(t).otherBytes < 12_000, 'a growth of the heap has been lost')
  }),

  replacing('growing the file', 2, 50),
  replacing('splitting and merging extents', 4, 1, surroundWithGaps),
  clearingUp("finishing a dead thread's transaction", isCommitUnfinished, () => store('own', 50)),
  clearingUp("freeing a dead thread's block, before growing", hasNewBlock, () => store('own', 50)),
  clearingUp("freeing a dead thread's block, in its slot", hasNewBlock, (t) => ['open', t.path]),

  withRegion('storage: deleting a channel with many segments', async (t, region) => {
    for (let i = 0; i < 5; i++) region.channel('it').send(textOf(20))
    await t.arm()
    await t.act('remove', 'it')
    t.begin(t.c, ...store('other', 9))
    await t.finish()
    await sweepVictim(t)
    const { length } = region.channel('it')
    assert(length === 0 || (t.isKilled && length === 5))
    for (let i = 0; i < length; i++) assert.equal(region.channel('it').receive(), textOf(20))
    region.delete('it')
    assertStored(t, region, { other: [9] })
  }),

  withRegion('storage: storing in a value that is deleted meanwhile', async (t, region) => {
    await t.victim.call(...store('own', 2))
    await t.arm()
    await t.act(...store('own', 3))
    region.delete('own')
    await t.c.call(...store('other', 9))
    await t.finish()
    await t.a.call('open', t.path)
    await sweepVictim(t)
    region.delete('own') // a victim that had not yet asked for it has made a new one
    assertStored(t, region, { other: [9] })
  }),
]

/** Everything that a region holds. Its messages are gone afterwards. */
function contentsOf(path) {
  using region = Region.open(path)
  const channel = region.channel('channel')
  return {
    objects: region.inspect().objects,
    floats: [...region.array('floats', Float64Array, 3)],
    value: region.value('value').load(),
    messages: Array.from({ length: channel.length }, () => channel.receive()),
  }
}

/** A sample, alone in a folder. */
function placeSample(folder) {
  mkdirSync(folder)
  writeFileSync(join(folder, 'region'), sampleBytes(1))
  return join(folder, 'region')
}

let converted

const migrationScenario = {
  name: 'migration: converting the sample of format 1, with others opening it',
  async play(t) {
    converted ??= contentsOf(placeSample(`${t.path} undisturbed`))
    const path = placeSample(t.path)
    await t.arm()
    await t.act('open', path)
    for (const peer of [t.b, t.c]) t.begin(peer, 'open', path)
    // A stopped converter keeps the others waiting, since they have nothing to open yet.
    await t.finish({ mayHoldUp: true })
    const users = [t.b, t.c, ...(t.isKilled ? [] : [t.victim])]
    const marks = await Promise.all(users.map((peer) => peer.call('mark', 'marks', 2)))
    assert.equal(new Set(marks.map(String)).size, users.length, 'there are two regions')
    await Promise.all(users.map((peer) => peer.call('close')))
    await t.a.call('open', path)
    await t.a.call('remove', 'marks')
    assert.deepEqual(contentsOf(path), converted)
    assert.deepEqual(readdirSync(dirname(path)), ['region'])
  },
}

export const storageScenarios = [migrationScenario, ...allocatorScenarios]
