// What the soak's driver and threads tell each other, in a region that is not under test.
const { join } = require('node:path')
const { Region } = require('./product.cjs')
const { SEATS, Seats } = require('./witness.cjs')

const FLAGS = ['resting', 'progress', 'moves', 'recoveries', 'gaveUp']

const nowMs = () => Number(process.hrtime.bigint() / 1000n) / 1000

class Board {
  constructor(folder) {
    this.region = Region.open(join(folder, 'board'))
    this.seats = new Seats(this.region)
    this.flags = this.region.array('flags', Int32Array, FLAGS.length)
    /** When each seat's thread began its present move, or 0 between moves. */
    this.busySince = this.region.array('busy', BigInt64Array, SEATS)
    this.regionPath = join(folder, 'region')
    /** Written without the event loop, since a thread that finds a fault may be about to die. */
    this.faultsPath = join(folder, 'faults')
  }

  get(name) {
    return Atomics.load(this.flags, FLAGS.indexOf(name))
  }

  set(name, value) {
    Atomics.store(this.flags, FLAGS.indexOf(name), value)
  }

  bump(name) {
    Atomics.add(this.flags, FLAGS.indexOf(name), 1)
  }

  setBusy(seat, isBusy) {
    Atomics.store(this.busySince, seat, isBusy ? BigInt(Math.floor(nowMs())) : 0n)
  }

  /** When the oldest unfinished move began, or Infinity. */
  oldestMove() {
    return Math.min(...Array.from(this.busySince, (since) => Number(since) || Infinity))
  }
}

module.exports = { Board, nowMs }
