// A worker inside a peer process, for tests of what happens to a process's threads.

const events = require('node:events')
const { parentPort, Worker, workerData } = require('node:worker_threads')

/**
 * Starts a worker that shuts the subjects of the refs in `shut`, waits asynchronously for those in
 * `awaits`, and blocks on `blocksOn`. Resolves just before it blocks. Loads no addon in the caller.
 */
exports.startGuest = async (tasks) => {
  const worker = new Worker(__filename, { workerData: tasks })
  await events.once(worker, 'message')
  return worker
}

async function serve({ shut = [], awaits = [], blocksOn }) {
  const { Subject } = require('./kinds.cjs')
  // An earlier guest may have been terminated on its way into a Cond's wait, holding the mutex.
  const open = (ref) => Subject.from(require('shmsync'), ref, ref.mutex && { recover: 'ignore' })
  for (const ref of shut) await open(ref).shut()
  for (const ref of awaits) void open(ref).pass('async')
  const blocker = blocksOn && open(blocksOn)
  parentPort.ref()
  setImmediate(() => {
    parentPort.postMessage('ready')
    void blocker?.pass('blocking')
  })
}

if (require.main === module) void serve(workerData)
