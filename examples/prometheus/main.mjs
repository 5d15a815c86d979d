// Makes some waits and a recovery, and prints what a /metrics endpoint would serve.
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { isMainThread, Worker, workerData } from 'node:worker_threads'
import { register } from 'prom-client'
import { Region } from 'shmsync'

if (isMainThread) {
  await import('./metrics.mjs')
  const region = Region.temp()
  const ledger = region.mutex('ledger', { recover: 'ignore' })

  // The first of five requests gets the lock at once, and four wait.
  await Promise.all([1, 2, 3, 4, 5].map(() => ledger.withLockAsync(() => sleep(5))))

  // A worker ends with the lock held, and the next caller recovers it.
  await once(new Worker(new URL(import.meta.url), { workerData: region.path }), 'exit')
  ledger.withLock(() => {})

  console.log(await register.metrics())
  region.close()
} else {
  Region.open(workerData).mutex('ledger').lock()
}
