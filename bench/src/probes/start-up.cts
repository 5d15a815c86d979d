// Times `require`, or, given a region, a process's first open and lock. Nothing else is loaded.
const [root, regionPath] = process.argv.slice(2)
const now = (): number => Number(process.hrtime.bigint()) / 1e6

let start = now()
const { Region } = require(root!) as typeof import('../../../dist/index.js')
if (regionPath) {
  start = now()
  const mutex = Region.open(regionPath).mutex('mutex')
  mutex.lock()
  mutex.unlock()
}
const time = now() - start
console.log(JSON.stringify({ time }))
