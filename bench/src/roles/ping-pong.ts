// Two members take strict turns through a condition variable.
import { addon, type Monitor } from '../harness/addon.js'
import { Cond } from '../shmsync.js'
import { openMutex } from '../subjects/ours.js'
import { type Place, type Player, primitive } from '../team/role.js'

export interface PingPong {
  role: 'ping-pong'
  via: 'shmsync' | 'pthread'
}

function openMonitor(place: Place): Monitor {
  const mutex = openMutex(place)
  const cond = primitive(place, {
    open: (region) => region.cond('cond', mutex),
    create: () => new Cond(mutex),
    from: (handle) => Cond.from(handle, mutex),
  })
  return {
    lock: () => mutex.lock(),
    unlock: () => mutex.unlock(),
    wait: () => cond.wait(),
    signal: () => cond.signal(),
  }
}

export default function pingPong({ via }: PingPong, place: Place): Player {
  const { arena, index } = place
  const monitor = via === 'pthread' ? addon.monitor(arena.pthread) : openMonitor(place)
  const counter = arena.counter()
  const { stop } = arena

  // Whoever sees the window close signals once more, so that the other sees it too.
  const takeTurn = (): boolean => {
    monitor.lock()
    while (counter[1]! % 2 !== index && stop[0] === 0) monitor.wait()
    const open = stop[0] === 0
    if (open) counter[1]!++
    monitor.signal()
    monitor.unlock()
    return open
  }
  return {
    play() {
      let turns = 0
      while (takeTurn()) turns++
      return { operations: turns, writes: turns, waits: [] }
    },
  }
}
