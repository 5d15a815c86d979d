// Tells a stalled lock from a busy machine.
//
// A move's wait is counted from its start, or from the last SIGCONT if that is later. Once one has
// waited for half a second, the driver kills and stops nobody until it ends, so no later
// death can hide a stall. A wait of over a second is a fault, unless the kernel's own account shows
// that the soak's threads spent the excess waiting for a CPU. Those are counted and shown, and
// `strict` forgives none. Nothing excuses half a minute.
import { readdirSync, readFileSync } from 'node:fs'
import { nowMs } from './board.cjs'

const SUSPECT_MS = 500
const LIMIT_MS = 1000
const HANG_MS = 30_000

/** How long each thread of these processes has been ready to run and not running, in ms. */
function cpuDelays(pids) {
  const delays = new Map()
  for (const pid of pids) {
    try {
      for (const task of readdirSync(`/proc/${pid}/task`)) {
        const fields = readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'latin1').split(' ')
        delays.set(task, Number(fields[1]) / 1e6)
      }
    } catch (error) {
      if (error.code !== 'ENOENT' && error.code !== 'ESRCH') throw error // it has just ended
    }
  }
  return delays
}

export class StallWatch {
  longestMs = 0
  excused = 0
  #board
  #pids
  #strict
  #stopped = 0
  #resumedAt = 0
  #suspect

  constructor(board, pids, strict) {
    this.#board = board
    this.#pids = pids
    this.#strict = strict
  }

  get isSuspicious() {
    return this.#suspect !== undefined
  }

  async whileStopped(action) {
    this.#stopped++
    await action()
    this.#stopped--
    this.#resumedAt = nowMs()
  }

  /** Throws if there is a stall. */
  check() {
    const now = nowMs()
    const since = Math.max(this.#board.oldestMove(), this.#resumedAt)
    const waited = this.#stopped > 0 ? 0 : now - since
    this.longestMs = Math.max(this.longestMs, waited)
    if (waited < SUSPECT_MS) return void (this.#suspect = undefined)
    if (this.#suspect?.since !== since) this.#suspect = { since, delays: cpuDelays(this.#pids()) }
    if (waited <= LIMIT_MS) return

    let delay = 0
    for (const [task, total] of cpuDelays(this.#pids())) {
      delay += total - (this.#suspect.delays.get(task) ?? 0)
    }
    if (this.#strict || waited - delay > LIMIT_MS || waited > HANG_MS) {
      throw new Error(
        `stall: a move has waited ${Math.round(waited)} ms with nobody stopped, ` +
          `while threads waited ${Math.round(delay)} ms for a CPU`,
      )
    }
    if (!this.#suspect.isExcused) this.excused++
    this.#suspect.isExcused = true
  }
}
