const { parentPort, workerData } = require('node:worker_threads')
const { setTimeout: sleep } = require('node:timers/promises')
const { Subject } = require('../support/kinds.cjs')

const subject = Subject.from(require('shmsync'), workerData)

parentPort.on('message', async () => {
  while (subject.inspect().waiters.length === 0) await sleep(1)
  await subject.open()
})
void subject.shut().then(() => parentPort.postMessage('shut'))
