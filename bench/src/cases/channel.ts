// Channel beside `child.send` and `postMessage`.
import type { Row, Trial } from '../harness/model.js'
import type { Among } from '../harness/remote.js'
import { each, faster } from '../harness/rows.js'
import type { Exchange } from '../roles/exchange.js'
import { teamTrial } from '../team/trial.js'

function pair(name: string, among: Among, role: Exchange, serialization?: 'advanced'): Trial {
  const space = among === 'threads' ? 'memory' : 'region'
  return teamTrial({ name, among, space, roles: [role, role], serialization })
}

export function rows(): Row[] {
  const versusPort = (
    id: string,
    among: Among,
    how: Omit<Exchange, 'role'>,
    bound: number,
  ): Row => {
    const role: Exchange = { role: 'exchange', ...how }
    const name = among === 'threads' ? 'postMessage' : 'child.send'
    const serialization = how.payload === 'bytes' ? 'advanced' : undefined
    const peer = pair(
      `${name} ${how.payload}-${how.bytes}`,
      among,
      { ...role, via: 'port' },
      serialization,
    )
    return faster(id, pair(`channel ${how.payload}-${how.bytes}`, among, role), peer, bound)
  }
  const streams = each(['processes', 'threads'] as const, (among) =>
    each(['json', 'bytes'] as const, (payload) =>
      each([64, 4096], (bytes) =>
        versusPort(
          `channel/${among}/${payload}-${bytes}`,
          among,
          { via: 'blocking', payload, bytes, echo: false },
          among === 'processes' ? 5 : 2,
        ),
      ),
    ),
  )
  const roundTrip = { via: 'async', payload: 'json', bytes: 64, echo: true } as const
  return [...streams, versusPort('channel/round-trip/async', 'processes', roundTrip, 1)]
}
