// SharedMap beside lmdb-js, Redis and lru-cache.
import type { Row, Trial } from '../harness/model.js'
import { atMost, each, faster, smaller } from '../harness/rows.js'
import type { Value } from '../maps/load.js'
import { withRedis } from '../maps/redis-server.js'
import type { Call, StoreName } from '../maps/stores.js'
import { probe } from '../probes/trial.js'
import type { MapUser } from '../roles/map-user.js'
import { teamTrial } from '../team/trial.js'

type Load = Omit<MapUser, 'role' | 'store' | 'socket'>

/** Each call and value, with how many times faster than lmdb-js it is to be. */
const CALLS: [Call, Value, number][] = [
  ['load', 'object', 4],
  ['get', 'object', 1.5],
  ['get', 'text-200', 2.5],
  ['get', 'number', 2.5],
  ['set', 'object', 3],
  ['set', 'text-200', 3],
  ['increment', 'number', 8],
]

function trial(store: StoreName, load: Load, processes: number): Trial {
  const on = (socket?: string): Trial =>
    teamTrial({
      name: processes === 1 ? store : `${store} in ${processes}`,
      among: 'processes',
      space: 'region',
      roles: Array<MapUser>(processes).fill({ role: 'map-user', store, socket, ...load }),
      // A server needs a CPU too, and the scheduler finds it the best one.
      unpinned: socket !== undefined || processes > 2,
    })
  return store.startsWith('Redis') ? withRedis(on) : on()
}

function besidePeers(load: Load, processes: number, overLmdb?: number): Row[] {
  const { call, value, entries, spread } = load
  const folder = `map/${call}-${value}/${entries}-${spread}/${processes}`
  const beside = (name: string, peer: StoreName, bound?: number): Row =>
    faster(
      `${folder}/${name}`,
      trial('shmsync', load, processes),
      trial(peer, load, processes),
      overLmdb && bound,
    )
  const isHot = call === 'load' && entries <= 1000
  return [
    beside('lmdb', 'lmdb-js', overLmdb),
    beside('redis', 'Redis', 30),
    beside('pipelined', 'Redis by 64', 5),
    ...(processes === 1 ? [beside('lru', 'lru-cache', isHot ? 0.5 : undefined)] : []),
  ]
}

export function rows(): Row[] {
  const small = each(CALLS, ([call, value, bound]) => [
    ...each([1000, 100_000, 5_000_000], (entries) =>
      each(['skewed', 'uniform'] as const, (spread) =>
        besidePeers({ call, value, entries, spread, parts: 1 }, 1, bound),
      ),
    ),
    ...each([2, 16], (processes) =>
      besidePeers({ call, value, entries: 100_000, spread: 'skewed', parts: 1 }, processes, bound),
    ),
  ])
  const sizes = each(['get', 'set'] as const, (call) =>
    each([8, 4096, 65_536, 1_000_000], (bytes) =>
      besidePeers({ call, value: `bytes-${bytes}`, entries: 200, spread: 'uniform', parts: 1 }, 1),
    ),
  )
  const scaling = each(CALLS, ([call, value]) => {
    const load: Load = { call, value, entries: 100_000, spread: 'uniform', parts: 2 }
    const [two, one] = [trial('shmsync', load, 2), trial('shmsync', load, 1)]
    return faster(`map/scaling/${call}-${value}/2-to-1`, two, one, 1.7)
  })
  const counter: Load = {
    call: 'increment',
    value: 'number',
    entries: 1,
    spread: 'uniform',
    parts: 1,
  }
  const crowd = trial('shmsync', counter, 16)
  const growth = probe('mapGrowth', { maxRounds: 1 })
  return [
    ...small,
    ...sizes,
    ...scaling,
    faster('map/one-counter/16-to-1', crowd, trial('shmsync', counter, 1), 0.5),
    faster('map/one-counter/lmdb', crowd, trial('lmdb-js', counter, 16), 8),
    atMost('map/growth/slowest-call', 'longestPause', growth, 2),
    atMost('map/growth/bytes-an-entry', 'bytes', growth, 48),
    atMost('map/growth/open', 'time', growth),
    smaller(
      'map/eviction/misses',
      'missRate',
      probe('mapMisses'),
      probe('lruMisses', { label: 'lru-cache' }),
      1,
    ),
  ]
}
