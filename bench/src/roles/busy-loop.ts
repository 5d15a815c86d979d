// Takes a lock over and over for 2 ms async holds, perhaps while long tasks fill the event loop.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import { SUBJECTS, type SubjectName } from '../subjects/index.js'
import type { Place, Player } from '../team/role.js'

export interface BusyLoop {
  role: 'busy-loop'
  subject: SubjectName
  /** The length of the task in each turn of the event loop, or 0 for a loop that is idle. */
  taskMs: number
}

const HOLD_MS = 2

export default async function busyLoop(role: BusyLoop, place: Place): Promise<Player> {
  const { stop } = place.arena
  const counter = place.arena.counter()
  let [turns, loopTurns] = [0, 0]

  async function hold(): Promise<void> {
    loopTurns = Math.max(loopTurns, turns)
    const next = counter[1]! + 1
    await sleep(HOLD_MS)
    counter[1] = next
  }
  const step = (await SUBJECTS[role.subject].open(place)).step('with-async', hold)

  async function takeLock(): Promise<number> {
    let done = 0
    for (loopTurns = 0; stop[0] === 0; done++) {
      turns = 0
      await step()
      // Long enough for the others to have the lock in use again.
      if (role.taskMs > 0) await sleep(HOLD_MS)
    }
    return done
  }

  async function runTasks(): Promise<void> {
    while (role.taskMs > 0 && stop[0] === 0) {
      await nextTurn()
      for (const end = performance.now() + role.taskMs; performance.now() < end;);
      turns++
    }
  }

  return {
    async play() {
      const [done] = await Promise.all([takeLock(), runTasks()])
      return { writes: done, waits: [], worst: { loopTurns } }
    },
  }
}
