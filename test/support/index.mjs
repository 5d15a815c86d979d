// What the tests share. Whatever a test starts or makes here is removed when that test ends, so
// call these inside a test, and not in `test.concurrent`.
//
//   import { Mutex } from 'shmsync'
//   import { spaces, until } from './support/index.mjs'
//
//   test.for(spaces)('a peer waits its turn, between $name', async (space) => {
//     const mutex = space.make((region) => region.mutex('m'), () => new Mutex())
//     mutex.lock()
//     const turn = space.start().run(({ Mutex }, h) => Mutex.from(h).withLock(() => 7), mutex.handle)
//     await until(() => mutex.inspect().waiters.length === 1)
//     mutex.unlock()
//     expect(await turn).toBe(7)
//   })

export { afterTest } from './cleanup.mjs'
export { spaces, processes, threads } from './spaces.mjs'
export { startProcess, startWorker } from './peers.mjs'
export { execPath, isLinux, isWindows, packageRoot } from './platform.mjs'
export { tempDir, tempName, tempPath, tempRegion } from './temp.mjs'
export { thrownBy, track, until, untilWaiting } from './wait.mjs'
