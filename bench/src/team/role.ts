// A team is the contenders of one trial. Each member plays a role, in a thread of its own.
import type { Port } from '../harness/remote.js'
import type { Report } from '../harness/summary.js'
import type { Region } from '../shmsync.js'
import type { Arena } from './arena.js'

export type Space = 'memory' | 'region'

/**
 * What a member does. `role` names a file in roles/, whose default export takes this object and a
 * Place, and returns a Player, or nothing if the member only stands by.
 */
export interface Role {
  role: string
}

export type Cast = (role: Role, place: Place) => Player | undefined | Promise<Player | undefined>

export interface Place {
  /** Member 0 leads: it starts the others, as workers or as child processes. */
  index: number
  space: Space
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
  if (place.space === 'region') return ways.open(place.region())
  return ways.from(place.share(() => ways.create().handle))
}
