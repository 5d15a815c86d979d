// Peers that each use one primitive, for the tests of what that primitive alone promises.

import { expect } from 'vitest'
import { homes } from './homes.mjs'
import { useStage } from './stage.mjs'
import { until } from './wait.mjs'

const { borrow } = useStage()

/** Cases for `test.for`. `suffix` turns a blocking method's name into that way's. */
export const homesAndWays = homes.flatMap((home) => [
  { home, suffix: '', title: `${home.name}, blocking` },
  { home, suffix: 'Async', title: `${home.name}, async` },
])

/** Gives `peer` its own object for `primitive`, as `state.it`. A Cond's lock must be exclusive. */
export function point(peer, primitive) {
  const open = (tools, ...handles) => {
    const from = (handle, locker) => handle && tools[handle.shmsync].from(handle, locker)
    tools.state.it = from(handles[0], from(handles[1]))
    tools.state.guards = []
  }
  return peer.run(open, primitive.handle, primitive.locker?.handle)
}

/**
 * Borrows a peer that has `primitive` as `state.it`. Its `call(method, ...args)` calls a method
 * there, and keeps a guard that comes back in `state.guards`.
 */
export async function remote(home, primitive) {
  const peer = borrow(home)
  await point(peer, primitive)
  const call = async ({ state }, method, args) => {
    const result = await state.it[method](...args)
    if (typeof result?.unlock !== 'function') return result
    state.guards.push(result)
  }
  return Object.assign(peer, { call: (method, ...args) => peer.run(call, method, args) })
}

export function remotes(count, home, primitive) {
  return Promise.all(Array.from({ length: count }, () => remote(home, primitive)))
}

/** A waiter that has not answered its turn in this time may be skipped. */
export const LAPSE_MS = 3

/**
 * Checks the order in which waiters get in. `round` queues them, and resolves to `{ open, turns }`:
 * a function that lets them go, and for each waiter, in the right order, a promise of the
 * `process.hrtime.bigint()` at which it was inside. Those in a nested array may go in any order.
 *
 * Order holds only among waiters that are able to run, so a round proves nothing if the system kept
 * one off the processor for long enough to be skipped. Any quicker overtaking is a failure.
 */
export function expectOrder(round) {
  return until(async () => {
    const { open, turns } = await round()
    const openedAt = process.hrtime.bigint()
    await open()
    const groups = await Promise.all(turns.map((turn) => Promise.all([turn].flat())))
    const overtakers = groups.flatMap((group, index) => {
      const earlier = groups.slice(0, index).flat()
      return group.filter((time) => earlier.some((other) => time < other))
    })
    for (const time of overtakers) expect(Number(time - openedAt) / 1e6).toBeGreaterThan(LAPSE_MS)
    return overtakers.length === 0
  })
}
