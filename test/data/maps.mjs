// What the tests of SharedMap share.
import { SharedMap } from 'shmsync'
import { afterTest } from '../support/index.mjs'

export const KIB = 1024
export const MIB = 1024 * KIB

export const makeMap = (space, options) =>
  space.make(
    (region) => region.map('map', options),
    () => new SharedMap(options),
  )

/** A peer whose functions find the map in `state.map`. */
export async function peerOf(space, map) {
  const peer = space.start()
  await peer.run(({ SharedMap, state }, handle) => {
    state.map = SharedMap.from(handle)
  }, map.handle)
  return peer
}

export const peersOf = (space, map, length) =>
  Promise.all(Array.from({ length }, () => peerOf(space, map)))

/** Stops `Date.now()`, which is a map's only clock, until the test ends. */
export function stopClock() {
  const clock = { now: 1_800_000_000_000 }
  const original = Date.now
  Date.now = () => clock.now
  afterTest(() => (Date.now = original))
  return clock
}

/** Sets `key-0`, `key-1` and so on until the map refuses, and returns how many it took. */
export function fill(map, value) {
  for (let count = 0; ; count++) {
    try {
      map.set(`key-${count}`, value)
    } catch (error) {
      if (error.code !== 'ERR_SYNC_REGION_FULL') throw error
      return count
    }
  }
}

/** Whole numbers below a bound, the same for the same seed. */
export function randomFrom(seed) {
  return (bound) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0
    return Math.floor((seed / 2 ** 32) * bound)
  }
}
