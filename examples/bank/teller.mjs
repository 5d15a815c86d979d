// Makes transfers for as long as it lives, as a process or as a worker thread.
import { setImmediate, setTimeout } from 'node:timers/promises'
import { openBank } from './bank.mjs'

const [path, manner] = process.argv.slice(2)
const { mutex, transfer } = openBank(path)
process.on('disconnect', () => process.exit())

// A blocking teller works flat out. An async one serves bursts, as a server's event loop would.
for (;;) {
  if (manner === 'async') {
    for (let i = 0; i < 100; i++) await mutex.withLockAsync(transfer)
    await setTimeout(1)
  } else {
    for (let i = 0; i < 100_000; i++) mutex.withLock(transfer)
    await setImmediate()
  }
}
