// The processes that act out one trial after another, and the board on which they are watched.
import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { Region } from '../../dist/index.js'
import { Seats } from '../soak/witness.cjs'
import { World } from '../soak/world.cjs'

/** The crowd shares one seat, whose thread is never killed. */
const SEAT_OF = { victim: 0, a: 1, b: 2, c: 3, doomed: 4, alsoDoomed: 5, crowd: 6 }

export class Stage {
  #peers
  #boardPath
  #board
  #cast = new Map()

  constructor(peers, folder) {
    this.#peers = peers
    this.folder = folder
    this.#boardPath = join(folder, `board ${randomUUID()}`)
    this.#board = Region.open(this.#boardPath)
    this.seats = new Seats(this.#board)
    this.paused = this.#board.array('paused', Int32Array, 1)
    this.world = new World(this.#board, this.seats, 'region')
  }

  /** The process for a role, such as 'a' or 'crowd 7'. It is kept from trial to trial while it lives. */
  actor(role) {
    if (!this.#cast.has(role)) this.#cast.set(role, this.#hire(SEAT_OF[role.split(' ')[0]]))
    return this.#cast.get(role)
  }

  async #hire(seat) {
    const peer = await this.#peers.fork()
    peer.seat = seat
    await peer.call('sit', this.#boardPath, seat)
    return peer
  }

  /** Makes the seats of the dead ready for the next trial. */
  async clear() {
    for (const [role, hired] of this.#cast) {
      const { isGone, seat } = await hired
      if (!isGone) continue
      this.#cast.delete(role)
      this.world.forget(seat)
      this.seats.clear(seat)
    }
    this.world.counters.fill(0)
  }

  async close() {
    await Promise.all([...this.#cast.values()].map(async (hired) => (await hired).kill()))
    this.#board.close()
  }
}
