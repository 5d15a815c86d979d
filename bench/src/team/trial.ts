// The timer's side of a team: it starts each round, closes the window, and checks the counters.
import { setTimeout as sleep } from 'node:timers/promises'
import { addon } from '../harness/addon.js'
import type { Metrics, Session, Trial } from '../harness/model.js'
import { Remote } from '../harness/remote.js'
import { scratchDirectory } from '../harness/scratch.js'
import { openSession } from '../harness/session.js'
import { strideFor, summarize } from '../harness/summary.js'
import { Arena } from './arena.js'
import type { Member, Plan, Role } from './member.js'

/**
 * Slow operations need longer to be compiled. Even fast ones need a second window, to run as
 * compiled functions and not as patched-up frames, and a crowd needs a window for each member.
 */
const WARM_UP = { operationsEach: 10_000, minWindows: 2, maxWindows: 10 }

export interface Team extends Pick<Plan, 'among' | 'home' | 'serialization'> {
  name: string
  isPeer?: boolean
  roles: Role[]
  /** Lengthens the window, for figures that rest on rare events. */
  stretch?: number | undefined
  nodeFlags?: string[] | undefined
  losesUpdates?: boolean | undefined
  unavailable?: string | undefined
}

export function teamTrial(team: Team): Trial {
  return {
    name: team.name,
    key: JSON.stringify(team),
    isPeer: team.isPeer,
    unavailable: team.unavailable,
    open: (windowMs) => open(team, windowMs),
  }
}

function open(team: Team, windowMs: number): Promise<Session> {
  const { among, home, serialization, roles } = team
  const directory = scratchDirectory()
  const arena = Arena.create(directory)
  const members = roles.map((role, index) => ({ role, cpu: addon.cpuFor(index) }))
  const players = roles.filter(({ role }) => role !== 'bystander').length
  const leader = new Remote<Member>('processes', new URL('member.js', import.meta.url), {
    execArgv: team.nodeFlags ?? [],
  })
  let round = 0
  let rate = 0
  let killed = false

  async function holdWindow(ms: number): Promise<number> {
    while (!killed && Atomics.load(arena.ready, 0) < players) await sleep(1)
    const start = performance.now()
    arena.startRound(round)
    await sleep(ms)
    Atomics.store(arena.stop, 0, 1)
    return performance.now() - start
  }

  async function play(ms: number): Promise<Metrics> {
    const before = arena.total()
    const [played, elapsedMs] = await Promise.all([
      leader.call('play', ++round, strideFor(rate, ms)),
      holdWindow(ms),
    ])
    const counter = arena.total() - before
    const metrics = summarize({ ...played, elapsedMs, counter }, team.losesUpdates)
    await leader.call('verify')
    rate = metrics.rate
    return metrics
  }

  async function warmUp(): Promise<void> {
    const minWindows = Math.max(WARM_UP.minWindows, players)
    let operations = 0
    while (
      round < minWindows ||
      (round < WARM_UP.maxWindows && operations < WARM_UP.operationsEach)
    ) {
      await play(windowMs)
      operations += (rate * windowMs) / 1000 / players
    }
  }

  return openSession(
    {
      directory,
      async prepare() {
        await leader.call('join', { among, home, directory, members, serialization }, 0, [])
        await warmUp()
      },
      sample: () => play(windowMs * (team.stretch ?? 1)),
      kill() {
        killed = true
        return leader.kill()
      },
    },
    windowMs,
  )
}
