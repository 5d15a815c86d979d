// The soak: threads and processes use every primitive while they are killed, terminated and stopped.
//
//   npm run soak -- [--deaths 10000] [--seconds N] [--seed N] [--strict]
//
// It ends at the number of deaths, or after the seconds if that is sooner. The seed fixes what each
// thread and the driver choose, but not how the system schedules them. Linux only.
import assert from 'node:assert/strict'
import { randomInt } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { Region } from '../../dist/index.js'
import { Board, nowMs } from './board.cjs'
import { scratchFolder, startPeers } from './peers.mjs'
import { Random } from './random.cjs'
import { StallWatch } from './stalls.mjs'
import { assertFlat, describeUsage } from './usage.mjs'
import { World } from './world.cjs'

const { values } = parseArgs({
  options: {
    deaths: { type: 'string', default: '10000' },
    seconds: { type: 'string', default: 'Infinity' },
    seed: { type: 'string', default: String(randomInt(2 ** 31)) },
    strict: { type: 'boolean', default: false },
  },
})
const [goal, seconds, seed] = ['deaths', 'seconds', 'seed'].map((name) => {
  assert(Number(values[name]) >= 0, `--${name} takes a number, not ${values[name]}`)
  return Number(values[name])
})

// The steward and the veteran never die, so that what they leak adds up.
const [STEWARD, VETERAN] = [0, 1]
const PROCESS_SEATS = [2, 3, 4, 5, 6]
const WORKER_SEATS = [7, 8, 9]
const DEATHS_BETWEEN_RESTS = 40
// A worker costs many times as much to start as a forked process.
const KILLS_PER_TERMINATION = 9
const USAGE_SAMPLES = 10

const folder = scratchFolder()
mkdirSync((process.env.SHMSYNC_WARM_UP = join(folder, 'warm-up')))
const board = new Board(folder)
const worlds = ['region', 'memory'].map((label) => new World(board.region, board.seats, label))
const peers = startPeers(folder, fileURLToPath(new URL('player.cjs', import.meta.url)))
const processes = new Map()
const pids = () => [...processes.values()].map(({ pid }) => pid)
const stalls = new StallWatch(board, pids, values.strict)
const counts = { kills: 0, terminations: 0, stops: 0, rests: 0 }
const usage = []
let startedAt = nowMs()

const deaths = () => counts.kills + counts.terminations
const progress = () => Math.max(deaths() / goal, (nowMs() - startedAt) / 1000 / seconds)
const optionsFor = (seat) => ({ folder, seat, seed: [seed, seat, board.seats.lives[seat]] })

async function fill(seat) {
  if (WORKER_SEATS.includes(seat)) return steward.call('startWorker', optionsFor(seat))
  processes.set(seat, await peers.fork())
  return processes.get(seat).call('play', optionsFor(seat))
}

async function replace(seat, random) {
  board.seats.doom(seat)
  board.setBusy(seat, false)
  if (WORKER_SEATS.includes(seat)) {
    counts.terminations++
    await steward.call('terminateWorker', seat)
  } else {
    await processes.get(seat).kill()
    counts.kills++
  }
  for (const world of worlds) world.forget(seat)
  board.setBusy(seat, false)
  board.seats.clear(seat)
  // A newcomer clears up after the dead, so sometimes leave that to the waiters.
  if (random.oneIn(4)) await sleep(random.below(20))
  const filled = fill(seat)
  if (WORKER_SEATS.includes(seat) || !random.oneIn(16)) return filled
  // This one dies while it is opening the region, or soon after.
  const previous = processes.get(seat)
  while (processes.get(seat) === previous) await sleep(1)
  await sleep(random.below(3))
  return replace(seat, random)
}

function stop(seat, random) {
  const peer = processes.get(seat)
  counts.stops++
  return stalls.whileStopped(async () => {
    peer.signal('SIGSTOP')
    await sleep(random.oneIn(10) ? 150 : random.below(20))
    peer.signal('SIGCONT')
  })
}

/** Does harm to one seat's threads, one after another, until the next rest. */
async function harass(seat, random, until) {
  const isWorker = WORKER_SEATS.includes(seat)
  while (deaths() < until && progress() < 1) {
    await sleep(random.below(60))
    if (
      stalls.isSuspicious ||
      (isWorker && counts.terminations * KILLS_PER_TERMINATION > counts.kills)
    )
      continue
    if (isWorker || !random.oneIn(10)) await replace(seat, random)
    else await stop(random.oneIn(4) ? random.pick([STEWARD, VETERAN]) : seat, random)
  }
}

/** Lets every move end with no new one begun, which leaves a lost wake-up nothing to hide behind. */
async function rest() {
  while (stalls.isSuspicious) await sleep(5)
  board.set('resting', 1)
  while (board.oldestMove() !== Infinity) await sleep(1)
  Region.open(board.regionPath).close() // a new member frees the storage that the dead have left
  await steward.call('checkAtRest')
  if (progress() * USAGE_SAMPLES >= usage.length + 1) {
    const [host, veteran] = await Promise.all(
      [STEWARD, VETERAN].map((seat) => processes.get(seat).call('usage')),
    )
    usage.push({ deaths: deaths(), fileSize: statSync(board.regionPath).size, host, veteran })
  }
  counts.rests++
  board.set('progress', progress() * 1000)
  board.set('resting', 0)
}

function progressLine() {
  return (
    `${Math.round((nowMs() - startedAt) / 1000)} s: ${deaths()} deaths ` +
    `(${counts.kills} killed, ${counts.terminations} terminated), ${counts.stops} stops, ` +
    `${board.get('moves')} moves, ${board.get('gaveUp')} given up, ` +
    `${board.get('recoveries')} recoveries, longest wait ${Math.round(stalls.longestMs)} ms`
  )
}

function checkFaults() {
  if (existsSync(board.faultsPath)) throw new Error(readFileSync(board.faultsPath, 'utf8'))
}

process.once('uncaughtException', async (error) => {
  clearInterval(watching)
  console.error(`\nFAILED with seed ${seed} at ${progressLine()}\n${error.stack}`)
  process.on('uncaughtException', () => {}) // only the first fault means anything
  const snapshots = await Promise.race([processes.get(STEWARD)?.call('survey'), sleep(2000)])
  for (const snapshot of snapshots ?? []) {
    if (snapshot.waiters.length > 0) console.error(JSON.stringify(snapshot))
  }
  process.exit(1)
})
const watching = setInterval(() => {
  checkFaults()
  stalls.check()
}, 10)

console.log(`Soaking with seed ${seed}`)
const steward = await peers.spawn()
processes.set(STEWARD, steward)
await steward.call('steward', optionsFor(STEWARD))
await Promise.all([VETERAN, ...PROCESS_SEATS, ...WORKER_SEATS].map(fill))
startedAt = nowMs()
setInterval(
  () => process.stdout.write(process.stdout.isTTY ? `${progressLine()}\r` : `${progressLine()}\n`),
  process.stdout.isTTY ? 250 : 10_000,
)

const mortals = [...PROCESS_SEATS, ...WORKER_SEATS].map((seat) => [seat, new Random(seed, seat)])
while (progress() < 1) {
  const until = deaths() + DEATHS_BETWEEN_RESTS
  await Promise.all(mortals.map(([seat, random]) => harass(seat, random, until)))
  await rest()
}
checkFaults()
console.log(progressLine())
console.log(describeUsage(usage))
assertFlat(usage)
assert(board.get('recoveries') > 0, 'no holder died, so the run has shown nothing')
console.log(`Passed. ${stalls.excused} waits of over a second were put down to a busy machine.`)
process.exit(0)
