// Kills a process after each of its writes to shared memory in turn, and checks that the others
// finish with their invariants whole. Then does the same with a stop in place of the kill.
//
//   npm run build && node test/kill-points/main.mjs [--only REGEXP] [--stages N] [--verbose]
//
// Linux only.
import assert from 'node:assert/strict'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { scratchFolder, startPeers } from '../soak/peers.mjs'
import { compileAddon } from '../support/compile.mjs'
import { buildWithKillPoints, checkShippedBinary } from './build.mjs'
import { lockScenarios } from './locks.mjs'
import { mapScenarios } from './maps.mjs'
import { messageScenarios } from './messages.mjs'
import { objectScenarios } from './objects.mjs'
import { regionScenarios } from './regions.mjs'
import { signalScenarios } from './signals.mjs'
import { coverage, describeHit } from './sites.mjs'
import { Stage } from './stage.mjs'
import { storageScenarios } from './storage.mjs'
import { Trial } from './trial.mjs'

const HANG_MS = 20_000
/** A sweep is over when so many trials in a row have met no new write. */
const MISSES = 2

const here = (name) => fileURLToPath(new URL(name, import.meta.url))
const { values } = parseArgs({
  options: {
    only: { type: 'string', default: '' },
    // Trials spend much of their time asleep, so several run at once.
    stages: { type: 'string', default: '6' },
    verbose: { type: 'boolean' },
  },
})

checkShippedBinary()
const scratch = here('../../build/kill-points')
const binary = buildWithKillPoints(scratch)
const folder = scratchFolder()
Object.assign(process.env, {
  SHMSYNC_PACKAGE: scratch,
  SHMSYNC_PROBE: compileAddon(here('probe.cc')),
  SHMSYNC_WARM_UP: folder,
})
const peers = startPeers(folder, here('actions.cjs'))

async function runTrial(trial, scenario) {
  let timer
  const failure = new Promise((_, reject) => {
    trial.onError = reject
    timer = setTimeout(() => reject(new Error('the survivors did not finish')), HANG_MS)
  })
  try {
    await Promise.race([trial.run(scenario), failure])
  } catch (error) {
    const where = trial.hit ? describeHit(binary, trial.hit) : 'with the victim unharmed'
    const state = `victim ${trial.victim?.pid}: ${JSON.stringify(trial.snapshots())}`
    throw new Error(`${where}\n${error.stack}\n${state}`, { cause: error })
  } finally {
    clearTimeout(timer)
    trial.end()
  }
}

/** Gives the points that it has tried. */
async function sweep(stage, scenario, signal) {
  const tried = []
  for (let misses = 0; misses < MISSES;) {
    const trial = new Trial(stage, signal, tried)
    await runTrial(trial, scenario)
    misses = trial.hit ? 0 : misses + 1
    if (trial.hit) tried.push(trial.hit.point)
  }
  assert(tried.length > 0, 'the victim wrote nothing')
  return tried
}

const jobs = [
  ...regionScenarios,
  ...storageScenarios,
  ...objectScenarios,
  ...lockScenarios,
  ...signalScenarios,
  ...messageScenarios,
  ...mapScenarios,
]
  .flatMap((scenario) => ['SIGKILL', 'SIGSTOP'].map((signal) => ({ scenario, signal })))
  .map((job) => ({ ...job, name: `${job.scenario.name} (${job.signal})` }))
  .filter(({ name }) => new RegExp(values.only).test(name))
assert(jobs.length > 0, `no scenario matches ${values.only}`)

const points = { SIGKILL: [], SIGSTOP: [] }
const queue = jobs.values()
let failures = 0

async function work() {
  let stage = new Stage(peers, folder)
  for (const { scenario, signal, name } of queue) {
    try {
      const beganAt = performance.now()
      const tried = await sweep(stage, scenario, signal)
      const seconds = Math.round((performance.now() - beganAt) / 1000)
      points[signal].push(...tried)
      if (values.verbose) console.log(`${String(tried.length).padStart(4)}  ${name}, ${seconds} s`)
    } catch (error) {
      failures++
      console.error(`FAILED ${name} ${error.message}\n`)
      await stage.close()
      stage = new Stage(peers, folder)
    }
  }
  await stage.close()
}

const startedAt = performance.now()
await Promise.all(Array.from({ length: Number(values.stages) }, work))
const { SIGKILL: kills, SIGSTOP: stops } = points
const stacks = new Set([...kills, ...stops].map((point) => point.split('#')[0]))
console.log(
  `${kills.length} kill points and ${stops.length} stop points, at ${stacks.size} call stacks, in ` +
    `${jobs.length} sweeps and ${Math.round((performance.now() - startedAt) / 1000)} s; ` +
    `${failures} sweeps failed`,
)
const { sites, missed, listMissed } = coverage(binary, [...kills, ...stops])
console.log(`They lie at ${sites - missed} of the ${sites} writes in the compiled core.`)
if (values.verbose) console.log(`The others:\n${listMissed().join('\n')}`)
process.exit(failures > 0 ? 1 : 0)
