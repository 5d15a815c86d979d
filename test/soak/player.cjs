// A thread of the soak: it makes random moves, blocking and async by turns, until it is killed.
const { appendFileSync, readdirSync } = require('node:fs')
const { setImmediate: nextTick, setTimeout: sleep } = require('node:timers/promises')
const { once } = require('node:events')
const { isMainThread, parentPort, threadId, Worker, workerData } = require('node:worker_threads')
const { Board } = require('./board.cjs')
const { abortedAfter, chores, holding, isGivingUp, moves } = require('./moves.cjs')
const { Region } = require('./product.cjs')
const { Random } = require('./random.cjs')
const { assertIdle, checkTallies } = require('./rest.cjs')
const { checkStorage, storageMoves } = require('./storage.cjs')
const { World, fromHandles, inRegion, newHandles } = require('./world.cjs')

const MOVES = Object.values({ ...moves, ...storageMoves })
const neverNotified = new Int32Array(new SharedArrayBuffer(4))

/** One thread's means of making a move, in one world and one way of waiting. */
class Turn {
  constructor(player, world, isAsync) {
    Object.assign(this, player, { world, isAsync })
  }

  form(name, blockingName = name) {
    return this.isAsync ? `${name}Async` : blockingName
  }

  run(steps) {
    if (this.isAsync) return runAsync(steps)
    for (let step = steps.next(); !step.done;) step = steps.next(step.value)
  }

  /** Options with which a wait gives up after at most `ms`. */
  limited(ms) {
    const timeout = this.random.below(ms * 4 + 1) / 4
    if (!this.isAsync || this.random.oneIn(2)) return { timeout }
    return { signal: abortedAfter(timeout) }
  }

  patience() {
    return this.random.oneIn(4) ? this.limited(3) : {}
  }

  /** Stays where it is for a while, to be killed there, or to make others wait. */
  *linger() {
    if (this.random.oneIn(2)) return
    if (this.isAsync) yield this.random.oneIn(4) ? sleep(1) : nextTick()
    else Atomics.wait(neverNotified, 0, 0, this.random.below(10) / 20)
  }

  recoverer(name) {
    return (owner) => {
      this.seats.assertDead(owner)
      this.world.witness(name).repair(this.seat)
      this.board.bump('recoveries')
    }
  }

  /** How far the soak has got, as a whole number below `stages`. */
  stage(stages) {
    return Math.min(stages - 1, Math.floor((this.board.get('progress') / 1000) * stages))
  }

  fail(error) {
    const where = `${this.world.label}, ${this.isAsync ? 'async' : 'blocking'}, seat ${this.seat}`
    appendFileSync(this.board.faultsPath, `(${where}) ${error.stack}\n`)
  }

  /** Gives a promise only if it is async. */
  make(move) {
    const caught = (error) => (isGivingUp(error) ? this.board.bump('gaveUp') : this.fail(error))
    this.board.bump('moves')
    if (this.isAsync) return this.run(move(this)).catch(caught)
    try {
      void this.run(move(this))
    } catch (error) {
      caught(error)
    }
  }
}

async function runAsync(steps) {
  for (let step = steps.next(); !step.done;) {
    step = await Promise.resolve(step.value).then(
      (result) => steps.next(result),
      (error) => steps.throw(error),
    )
  }
}

function join({ folder, seat, seed, handles }) {
  const board = new Board(folder)
  const { seats } = board
  seats.sit(seat, process.pid, threadId)
  const region = Region.open(board.regionPath)
  const worlds = [new World(board.region, seats, 'region', inRegion(region))]
  if (handles) worlds.push(new World(board.region, seats, 'memory', fromHandles(handles)))
  return { player: { board, seats, seat, region, random: new Random(...seed) }, worlds, region }
}

/** A blocking call while this thread's own async wait for the same lock is pending. */
async function overtake(player, world) {
  const name = player.random.pick(['first', 'second'])
  const move = (turn) => holding(turn, name, turn.patience())
  const pending = new Turn(player, world, true).make(move)
  const { owner } = world.part(name).inspect()
  if (owner?.pid !== process.pid || owner.threadId !== threadId) {
    void new Turn(player, world, false).make(move)
  }
  await pending
}

// No blocking move runs while an async one holds something, since that could truly deadlock.
async function playRound(player, world) {
  const { random } = player
  const kind = random.below(16)
  if (kind === 0) return overtake(player, world)
  const turn = new Turn(player, world, kind < 6)
  const count = turn.isAsync ? 1 + random.below(4) : 1
  await Promise.all(Array.from({ length: count }, async () => turn.make(random.pick(MOVES))))
}

async function play({ player, worlds }, rounds = Infinity) {
  const { board, seat, random } = player
  for (let round = 0; round < rounds; round++) {
    // Busy first, so that the driver cannot see everyone at rest while one is about to move.
    board.setBusy(seat, true)
    const isResting = board.get('resting')
    if (!isResting) await playRound(player, random.pick(worlds))
    board.setBusy(seat, false)
    await (isResting ? sleep(5) : nextTick())
  }
}

/** Goes on for as long as anybody else is in a move. */
async function doChores({ player, worlds }, isOver = () => false) {
  const { board, seat } = player
  while (!isOver()) {
    board.setBusy(seat, true)
    const isNeeded = board.busySince.some((since, other) => other !== seat && since !== 0n)
    if (isNeeded || !board.get('resting')) {
      const turns = worlds.map((world) => new Turn(player, world, true))
      await Promise.all(turns.flatMap((turn) => Object.values(chores).map((c) => turn.make(c))))
    }
    board.setBusy(seat, false)
    await sleep(2)
  }
}

let steward
const workers = new Map()

module.exports = {
  // The parent of the forked players has no seat of its own, and must not join process memory.
  async warmUp() {
    const folder = process.env.SHMSYNC_WARM_UP
    const self = join({ folder, seat: 0, seed: [0] })
    for (let round = 0; round < 600; round++) {
      const turn = new Turn(self.player, self.worlds[0], round % 2 === 0)
      turn.patience = () => ({ timeout: 0.1 })
      await turn.make(self.player.random.pick(MOVES))
    }
    self.region.close()
    self.player.board.region.close()
    globalThis.gc()
  },

  play: (options) => void play(join(options)),

  /** Makes this process the steward of both worlds, and the host of the workers. */
  steward(options) {
    const handles = newHandles()
    steward = { ...join({ ...options, handles }), handles }
    void doChores(steward)
  },

  async startWorker(options) {
    const worker = new Worker(__filename, { workerData: { ...options, handles: steward.handles } })
    workers.set(options.seat, worker)
    await once(worker, 'message')
  },

  terminateWorker: (seat) => workers.get(seat).terminate(),

  survey: () => steward.worlds.flatMap((world) => world.inspect()),

  checkAtRest() {
    for (const world of steward.worlds) {
      world.inspect().forEach(assertIdle)
      checkTallies(world)
    }
    checkStorage(steward.region)
  },

  usage() {
    globalThis.gc()
    const { rss, heapUsed } = process.memoryUsage()
    const count = (what) => readdirSync(`/proc/self/${what}`).length
    return { rss, heapUsed, descriptors: count('fd'), threads: count('task') }
  },
}

if (!isMainThread) {
  void play(join(workerData))
  parentPort.postMessage('playing')
}
