/** Mulberry32, from a list of integers. */
class Random {
  #state = 0

  constructor(...seeds) {
    for (const seed of seeds) this.#state = (this.#next() ^ seed) | 0
  }

  #next() {
    let bits = (this.#state = (this.#state + 0x6d2b79f5) | 0)
    bits = Math.imul(bits ^ (bits >>> 15), bits | 1)
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61)
    return (bits ^ (bits >>> 14)) >>> 0
  }

  below(limit) {
    return this.#next() % limit
  }

  oneIn(count) {
    return this.below(count) === 0
  }

  pick(choices) {
    return choices[this.below(choices.length)]
  }

  /** Some of the choices, at least one, in the order given. */
  some(choices) {
    const mask = 1 + this.below(2 ** choices.length - 1)
    return choices.filter((_, index) => mask & (1 << index))
  }

  shuffled(choices) {
    const left = [...choices]
    return choices.map(() => left.splice(this.below(left.length), 1)[0])
  }
}

module.exports = { Random }
