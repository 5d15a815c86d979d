/** A queue whose `take()` waits for the next `put()`. */
module.exports = class Mailbox {
  #notes = []
  #takers = []

  get empty() {
    return this.#notes.length === 0 && this.#takers.length === 0
  }

  put(note) {
    if (this.#takers.length > 0) this.#takers.shift()(note)
    else this.#notes.push(note)
  }

  async take() {
    if (this.#notes.length > 0) return this.#notes.shift()
    return new Promise((resolve) => this.#takers.push(resolve))
  }
}
