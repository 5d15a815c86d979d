// The program that every member of a team runs.
import { join } from 'node:path'
import { isMainThread } from 'node:worker_threads'
import { addon } from '../harness/addon.js'
import { type Among, portToParent, Remote, serve } from '../harness/remote.js'
import type { Report } from '../harness/summary.js'
import { cpuMs } from '../harness/work.js'
import { Region } from '../shmsync.js'
import { Arena } from './arena.js'
import { bystander, type Bystander, contend, type Contend, idle, type Idle } from './contend.js'
import { exchange, type Exchange } from './exchange.js'
import { pingPong, type PingPong } from './ping-pong.js'
import type { Home, Place, Player } from './role.js'

export type Role = Contend | Bystander | Idle | Exchange | PingPong

export interface Plan {
  among: Among
  home: Home
  directory: string
  members: { role: Role; cpu: number }[]
  serialization?: 'json' | 'advanced' | undefined
}

export type Member = typeof service

let arena: Arena
let player: Player | undefined
let followers: Remote<Member>[] = []

function cast(role: Role, place: Place): Player | undefined | Promise<Player | undefined> {
  switch (role.role) {
    case 'contend':
      return contend(role, place)
    case 'bystander':
      return bystander(role, place)
    case 'idle':
      return idle(place)
    case 'exchange':
      return exchange(role, place)
    case 'ping-pong':
      return pingPong(role, place)
  }
}

const service = {
  async join(plan: Plan, index: number, shared: unknown[]): Promise<void> {
    const { among, home, directory, members, serialization } = plan
    const leads = index === 0
    const others = leads ? members.slice(1) : []
    const start = (): Remote<Member> =>
      new Remote<Member>(among, new URL(import.meta.url), { serialization })
    // Threads start one by one: with the flag that V8's mutex needs, Node 20 can deadlock otherwise.
    const remotes = (among === 'threads' ? others.slice(0, 1) : others).map(start)
    let region: Region | undefined
    let taken = 0
    arena = new Arena(directory)
    player = await cast(members[index]!.role, {
      index,
      home,
      directory,
      arena,
      region: () => (region ??= Region.open(join(directory, 'region'))),
      share<T>(create: () => T): T {
        if (leads) shared.push(create())
        return shared[taken++] as T
      },
      partner: () => (leads ? remotes[0]!.port : portToParent),
    })
    for (const other of others.keys())
      await (remotes[other] ??= start()).call('join', plan, other + 1, shared)
    followers = remotes.filter((_, other) => others[other]!.role.role !== 'bystander')
    // Last, or the followers would inherit it while they start.
    addon.pin(members[index]!.cpu)
  },

  async play(round: number, stride: number): Promise<{ reports: Report[]; cpuMs: number }> {
    const pending = Promise.all(followers.map((remote) => remote.call('play', round, stride)))
    arena.awaitRound(round)
    const before = cpuMs()
    const [own, others] = await Promise.all([player!.play(stride), pending])
    const used = isMainThread ? cpuMs() - before : 0
    return {
      reports: [own, ...others.flatMap((other) => other.reports)],
      cpuMs: others.reduce((sum, other) => sum + other.cpuMs, used),
    }
  },

  verify(): void {
    player!.verify?.()
  },
}

serve(service)
