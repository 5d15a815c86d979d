// What a user installs the package for: this process and two children count under one lock.
const { fork } = require('node:child_process')
const events = require('node:events')

module.exports = async function job({ Region }) {
  const [, program, path] = process.argv
  const region = path ? Region.open(path) : Region.temp()
  const children = path ? [] : [1, 2].map(() => events.once(fork(program, [region.path]), 'exit'))
  const mutex = region.mutex('lock')
  const count = region.array('count', Int32Array, 1)
  for (let i = 0; i < 500; i++) {
    mutex.withLock(() => count[0]++)
    await mutex.withLockAsync(async () => count[0]++)
  }
  await Promise.all(children)
  if (!path) console.log(count[0])
}
