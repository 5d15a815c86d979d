// A worker or a process that takes locks when told to.
import { serve } from '../harness/remote.js'
import { hostClockMs } from '../harness/work.js'
import { Mutex, Region } from '../shmsync.js'

export type Participant = typeof service

let region: Region | undefined

function mutex(path: string, name: string): Mutex {
  return (region ??= Region.open(path)).mutex(name, { recover: 'ignore' })
}

const service = {
  hold(path: string, names: string[]): void {
    for (const name of names) mutex(path, name).lock()
  },
  /** Blocks for good, as it would with no shmsync. */
  sleep: (): string => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
  /** Returns the time at which it had the lock. */
  visit: (path: string, name: string): number => mutex(path, name).withLock(hostClockMs),
}

serve(service)
