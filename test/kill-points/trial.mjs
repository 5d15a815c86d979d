// One run of a scenario, in which the victim is killed or stopped after one write.
import assert from 'node:assert/strict'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Region } from '../../dist/index.js'
import { assertIdle, holdersIn } from '../soak/rest.cjs'
import { inRegion } from '../soak/world.cjs'

export const BLOCKING = {}
export const ASYNC = { async: true }
export const GAVE_UP = 'gave up'

/** Long enough for waiters to patrol, and for an offer to lapse. No check depends on it. */
const PATROL_MS = 10

let trials = 0

export class Trial {
  /** Where the victim was hit, if it was. */
  hit
  #stage
  #signal
  #tried
  #whenHit
  #opened = new Set()
  #region
  #parts = []
  #victimCalls = []
  #otherCalls = []
  #isOver = false

  constructor(stage, signal, tried) {
    this.#stage = stage
    this.#signal = signal
    this.#tried = tried
    this.world = stage.world
    this.path = join(stage.folder, `region ${++trials}`)
  }

  get signal() {
    return this.#signal
  }

  get isKilled() {
    return this.hit !== undefined && this.#signal === 'SIGKILL'
  }

  async run({ parts, play }) {
    const roles = ['victim', 'a', 'b', 'c']
    const cast = await Promise.all(roles.map((role) => this.#stage.actor(role)))
    ;[this.victim, this.a, this.b, this.c] = cast
    this.#whenHit = new Promise((resolve) => {
      this.victim.removeAllListeners('notice').once('notice', (hit) => resolve((this.hit = hit)))
    })
    if (parts) await this.open(parts, cast)
    await play(this)

    for (const snapshot of this.snapshots()) assertIdle(snapshot)
    if (this.isKilled) await this.victim.gone()
    const open = [...this.#opened, ...cast].filter(({ isGone }) => !isGone)
    await Promise.all([...new Set(open)].map((peer) => peer.call('close')))
    await this.#stage.clear()
  }

  end() {
    this.#isOver = true
    this.#region?.close()
    rmSync(this.path, { recursive: true, force: true })
  }

  /** Makes the region with these objects in it, and has some processes open it. */
  async open(parts, peers) {
    this.#region = Region.open(this.path)
    this.#parts = parts.map(inRegion(this.#region))
    await Promise.all(peers.map((peer) => peer.call('open', this.path)))
  }

  snapshots() {
    return this.#parts.map((part) => part.inspect())
  }

  /** A further process, which the trial closes at its end. */
  async extra(role) {
    const peer = await this.#stage.actor(role)
    this.#opened.add(peer)
    return peer
  }

  /** A process in the region, for the scenario to `kill`. */
  async doomed(role = 'doomed') {
    const peer = await this.extra(role)
    await peer.call('open', this.path)
    return peer
  }

  async kill(peer) {
    this.#stage.seats.doom(peer.seat)
    await peer.kill()
  }

  /** Has a process begin a call and stop at its first write. */
  async stopAtFirstWrite(peer, ...call) {
    await peer.call('arm', 'SIGSTOP', [])
    await new Promise((resolve) => void peer.once('notice', resolve).call(...call))
  }

  /** The victim's writes count from here on. */
  async arm() {
    this.victim.mayDie = this.#signal === 'SIGKILL'
    await Promise.race([this.victim.call('arm', this.#signal, this.#tried), this.#whenHit])
  }

  /** For a victim that will be blocked when its writes begin to count: at the call of the result. */
  async armLater() {
    Atomics.store(this.#stage.paused, 0, 1)
    await this.arm()
    return () => Atomics.store(this.#stage.paused, 0, 0)
  }

  async until(isTrue) {
    while (!isTrue()) {
      assert(!this.#isOver)
      await sleep(1)
    }
  }

  /** Begins a call that `finish` will wait for. What it gives has `result` once `isDone`. */
  begin(peer, ...call) {
    const begun = { isDone: false }
    begun.promise = peer
      .call(...call)
      .then((result) => Object.assign(begun, { result, isDone: true }))
    begun.promise.catch((error) => this.onError(error))
    ;(peer === this.victim ? this.#victimCalls : this.#otherCalls).push(begun)
    return begun
  }

  /** Has the victim make a call, and waits until that ends or the victim is hit. */
  async act(...call) {
    const begun = this.begin(this.victim, ...call)
    await Promise.race([begun.promise, this.#whenHit])
    return begun
  }

  /** Begins a call, and waits until it is waiting or over. */
  async queue(peer, ...call) {
    const begun = this.begin(peer, ...call)
    // Behind a victim's half-made step, a waiter may be one that inspect() cannot place.
    let looksLeft = peer === this.victim ? 0 : PATROL_MS
    await this.until(() => begun.isDone || this.#isWaiting(peer) || (this.hit && looksLeft-- === 0))
    return begun
  }

  /**
   * Lets the victim end its calls, or die. If it is stopped, the others must first get to `isDone`
   * without it, unless it holds something or `mayHoldUp` says that this step is allowed to. It then wakes to
   * find the hold `rival` taken, so that acting on what it saw before would make two holders.
   */
  async outlast({
    isDone = () => this.#othersAreDone(),
    mayHoldUp = false,
    rival,
    afterStop,
  } = {}) {
    const victimsCalls = Promise.all(this.#victimCalls.map(({ promise }) => promise))
    const disarmed = victimsCalls.then(() => this.victim.call('arm', null, []))
    await Promise.race([disarmed, this.#whenHit])
    if (this.isKilled) return this.victim.gone()
    if (this.hit) {
      const isHolder = () =>
        this.snapshots()
          .flatMap(holdersIn)
          .some(({ pid }) => pid === this.victim.pid)
      await this.until(() => isDone() || mayHoldUp || isHolder())
      if (!isDone()) await sleep(PATROL_MS)
      await (rival && isDone() ? this.#resumeAgainst(rival) : this.victim.resume())
      await afterStop?.()
    }
    await disarmed
  }

  /** As `outlast`, and then waits for everyone else's calls. */
  async finish(options) {
    await this.outlast(options)
    await this.others()
  }

  async others() {
    await Promise.all(this.#otherCalls.map(({ promise }) => promise))
  }

  async #resumeAgainst(rival) {
    const holding = await this.queue(this.a, 'hold', rival)
    await this.victim.resume()
    await holding.promise
    await this.until(
      () => this.#isWaiting(this.victim) || this.#victimCalls.every(({ isDone }) => isDone),
    )
    await this.a.call('release')
  }

  #isWaiting(peer) {
    return this.snapshots().some(({ waiters }) => waiters.some(({ pid }) => pid === peer.pid))
  }

  #othersAreDone() {
    return this.#otherCalls.every(({ isDone }) => isDone)
  }
}
