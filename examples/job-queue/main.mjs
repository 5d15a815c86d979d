// Queues some jobs, has workers do them, and prints the results. One job kills its worker.
// After Ctrl-C the workers finish the jobs that they have, and the next run does the rest.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { parseArgs } from 'node:util'
import { openQueue } from './queue.mjs'

const { values } = parseArgs({
  options: {
    queue: { type: 'string', default: 'job-queue-example' },
    jobs: { type: 'string', default: '24' },
    workers: { type: 'string', default: '3' },
  },
})
const { region, urgent, routine, results } = openQueue(values.queue)

// The last run closed them.
for (const channel of [urgent, routine, results]) channel.reopen()
console.log(`Left by the last run: ${urgent.length + routine.length}`)

for (let number = 1; number <= Number(values.jobs); number++) {
  const [channel, kind] = number % 4 === 0 ? [urgent, 'urgent'] : [routine, 'routine']
  const job = { id: `${kind}-${number}`, milliseconds: 50, queuedAt: new Date() }
  await channel.sendAsync({ ...job, crashes: number === 5 })
}
urgent.close()
routine.close()

/** @type {Set<import('node:child_process').ChildProcess>} */
const workers = new Set()
let isStopping = false
for (const name of ['SIGINT', 'SIGTERM']) {
  process.on(name, () => {
    isStopping = true
    for (const worker of workers) worker.kill('SIGTERM')
  })
}

/** Runs a worker, and another in its place if it is killed. */
async function supervise() {
  while (!isStopping) {
    const worker = fork(new URL('worker.mjs', import.meta.url), [values.queue])
    workers.add(worker)
    const [, signal] = await once(worker, 'exit')
    workers.delete(worker)
    if (signal === null) return
    if (!isStopping) console.log(`A worker died of ${signal}`)
  }
}

const supervisors = Array.from({ length: Number(values.workers) }, supervise)
void Promise.all(supervisors).then(() => results.close())

for await (const { id, attempt, error } of results) {
  console.log(`${id} ${error ? `failed: ${error.message}` : `done on attempt ${attempt}`}`)
}
console.log(`Left for the next run: ${urgent.length + routine.length}`)
region.close()
