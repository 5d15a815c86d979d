// Peers that each use one primitive, for the tests of what that primitive alone promises.

import { expect } from 'vitest'
import { spaces } from './spaces.mjs'
import { useStage } from './stage.mjs'

const { borrow } = useStage()

/** Cases for `test.for`. `suffix` turns a blocking method's name into that way's. */
export const spacesAndWays = spaces.flatMap((space) => [
  { space, suffix: '', title: `${space.name}, blocking` },
  { space, suffix: 'Async', title: `${space.name}, async` },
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
export async function remote(space, primitive) {
  const peer = borrow(space)
  await point(peer, primitive)
  const call = async ({ state }, method, args) => {
    const result = await state.it[method](...args)
    if (typeof result?.unlock !== 'function') return result
    state.guards.push(result)
  }
  return Object.assign(peer, { call: (method, ...args) => peer.run(call, method, args) })
}

export function remotes(count, space, primitive) {
  return Promise.all(Array.from({ length: count }, () => remote(space, primitive)))
}

/**
 * Checks the order in which waiters got in, under a held clock. `turns` has for each waiter, in the
 * right order, a promise of the `process.hrtime.bigint()` at which it was inside. Those in a nested
 * array may go in any order.
 */
export async function expectOrder(turns) {
  const groups = await Promise.all(turns.map((turn) => Promise.all([turn].flat())))
  const entries = groups.flatMap((times, group) => times.map((time) => ({ time, group })))
  const served = entries.toSorted((a, b) => Number(a.time - b.time))
  expect(served.map(({ group }) => group)).toEqual(entries.map(({ group }) => group))
}
