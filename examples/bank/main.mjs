// Processes and worker threads move money under one lock, while processes are killed in mid-transfer.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout } from 'node:timers/promises'
import { Worker } from 'node:worker_threads'
import { Region } from 'shmsync'
import { ACCOUNTS, OPENING_BALANCE, openBank } from './bank.mjs'

const SECONDS = 5
const KILL_EVERY_MS = 500
const TELLER = new URL('teller.mjs', import.meta.url)
const MANNERS = ['blocking', 'async']

const temp = Region.temp()
const { region, mutex, balances, transfers, recoveries, doomed } = openBank(temp.path)
balances.fill(OPENING_BALANCE)

const threads = MANNERS.map((manner) => new Worker(TELLER, { argv: [region.path, manner] }))
const processes = MANNERS.map((manner) => fork(TELLER, [region.path, manner]))
console.log(`2 processes and 2 worker threads, blocking and async, share a lock for ${SECONDS} s`)

const start = performance.now()
let kills = 0
while (performance.now() - start < SECONDS * 1000) {
  await setTimeout(KILL_EVERY_MS)
  const victim = kills % processes.length
  const exited = once(processes[victim], 'exit')
  await mutex.withLockAsync(() => (doomed[0] = processes[victim].pid))
  const [, signal] = await exited
  if (signal !== 'SIGKILL') throw new Error('A teller failed')
  kills++
  processes[victim] = fork(TELLER, [region.path, MANNERS[victim]])
}

// The tellers are stopped while the lock is held, so that the books stay as they are counted.
const report = await mutex.withLockAsync(async () => {
  const seconds = (performance.now() - start) / 1000
  await Promise.all([
    ...threads.map((thread) => thread.terminate()),
    ...processes.map((child) => child.kill('SIGKILL') && once(child, 'exit')),
  ])
  return { rate: transfers[0] / seconds, total: balances.reduce((sum, balance) => sum + balance) }
})
region.close()
temp.close()

const expected = ACCOUNTS * OPENING_BALANCE
const format = (number) => Math.round(number).toLocaleString('en-US')
console.log(`operations a second  ${format(report.rate)}`)
console.log(`kills                ${kills}`)
console.log(`recoveries           ${recoveries[0]}`)
console.log(`total                ${format(report.total)} of ${format(expected)}`)
if (report.total !== expected) {
  console.error('The total is wrong')
  process.exitCode = 1
}
