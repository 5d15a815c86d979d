// Makes transfers for as long as it lives, as a process or as a worker thread.
import { setImmediate } from 'node:timers/promises'
import { openBank } from './bank.mjs'

const [path, manner] = process.argv.slice(2)
const { mutex, transfer } = openBank(path)
process.on('disconnect', () => process.exit())

for (;;) {
  if (manner === 'async') for (let i = 0; i < 1000; i++) await mutex.withLockAsync(transfer)
  else for (let i = 0; i < 100_000; i++) mutex.withLock(transfer)
  await setImmediate()
}
