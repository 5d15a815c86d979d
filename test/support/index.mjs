// What the tests share. Whatever a test starts or makes here is removed when that test ends, so
// call these inside a test, and not in `test.concurrent`.
//
//   import { Mutex } from 'shmsync'
//   import { homes, until } from './support/index.mjs'
//
//   test.for(homes)('a peer waits its turn, between $name', async (home) => {
//     const mutex = home.make((region) => region.mutex('m'), () => new Mutex())
//     mutex.lock()
//     const turn = home.start().run(({ Mutex }, h) => Mutex.from(h).withLock(() => 7), mutex.handle)
//     await until(() => mutex.inspect().waiters.length === 1)
//     mutex.unlock()
//     expect(await turn).toBe(7)
//   })

export { afterTest } from './cleanup.mjs'
export { homes, processes, threads } from './homes.mjs'
export { startProcess, startWorker } from './peers.mjs'
export { execPath, isLinux, isWindows, packageRoot } from './platform.mjs'
export { tempDir, tempName, tempPath, tempRegion } from './temp.mjs'
export { thrownBy, track, until, untilWaiting } from './wait.mjs'
