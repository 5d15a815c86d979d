import { closeSync, openSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { addon } from '../harness/addon.js'

/** Keeps fields off each other's cache lines, and off the neighbours that CPUs prefetch. */
const LINE = 128
export const COUNTERS = 64
const FIRST_COUNTER = 4

/** The memory that a team shares with its timer. It owes nothing to the package under test. */
export class Arena {
  /** The number of the last round that was started. */
  readonly gate: Int32Array
  /** How many members are at the gate. */
  readonly ready: Int32Array
  /** Non-zero once the window has closed. */
  readonly stop: Int32Array
  /** A process-shared robust pthread mutex, and a condition variable. */
  readonly pthread: Uint8Array
  readonly #buffer: ArrayBuffer

  static create(directory: string): Arena {
    writeFileSync(join(directory, 'arena'), Buffer.alloc((FIRST_COUNTER + COUNTERS) * LINE))
    const arena = new Arena(directory)
    addon.initMonitor(arena.pthread)
    return arena
  }

  constructor(directory: string) {
    const descriptor = openSync(join(directory, 'arena'), 'r+')
    this.#buffer = addon.map(descriptor)
    closeSync(descriptor)
    this.gate = new Int32Array(this.#buffer, 0, 1)
    this.ready = new Int32Array(this.#buffer, 4, 1)
    this.stop = new Int32Array(this.#buffer, LINE, 1)
    this.pthread = new Uint8Array(this.#buffer, 2 * LINE, 2 * LINE)
  }

  /** The data that a lock guards: two numbers, equal whenever no writer is inside. */
  counter(index = 0): Float64Array {
    return new Float64Array(this.#buffer, (FIRST_COUNTER + index) * LINE, 2)
  }

  total(): number {
    let sum = 0
    for (let index = 0; index < COUNTERS; index++) sum += this.counter(index)[1]!
    return sum
  }

  awaitRound(round: number): void {
    Atomics.add(this.ready, 0, 1)
    while (Atomics.load(this.gate, 0) !== round) addon.futexWait(this.gate, round - 1)
  }

  startRound(round: number): void {
    Atomics.store(this.ready, 0, 0)
    Atomics.store(this.stop, 0, 0)
    Atomics.store(this.gate, 0, round)
    addon.futexWakeAll(this.gate)
  }
}
