// A team is the contenders of one trial. Each member plays a role, in a thread of its own.
import type { Port } from '../harness/remote.js'
import type { Report } from '../harness/summary.js'
import type { Region } from '../shmsync.js'
import type { Arena } from './arena.js'

export type Home = 'memory' | 'region'

export interface Place {
  /** Member 0 leads: it starts the others, as workers or as child processes. */
  index: number
  home: Home
  directory: string
  arena: Arena
  region(): Region
  /** Runs `create` in the leader alone. Every member gets the value, by structured clone. */
  share<T>(create: () => T): T
  /** The channel between members 0 and 1. */
  partner(): Port
}

export interface Player {
  /** Works until `arena.stop` is set, timing one operation in `stride`. */
  play(stride: number): Report | Promise<Report>
  /** Called in the leader once all have played. Throws if the primitive's own state is wrong. */
  verify?(): void
}

/** In a region, opens the named primitive. In memory, makes one and hands it round. */
export function primitive<T extends { handle: unknown }>(
  place: Place,
  ways: { open: (region: Region) => T; create: () => T; from: (handle: T['handle']) => T },
): T {
  if (place.home === 'region') return ways.open(place.region())
  return ways.from(place.share(() => ways.create().handle))
}
