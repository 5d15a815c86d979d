// Start several. The one that holds the mutex leads, and when it ends, however it ends, another
// takes over. There is no lease to renew: a slow leader stays the leader, so there are never two.
import { setInterval } from 'node:timers/promises'
import { Region } from 'shmsync'

const region = Region.open(process.argv[2] ?? 'leader-example')
const state = region.array('state', Int32Array, 2)
const [TERM, LAST_JOB] = [0, 1]
const leadership = region.mutex('leader', {
  recover: ({ pid }) => console.log(`${process.pid} found leader ${pid} dead`),
})

const stopping = new AbortController()
const { signal } = stopping
for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stopping.abort())

/** What only one process may do at a time. It carries on where the last leader stopped. */
async function lead() {
  console.log(`${process.pid} leads term ${++state[TERM]}`)
  for await (const _ of setInterval(200, null, { signal })) {
    console.log(`${process.pid} runs job ${++state[LAST_JOB]}`)
  }
}

console.log(`${process.pid} stands by`)
try {
  await leadership.withLockAsync(lead, { signal })
} catch (error) {
  if (!signal.aborted) throw error
}
