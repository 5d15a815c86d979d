// Makes one kind of call on a map, with keys that were drawn beforehand.
import { drawing, keyOf, type Spread, type Value, valueOf } from '../maps/load.js'
import { type Call, type Store, type StoreName, STORES } from '../maps/stores.js'
import type { Place, Player } from '../team/role.js'

export interface MapUser {
  role: 'map-user'
  store: StoreName
  call: Call
  value: Value
  entries: number
  spread: Spread
  /** Into how many parts the keys are cut, of which each member uses its own. */
  parts: number
  socket?: string | undefined
}

/** A power of two, and so many that a large map's keys do not fit the processor's caches. */
const DRAWN = 2 ** 19
const FILLED_TOGETHER = 5000

async function fill(store: Store, { entries, value }: MapUser): Promise<void> {
  const content = valueOf(value)
  const together = store.together ?? ((batch) => batch())
  for (let first = 0; first < entries; first += FILLED_TOGETHER) {
    const results: unknown[] = []
    together(() => {
      for (let index = first; index < Math.min(entries, first + FILLED_TOGETHER); index++)
        results.push(store.calls.set(keyOf(index), content))
    })
    if (store.depth) await Promise.all(results)
  }
}

function drawKeys({ entries, spread, parts }: MapUser, member: number): string[] {
  const draw = drawing(spread, entries / parts)
  const made = new Map<number, string>()
  const length = Math.min(DRAWN, 2 ** Math.ceil(Math.log2(entries * 16)))
  return Array.from({ length }, () =>
    made.getOrInsertComputed(draw() * parts + (member % parts), keyOf),
  )
}

export default async function mapUser(role: MapUser, place: Place): Promise<Player> {
  const store = await STORES[role.store]({ ...place, ...role })
  if (place.index === 0 || store.isPrivate) await fill(store, role)
  const keys = drawKeys(role, place.index)
  const mask = keys.length - 1
  const call = store.calls[role.call]
  const content = valueOf(role.value)
  const { stop } = place.arena
  let next = 0

  function check(result: unknown): void {
    if (role.call !== 'set' && (result ?? undefined) === undefined)
      throw new Error('a key is missing')
  }

  function callInTurn(): number {
    let done = 0
    let result
    for (; Atomics.load(stop, 0) === 0; done += 16) {
      for (let i = 0; i < 16; i++) result = call(keys[(next = (next + 1) & mask)]!, content)
      check(result)
    }
    return done
  }

  async function callTogether(depth: number): Promise<number> {
    const one = (): unknown => call(keys[(next = (next + 1) & mask)]!, content)
    let done = 0
    for (; Atomics.load(stop, 0) === 0; done += depth) {
      check(depth === 1 ? await one() : (await Promise.all(Array.from({ length: depth }, one)))[0])
    }
    return done
  }

  return {
    async play() {
      const operations = store.depth ? await callTogether(store.depth) : callInTurn()
      return { operations, writes: 0, waits: [] }
    },
  }
}
