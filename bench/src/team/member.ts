// The program that every member of a team runs.
import { join } from 'node:path'
import { isMainThread } from 'node:worker_threads'
import { addon } from '../harness/addon.js'
import { type Among, portToParent, Remote, serve } from '../harness/remote.js'
import type { Report } from '../harness/summary.js'
import { cpuMs } from '../harness/work.js'
import { Region } from '../shmsync.js'
import { Arena } from './arena.js'
import type { Cast, Player, Role, Space } from './role.js'

export interface Plan {
  among: Among
  space: Space
  directory: string
  members: { role: Role; cpu: number | undefined }[]
  serialization?: 'json' | 'advanced' | undefined
}

export type Member = typeof service

let arena: Arena
let player: Player | undefined
let followers: Remote<Member>[] = []

const service = {
  async join(plan: Plan, index: number, shared: unknown[]): Promise<void> {
    const { among, space, directory, members, serialization } = plan
    const leads = index === 0
    const others = leads ? members.slice(1) : []
    const remotes = others.map(
      () => new Remote<Member>(among, new URL(import.meta.url), { serialization }),
    )
    const { role, cpu } = members[index]!
    const { default: cast } = (await import(`../roles/${role.role}.js`)) as { default: Cast }
    let region: Region | undefined
    let taken = 0
    arena = new Arena(directory)
    player = await cast(role, {
      index,
      space,
      directory,
      arena,
      region: () => (region ??= Region.open(join(directory, 'region'))),
      share<T>(create: () => T): T {
        if (leads) shared.push(create())
        return shared[taken++] as T
      },
      partner: () => (leads ? remotes[0]!.port : portToParent),
    })
    await Promise.all(remotes.map((remote, other) => remote.call('join', plan, other + 1, shared)))
    followers = remotes.filter((_, other) => others[other]!.role.role !== 'bystander')
    // Last, or the followers would inherit it while they start.
    if (cpu !== undefined) addon.pin(cpu)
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
