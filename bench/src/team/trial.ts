// The timer's side of a team: it starts each round, closes the window, and checks the counters.
import { setTimeout as sleep } from 'node:timers/promises'
import { buildFlags } from '../harness/builds.js'
import { addon } from '../harness/addon.js'
import type { Metrics, Session, Trial } from '../harness/model.js'
import { Remote } from '../harness/remote.js'
import { scratchDirectory } from '../harness/scratch.js'
import { openSession } from '../harness/session.js'
import { strideFor, summarize } from '../harness/summary.js'
import { Arena } from './arena.js'
import type { Member, Plan } from './member.js'
import type { Role } from './role.js'

/**
 * Slow operations need longer to be compiled. Even fast ones need a second window, to run as
 * compiled functions and not as patched-up frames, and a crowd needs longer windows.
 */
const WARM_UP = { operationsEach: 10_000, minWindows: 2, maxMs: 400, windowMs: 40, msEach: 10 }

export interface Team<R extends Role = Role> extends Pick<
  Plan,
  'among' | 'space' | 'serialization'
> {
  name: string
  roles: R[]
  /** By default each member is pinned to a CPU, dealt round. */
  unpinned?: boolean | undefined
  /** The shortest window, for figures that rest on rare events. */
  minWindowMs?: number | undefined
  nodeFlags?: string[] | undefined
  losesUpdates?: boolean | undefined
}

export function teamTrial<R extends Role>(team: Team<R>): Trial {
  return {
    name: team.name,
    key: JSON.stringify(team),
    open: (windowMs, build) => open(team, windowMs, build),
  }
}

function open(team: Team, windowMs: number, build?: string): Promise<Session> {
  const { among, space, serialization, roles } = team
  const directory = scratchDirectory()
  const arena = Arena.create(directory)
  const members = roles.map((role, index) => ({
    role,
    cpu: team.unpinned ? undefined : addon.cpuFor(index),
  }))
  const players = roles.filter(({ role }) => role !== 'bystander').length
  const leader = new Remote<Member>('processes', new URL('member.js', import.meta.url), {
    execArgv: [...(team.nodeFlags ?? []), ...buildFlags(build)],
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
    const ms = Math.max(WARM_UP.windowMs, WARM_UP.msEach * players)
    let operations = 0
    while (
      round < WARM_UP.minWindows ||
      (round * ms < WARM_UP.maxMs && operations < WARM_UP.operationsEach)
    ) {
      await play(ms)
      operations += (rate * ms) / 1000 / players
    }
  }

  return openSession(
    {
      directory,
      async prepare() {
        await leader.call('join', { among, space, directory, members, serialization }, 0, [])
        await warmUp()
      },
      sample: () => play(Math.max(windowMs, team.minWindowMs ?? 0)),
      kill() {
        killed = true
        return leader.kill()
      },
    },
    windowMs,
  )
}
