// The role of taking a lock over and over.
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import type { Report } from '../harness/summary.js'
import { watchingLoop } from '../harness/loop-delay.js'
import { spin } from '../harness/work.js'
import { startMutexProfile } from '../shmsync.js'
import { SUBJECTS, type SubjectName } from '../subjects/index.js'
import { type Form, isAsync, type Opened, type Step } from '../subjects/subject.js'
import type { Place, Player } from '../team/role.js'

export interface Contend {
  role: 'contend'
  subject: SubjectName
  form: Form
  /** Turns of `spin` with the lock held, and between holds. */
  inside: number
  outside: number
  /** Times every wait to find the longest, and not only those that are sampled. */
  timesAll: boolean
  /** Concurrent callers in this thread, for the async forms. */
  tasks?: number | undefined
  /** A `visitor` sleeps 1 ms between holds and times every wait. A `hog` times none. */
  manner?: 'visitor' | 'hog' | undefined
  /** Returns to the event loop between holds, as a server does, and reports the loop's delay. */
  watchLoop?: boolean | undefined
  /** Profiles at rate 100 throughout, or has had a profile and a subscriber that are now gone. */
  profile?: 'running' | 'finished' | undefined
}

const BATCH = 1000
const PROFILE_RATE = 100

export default async function contend(role: Contend, place: Place): Promise<Player> {
  const subject = await SUBJECTS[role.subject].open(place)
  const tasks = Array.from({ length: role.tasks ?? 1 }, () => task(role, place, subject))
  if (role.profile === 'running') startMutexProfile({ rate: PROFILE_RATE })
  if (role.profile === 'finished') observeBriefly()

  async function play(stride: number): Promise<Report> {
    const waits: Waits = { sampled: [], longest: 0 }
    const every = role.manner === 'visitor' ? 1 : stride
    const counts = await Promise.all(tasks.map(async (run) => run(every, waits)))
    const all = counts.reduce((sum, count) => sum + count, 0)
    return {
      // Each task's last operation ended after the window had closed.
      operations: all - counts.filter((count) => count > 0).length,
      writes: SUBJECTS[role.subject].access === 'write' ? all : 0,
      waits: role.manner === 'hog' ? [] : waits.sampled,
      worst: role.timesAll ? { longestWait: waits.longest } : {},
    }
  }
  return { play: role.watchLoop ? watchingLoop(play) : play, verify: subject.verify }
}

function observeBriefly(): void {
  const ignore = (): void => {}
  subscribe('shmsync:contention', ignore)
  startMutexProfile({ rate: PROFILE_RATE }).stop()
  unsubscribe('shmsync:contention', ignore)
}

interface Waits {
  sampled: number[]
  longest: number
}

/** One caller's loop. It adds to `waits`, and returns how many operations it made. */
type Task = (stride: number, waits: Waits) => number | Promise<number>

function task(role: Contend, { arena }: Place, subject: Opened): Task {
  const { inside, outside, timesAll } = role
  const { stop } = arena
  const counter = arena.counter()
  const visits = role.manner === 'visitor'
  const nap = new Int32Array(visits ? new SharedArrayBuffer(4) : new ArrayBuffer(0))
  const askedAt = new Float64Array(1)
  /** Where the wait of the operation under way goes, if it is being timed. */
  let timed: Waits | null = null
  let isSample = false

  const startTiming = (waits: Waits, sample: boolean): void => {
    timed = waits
    isSample = sample
    askedAt[0] = performance.now()
  }
  const endTiming = (): void => {
    const wait = performance.now() - askedAt[0]!
    if (isSample) timed!.sampled.push(wait)
    if (wait > timed!.longest) timed!.longest = wait
    timed = null
  }
  const sections = {
    write(data = counter): void {
      if (timed !== null) endTiming()
      const next = data[1]! + 1
      data[0] = next
      if (inside > 0) spin(inside)
      data[1] = next
    },
    read(): void {
      if (timed !== null) endTiming()
      const first = counter[0]
      if (inside > 0) spin(inside)
      if (counter[1] !== first) throw new Error('a reader met a writer')
    },
  }
  const step: Step = subject.step(role.form, sections[SUBJECTS[role.subject].access])

  const repeat = (limit: number): number => {
    let done = 0
    for (; done < limit && stop[0] === 0; done++) {
      step()
      if (outside > 0) spin(outside)
    }
    return done
  }

  // Timing starts at a random point, or the cold first operations would weigh on the percentiles.
  const blocking: Task = (stride, waits) => {
    let done = 0
    let nextTimed = Math.floor(Math.random() * stride)
    do {
      if (visits) Atomics.wait(nap, 0, 0, 1)
      if (done === nextTimed) {
        startTiming(waits, true)
        nextTimed += stride
      } else if (timesAll) startTiming(waits, false)
      done += repeat(timesAll ? 1 : Math.min(nextTimed - done, BATCH))
    } while (stop[0] === 0)
    timed = null
    return done
  }

  const awaiting: Task = async (stride, waits) => {
    let done = 0
    for (let nextTimed = Math.floor(Math.random() * stride); stop[0] === 0; done++) {
      if (visits) await sleep(1)
      else if (role.watchLoop) await nextTurn()
      if (done === nextTimed) {
        startTiming(waits, true)
        nextTimed += stride
      } else if (timesAll) startTiming(waits, false)
      await step()
      if (outside > 0) spin(outside)
    }
    return done
  }

  return isAsync(role.form) ? awaiting : blocking
}
