// Accounts in a region. A transfer is written down before it is made, so that whoever next takes the
// lock can finish one that a killed teller left half done.
import { Region } from 'shmsync'

export const ACCOUNTS = 64
export const OPENING_BALANCE = 1_000_000

/** @param {string} path */
export function openBank(path) {
  const region = Region.open(path)
  const balances = region.array('balances', Int32Array, ACCOUNTS)
  // Two entries of [from, to, from's new balance, to's new balance]: the last, and the next.
  const journal = region.array('journal', Int32Array, 8)
  const transfers = region.array('transfers', Int32Array, 1)
  const recoveries = region.array('recoveries', Int32Array, 1)
  const doomed = region.array('doomed', Int32Array, 1)
  const { pid } = process

  const mutex = region.mutex('bank', {
    recover() {
      recoveries[0]++
      if (transfers[0] === 0) return
      const entry = (transfers[0] & 1) * 4
      balances[journal[entry]] = journal[entry + 2]
      balances[journal[entry + 1]] = journal[entry + 3]
    },
  })

  let seed = pid
  /** Moves a random sum between random accounts. The caller holds the mutex. */
  function transfer() {
    seed = (Math.imul(seed, 1664525) + 1013904223) | 0
    const from = seed >>> 26
    const to = from ^ (1 | ((seed >>> 20) & 63))
    const sum = (seed >>> 16) & 15
    const count = transfers[0] + 1
    const entry = (count & 1) * 4
    journal[entry] = from
    journal[entry + 1] = to
    journal[entry + 2] = balances[from] - sum
    journal[entry + 3] = balances[to] + sum
    Atomics.store(transfers, 0, count) // from here on, the transfer counts

    balances[from] -= sum
    if (doomed[0] === pid) process.kill(pid, 'SIGKILL') // the money is in neither account
    balances[to] += sum
  }

  return { region, mutex, balances, transfers, recoveries, doomed, transfer }
}
