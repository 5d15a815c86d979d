// An account of who is inside a lock that owes nothing to the lock, and that any death leaves right.
//
// Each thread has a seat, and each seat a life: a number that is odd from just before its thread is
// killed until the seat has been cleared. A lock's word has four bits for each seat, so one atomic
// addition both enters and shows everyone else who is inside at that instant.
const assert = require('node:assert/strict')

// Taken now, because the kill-point sweep goes on to count the calls of the originals.
const { add, and, load, store } = Atomics
const SEATS = 16
const EXCLUSIVE = 8

const shiftOf = (seat) => BigInt(seat * 4)

class Seats {
  constructor(region) {
    this.lives = region.array('lives', Int32Array, SEATS)
    this.names = region.array('names', Int32Array, SEATS * 2)
  }

  sit(seat, pid, threadId) {
    store(this.names, seat * 2 + 1, threadId)
    store(this.names, seat * 2, pid)
  }

  doom(seat) {
    add(this.lives, seat, 1)
  }

  clear(seat) {
    store(this.names, seat * 2, 0)
    add(this.lives, seat, 1)
  }

  /** Runs `look`, and gives its result and the seats whose threads were alive all the while. */
  around(look) {
    const before = this.lives.slice()
    const result = look()
    const live = []
    for (let seat = 0; seat < SEATS; seat++) {
      if (before[seat] % 2 === 0 && load(this.lives, seat) === before[seat]) live.push(seat)
    }
    return [result, live]
  }

  assertDead({ pid, threadId }) {
    assert(pid > 0, 'a death was reported without its pid')
    const [names, live] = this.around(() => this.names.slice())
    assert(
      !live.some((seat) => names[seat * 2] === pid && names[seat * 2 + 1] === threadId),
      `thread ${threadId} of process ${pid} was reported dead, and is alive`,
    )
  }
}

/** Watches one lock, and the two numbers that it guards. They differ while a writer is inside. */
class Witness {
  #seats
  #word
  #data

  constructor(region, seats, name, capacity = Infinity) {
    this.#seats = seats
    this.#word = region.array(`${name} witness`, BigUint64Array, 2)
    this.#data = new Int32Array(this.#word.buffer, 8)
    this.name = name
    this.capacity = capacity
  }

  /** Adds to a seat's shares, and gives the shares that live threads had before. */
  change(seat, delta) {
    const [word, live] = this.#seats.around(() =>
      add(this.#word, 0, BigInt(delta) << shiftOf(seat)),
    )
    return live.map((other) => Number((word >> shiftOf(other)) & 15n))
  }

  /** `weight` is EXCLUSIVE, 1 for a reader, or a number of permits. */
  enter(seat, weight) {
    const shares = this.change(seat, weight)
    const total = shares.reduce((sum, share) => sum + share, 0)
    assert(
      weight === EXCLUSIVE
        ? total === 0
        : total + weight <= this.capacity && shares.every((share) => share < EXCLUSIVE),
      `double holder: seat ${seat} entered ${this.name} beside live shares of ${shares.join()}`,
    )
    assert(this.#data[0] === this.#data[1], `torn data under ${this.name} went unreported`)
    if (weight === EXCLUSIVE) this.#data[0]++
  }

  leave(seat, weight) {
    if (weight === EXCLUSIVE) this.#data[1]++
    this.change(seat, -weight)
  }

  /** Needs the lock to itself, as a writer does. */
  repair(seat) {
    this.#data[1] = this.#data[0]
    this.enter(seat, EXCLUSIVE)
    this.leave(seat, EXCLUSIVE)
  }

  forget(seat) {
    and(this.#word, 0, ~(15n << shiftOf(seat)))
  }
}

module.exports = { EXCLUSIVE, SEATS, Seats, Witness }
