// Reports the delay of an event loop that has nothing to do.
import { setTimeout as sleep } from 'node:timers/promises'
import { watchingLoop } from '../harness/loop-delay.js'
import type { Place, Player, Role } from '../team/role.js'

export default function idle(_: Role, { arena }: Place): Player {
  return {
    play: watchingLoop(async () => {
      while (arena.stop[0] === 0) await sleep(5)
      return { writes: 0, waits: [] }
    }),
  }
}
