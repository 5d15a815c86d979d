// Plays random steps on a primitive and on a reference model of it, and compares them after each.
//
// This thread makes the async waits. The calls that cannot wait are made by it or by a peer, so that
// wake-ups come from both. A model is a class with these members:
//
//   static make(place)    a new primitive, from place(its Region method, its class, ...args)
//   static requests       an arbitrary of what a wait may ask for
//   static calls          optional: an arbitrary of [method, ...args]
//   static examples       optional: lists of steps that are always played
//   static hasTwoLines    optional: its waiters can overtake each other when one is skipped,
//                         so it is checked only where the clock can be held
//   letsWaitersAge        optional: a peer calls only once the front waiter is overdue
//   start(it, request, options)   begins a wait on the real primitive
//   mayGo(wait, ahead)    whether it can end now, given the waits that are older
//   go(wait)              ends it in the model, and gives its result
//   call(who, waits, method, ...args)   makes a call in the model, and gives its result
//   release(wait, waits)  optional: the guard of a wait is released
//   view()                what inspect() must match
//
// A result that is `{ error: name }` stands for a throw.

import { setTimeout } from 'node:timers/promises'
import * as fc from 'fast-check'
import { expect } from 'vitest'
import { canHoldClock, holdClock } from './clock.mjs'
import { point } from './remote.mjs'
import { until } from './wait.mjs'

const CALLERS = fc.constantFrom('self', 'peer')

const stepsOf = ({ requests, calls }) =>
  fc.array(
    fc.oneof(
      { weight: 4, arbitrary: fc.record({ wait: requests }) },
      fc.record({ wait: requests, timeout: fc.constant(0) }),
      fc.record({ wait: requests, timeout: fc.constant(1), behind: fc.option(requests) }),
      ...(calls ? [{ weight: 4, arbitrary: fc.record({ call: calls, who: CALLERS }) }] : []),
      { weight: 3, arbitrary: fc.record({ release: fc.nat(7) }) },
      fc.record({ abort: fc.nat(7) }),
    ),
    { maxLength: 40, size: 'max' },
  )

function outcomeOf({ state }, [method, ...args]) {
  try {
    return state.it[method](...args)
  } catch (error) {
    return { error: error.name }
  }
}

const takeOut = (list, index) => list.splice(index % list.length, 1)[0]

class Game {
  /** The waits that the model has pending, oldest first, and those that hold a guard. */
  waits = []
  holders = []
  /** The waits that the model has ended in this step. */
  ended = []

  constructor(Model, it, peer, clock) {
    Object.assign(this, { model: new Model(), it, peer, clock })
  }

  begin(request, timeout) {
    const wait = { request, controller: new AbortController() }
    const keep = (result) => (wait.actual = { result })
    this.model.start(this.it, request, { timeout, signal: wait.controller.signal }).then(
      (result) => keep(result?.unlock ? void (wait.guard = result) : result),
      (error) => keep({ error: error.name }),
    )
    this.waits.push(wait)
    this.advance()
    return wait
  }

  end(wait, result) {
    takeOut(this.waits, this.waits.indexOf(wait))
    this.ended.push(Object.assign(wait, { expected: { result } }))
  }

  advance() {
    const isNext = (wait, index) => this.model.mayGo(wait, this.waits.slice(0, index))
    for (let wait; (wait = this.waits.find(isNext));) this.end(wait, this.model.go(wait))
  }

  async play(step) {
    const { model, waits, holders } = this
    if ('wait' in step) {
      const wait = this.begin(step.wait, step.timeout)
      if (step.behind != null) this.begin(step.behind)
      if (step.timeout) this.clock?.advance(step.timeout)
      if ('timeout' in step && !wait.expected) this.end(wait, { error: 'TimeoutError' })
    } else if ('call' in step) {
      if (model.letsWaitersAge && step.who === 'peer' && waits.length > 0)
        await (this.clock ? this.clock.advance(1) : setTimeout(3))
      const actual = await (step.who === 'self'
        ? outcomeOf({ state: this }, step.call)
        : this.peer.run(outcomeOf, step.call))
      expect(actual).toEqual(model.call(step.who, waits, ...step.call))
    } else if ('release' in step && holders.length > 0) {
      const wait = takeOut(holders, step.release)
      wait.guard.unlock()
      model.release(wait, waits)
    } else if ('abort' in step && waits.length > 0) {
      const wait = waits[step.abort % waits.length]
      wait.controller.abort()
      this.end(wait, { error: 'AbortError' })
    }
    this.advance()
    await this.compare()
  }

  async compare() {
    const ended = this.ended.splice(0)
    const strays = () => this.waits.filter((wait) => wait.actual).map((wait) => wait.request)
    const isOver = () => ended.every((wait) => wait.actual) || strays().length > 0
    for (let turns = 0; turns === 0 || (turns < 20 && !isOver()); turns++) {
      await new Promise(setImmediate)
    }
    await until(isOver, () => `the end of ${JSON.stringify(ended.map((wait) => wait.request))}`)
    expect(strays(), 'waits that ended out of turn').toEqual([])
    expect(ended.map((wait) => wait.actual)).toEqual(ended.map((wait) => wait.expected))
    this.holders.push(...ended.filter((wait) => wait.guard))
    const snapshot = this.it.inspect()
    expect(snapshot).toMatchObject(this.model.view())
    expect(snapshot.waiters).toHaveLength(this.waits.length)
  }
}

export async function checkModel(Model, space, numRuns) {
  const peer = space.start()
  const clock = canHoldClock ? await holdClock([peer]) : undefined
  let made = 0
  const place = space.make(
    (region) =>
      (method, _Class, ...args) =>
        region[method](`object-${made++}`, ...args),
    () =>
      (_method, Class, ...args) =>
        new Class(...args),
  )
  const property = fc.property(stepsOf(Model), async (steps) => {
    const game = new Game(Model, Model.make(place), peer, clock)
    await point(peer, game.it)
    try {
      for (const step of steps) await game.play(step)
    } finally {
      for (const wait of game.waits) wait.controller.abort()
    }
  })
  const examples = (Model.examples ?? []).map((steps) => [steps])
  await fc.assert(property, { seed: 20_270_102, examples, numRuns })
}
