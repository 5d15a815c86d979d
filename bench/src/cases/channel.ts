// Channel beside `child.send` and `postMessage`.
import type { Row, Trial } from '../harness/model.js'
import type { Among } from '../harness/remote.js'
import { atMost, each, faster } from '../harness/rows.js'
import { probe } from '../probes/trial.js'
import type { Exchange } from '../roles/exchange.js'
import { teamTrial } from '../team/trial.js'

type Load = Pick<Exchange, 'payload' | 'bytes'>

/** Each message, and its targets beside `child.send` and `postMessage`. */
const MESSAGES: (Load & Record<Among, number>)[] = [
  { payload: 'json', bytes: 100, processes: 4, threads: 2 },
  { payload: 'text', bytes: 4096, processes: 5, threads: 1.5 },
  { payload: 'bytes', bytes: 64, processes: 5, threads: 1.5 },
  { payload: 'bytes', bytes: 4096, processes: 5, threads: 1.5 },
  { payload: 'bytes', bytes: 2 ** 16, processes: 5, threads: 1.5 },
  { payload: 'bytes', bytes: 2 ** 20, processes: 5, threads: 1.5 },
  { payload: 'rich', bytes: 64, processes: 2, threads: 1 },
]

function pair(name: string, among: Among, how: Omit<Exchange, 'role'>): Trial {
  const role: Exchange = { role: 'exchange', ...how }
  const needsAdvanced = how.via === 'port' && (how.payload === 'bytes' || how.payload === 'rich')
  return teamTrial({
    name: `${name} ${how.payload}-${how.bytes}`,
    among,
    space: among === 'threads' ? 'memory' : 'region',
    roles: [role, role],
    serialization: needsAdvanced ? 'advanced' : undefined,
  })
}

function versusPort(id: string, among: Among, how: Omit<Exchange, 'role'>, bound?: number): Row {
  const peer = among === 'threads' ? 'postMessage' : 'child.send'
  return faster(id, pair('channel', among, how), pair(peer, among, { ...how, via: 'port' }), bound)
}

export function rows(): Row[] {
  const streams = each(['processes', 'threads'] as const, (among) =>
    each(MESSAGES, ({ payload, bytes, [among]: bound }) =>
      each(['blocking', 'async'] as const, (via) => {
        const id = `channel/${among}/${payload}-${bytes}/${via}`
        return versusPort(id, among, { via, payload, bytes, echo: false }, bound)
      }),
    ),
  )
  const small = { payload: 'json', bytes: 100, echo: false } as const
  const holding = each(['blocking', 'async'] as const, (via) => {
    const ours = pair('withMessage', 'processes', { ...small, via, holds: true })
    const plain = pair('channel', 'processes', { ...small, via })
    return faster(`channel/with-message/${via}`, ours, plain, 0.5)
  })
  const roundTrips = each(['async', 'watch'] as const, (via) =>
    versusPort(
      `channel/round-trip/${via}`,
      'processes',
      { ...small, via, echo: true },
      via === 'async' ? 1 : undefined,
    ),
  )
  const idle = probe('idleWatchers', { maxRounds: 3 })
  return [
    ...streams,
    ...holding,
    ...roundTrips,
    atMost('channel/10000-idle-watchers', 'cpu', idle, 1),
  ]
}
