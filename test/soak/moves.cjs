// What the soak's threads do, and what they check as they do it.
//
// A move is a generator, so that it is written once for both ways of waiting: it yields the result
// of each call that may wait, which the async runner awaits and the blocking one hands straight back.
const assert = require('node:assert/strict')
const product = require('./product.cjs')
const { EXCLUSIVE } = require('./witness.cjs')
const { CAPACITY, KEYS, ONCES, PERMITS } = require('./world.cjs')

const { lockAll, lockAllAsync, OwnerDiedError, TimeoutError } = product
const JOBS = ['urgentJobs', 'routineJobs']
const ABORTED = new Error('aborted on purpose')
const UNFINISHED = new Error('this run fails on purpose')

const isGivingUp = (error) => error instanceof TimeoutError || error === ABORTED
const textOf = (count) => String(count).repeat(count % 16)

/** A lock, how much of it a holder takes, and its witness. */
function lockOf(turn, name) {
  const { world, random } = turn
  const lock = (locker, weight, watched = name) => ({ locker, weight, watched })
  if (KEYS.includes(name)) return lock(world.part('keyed').locker(name), EXCLUSIVE)
  if (name === 'rw' && !random.oneIn(3)) return lock(world.part('rw').rlocker(), 1)
  return lock(world.part(name), EXCLUSIVE)
}

function* inside(turn, locks, body = turn.linger()) {
  const { world, seat } = turn
  for (const { watched, weight } of locks) world.witness(watched).enter(seat, weight)
  try {
    yield* body
  } catch (error) {
    if (!isGivingUp(error)) turn.fail(error)
  }
  for (const { watched, weight } of locks) world.witness(watched).leave(seat, weight)
}

function* holding(turn, name, patience, body) {
  const { random, isAsync } = turn
  const lock = lockOf(turn, name)
  const { locker } = lock
  const recover = turn.recoverer(name)
  const options = { ...patience, recover }
  const section = inside(turn, [lock], body)
  const form = random.below(4)
  if (form === 0) {
    yield locker[isAsync ? 'withLockAsync' : 'withLock'](() => turn.run(section), options)
  } else if (form === 1 || isAsync) {
    const guard = yield locker[isAsync ? 'lockAsync' : 'guard'](options)
    yield* section
    guard.unlock()
  } else {
    if (form === 2 || !locker.tryLock({ recover })) locker.lock(options)
    yield* section
    locker.unlock()
  }
}

/** The one order in which locks may be waited for without a limit. */
const ORDER = ['first', KEYS[0], 'rw', KEYS[1], 'second', KEYS[2]]

function nest(turn, [name, ...rest], patience) {
  return holding(turn, name, patience(), rest.length > 0 ? nest(turn, rest, patience) : undefined)
}

/** Counts a call that a death would leave neither done nor undone. */
function* tallied(world, call, make) {
  world.count(`${call}Begun`, 1)
  let result
  try {
    result = yield make()
  } finally {
    world.count(...(result === undefined ? [`${call}Begun`, -1] : [`${call}Done`, 1]))
  }
  return result
}

function newMessage({ world, seat, random }) {
  const id = world.count('messages', 1)
  const message = { id, seat, text: textOf(id) }
  return random.oneIn(2) ? message : Buffer.from(JSON.stringify(message))
}

function* send(turn, method, options) {
  const message = newMessage(turn)
  const sent = (result) => result !== false || undefined
  yield* tallied(turn.world, 'send', () => {
    const result = turn.world.part('channel')[method](message, options)
    return result instanceof Promise ? result.then(sent) : sent(result)
  })
}

function* receive(turn, method, options) {
  const { world } = turn
  const latest = (world.latestFrom ??= [])
  const before = [...latest]
  const got = yield* tallied(world, 'receive', () => world.part('channel')[method](options))
  if (got === undefined) return assert.equal(method, 'tryReceive')
  const { id, seat, text } = got instanceof Uint8Array ? JSON.parse(Buffer.from(got)) : got
  assert.equal(text, textOf(id), 'a message was torn')
  const seen = Atomics.exchange(world.lastSeen, id % world.lastSeen.length, id)
  assert(seen !== id, 'a message was received twice')
  assert(id > (before[seat] ?? 0), "a sender's messages arrived out of order")
  latest[seat] = Math.max(id, latest[seat] ?? 0)
}

function* finishJob(turn) {
  yield* turn.linger()
  turn.world.count('jobsHandled', 1)
}

function abortedAfter(ms) {
  const controller = new AbortController()
  setTimeout(() => controller.abort(ABORTED), ms)
  return controller.signal
}

function checkedValue({ world }, { count, text }, atLeast) {
  assert.equal(text, textOf(count), 'a value was torn')
  assert(count >= atLeast, `the value of ${world.label} went back to ${count} from ${atLeast}`)
  return count
}

function* underCondLock(turn, body) {
  const { world, seat } = turn
  const options = { recover: turn.recoverer('condLock') }
  const guard = yield world.part('condLock')[turn.form('lock', 'guard')](options)
  world.witness('condLock').enter(seat, EXCLUSIVE)
  yield* body(options)
  world.witness('condLock').leave(seat, EXCLUSIVE)
  guard.unlock()
}

const moves = {
  *oneLock(turn) {
    const name = turn.random.pick(ORDER)
    for (let left = turn.random.below(8); left >= 0; left--) {
      yield* holding(turn, name, turn.patience())
    }
  },

  *locksInOrder(turn) {
    yield* nest(turn, turn.random.some(ORDER), () => turn.patience())
  },

  // These close cycles with the waits above, some for long enough to be looked at. None is a
  // deadlock, because this side will give up.
  *locksOutOfOrder(turn) {
    const limit = turn.random.oneIn(40) ? 80 : 2
    yield* nest(turn, turn.random.some(ORDER).reverse().slice(0, 2), () => turn.limited(limit))
  },

  *locksAtOnce(turn) {
    const names = turn.random.shuffled(turn.random.some(ORDER)).slice(0, 3)
    const locks = names.map((name) => lockOf(turn, name))
    // One function serves all the locks and is not told which it is for, so it repairs none: the
    // lock stays abandoned, for a move that knows.
    const recover = (owner) => {
      turn.seats.assertDead(owner)
      throw ABORTED
    }
    const guard = yield (turn.isAsync ? lockAllAsync : lockAll)(
      locks.map(({ locker }) => locker),
      { ...turn.patience(), recover },
    )
    yield* inside(turn, locks)
    guard.unlock()
  },

  *passingKey(turn) {
    const key = `passing ${turn.seat} ${turn.random.below(2 ** 30)}`
    const guard = yield turn.world
      .part('keyed')
      [turn.form('lock', 'guard')](key, { recover: 'ignore' })
    yield* turn.linger()
    guard.unlock()
  },

  *permits(turn) {
    const semaphore = turn.world.part('semaphore')
    const weight = 1 + turn.random.below(PERMITS)
    const isHad = !turn.isAsync && turn.random.oneIn(4) && semaphore.tryAcquire(weight)
    const guard = isHad || (yield semaphore[turn.form('acquire')](weight, turn.patience()))
    yield* inside(turn, [{ watched: 'semaphore', weight }])
    if (turn.isAsync) guard.unlock()
    else semaphore.release(weight)
  },

  // The steward makes one token, and signals once, for each waiter.
  *token(turn) {
    const { world, seat } = turn
    yield* underCondLock(turn, function* (options) {
      world.witness('cond').change(seat, 1)
      for (let hasGivenUp = false; world.count('tokens') === 0 && !hasGivenUp;) {
        world.witness('condLock').leave(seat, EXCLUSIVE)
        try {
          yield world.part('cond')[turn.form('wait')]({ ...turn.patience(), ...options })
        } catch (error) {
          if (!(hasGivenUp = isGivingUp(error))) throw error
        }
        world.witness('condLock').enter(seat, EXCLUSIVE)
      }
      if (world.count('tokens') > 0) world.count('tokens', -1)
      world.witness('cond').change(seat, -1)
    })
  },

  *task(turn) {
    const { world, seat } = turn
    if (!turn.isAsync) return
    yield world.part('tasks').go(async () => {
      Atomics.add(world.tasks, seat * 2, 1)
      await turn.run(turn.linger())
      Atomics.add(world.tasks, seat * 2 + 1, 1)
    })
  },

  *awaitTasks(turn) {
    const { world, seats } = turn
    const group = world.part('tasks')
    const lives = seats.lives.slice()
    const begun = world.tasks.slice()
    try {
      yield group[turn.form('wait')](turn.patience())
    } catch (error) {
      if (!(error instanceof OwnerDiedError)) throw error
      seats.assertDead(error.owner)
      return group.reset()
    }
    const [ended, live] = seats.around(() => world.tasks.slice())
    for (const seat of live.filter((other) => lives[other] === seats.lives[other])) {
      assert(ended[seat * 2 + 1] >= begun[seat * 2], 'a wait ended before a live task')
    }
  },

  // The steward's count of rounds is odd only while it has a unit in the group.
  *awaitUnits(turn) {
    const round = turn.world.count('rounds')
    yield turn.world.part('units')[turn.form('wait')](turn.patience())
    assert(round % 2 === 0 || turn.world.count('rounds') > round, 'a wait ended before done()')
  },

  // Runs fail until the soak has moved on to the next Once, so that many are cut short by a death.
  *once(turn) {
    const { world } = turn
    const stage = turn.stage(ONCES)
    const index = Math.max(0, stage - turn.random.below(2))
    const name = `once ${index}`
    const [BEGUN, OVER] = [index * 2, index * 2 + 1]
    const states = { running: 1, finished: 2, returned: 3 }
    function* run({ interrupted }) {
      assert(Atomics.load(world.onces, OVER) !== states.returned, `${name} ran after it was done`)
      assert(interrupted || !world.onces[BEGUN], `${name} did not report an earlier run`)
      Atomics.store(world.onces, BEGUN, 1)
      Atomics.store(world.onces, OVER, states.running)
      if (interrupted) world.witness(name).repair(turn.seat)
      yield* inside(turn, [{ watched: name, weight: EXCLUSIVE }])
      if (index === stage) throw UNFINISHED
      Atomics.store(world.onces, OVER, states.finished)
    }
    try {
      yield world.part(name)[turn.form('do')]((how) => turn.run(run(how)), turn.patience())
    } catch (error) {
      if (error === UNFINISHED) return
      throw error
    }
    const state = Atomics.exchange(world.onces, OVER, states.returned)
    assert(state >= states.finished, `${name} returned before its run had finished`)
  },

  *update(turn) {
    const { world } = turn
    const value = world.part('value')
    const atLeast = world.count('updateDone')
    checkedValue(turn, value.load(), atLeast)
    const next = (current) => {
      const count = checkedValue(turn, current, atLeast) + 1
      return { count, text: textOf(count) }
    }
    yield* tallied(world, 'update', () => value.update(next))
  },

  send: (turn) => send(turn, turn.form('send'), turn.patience()),
  receive: (turn) => receive(turn, turn.form('receive'), turn.patience()),

  *sendJob({ world, random }) {
    const id = world.count('jobs', 1)
    const job = { id, text: textOf(id), at: new Date(id) }
    if (yield world.part(random.pick(JOBS)).trySend(job)) world.count('jobsSent', 1)
  },

  // A death can only make too few count as sent, or too many as handled.
  *handleJob(turn) {
    const { world } = turn
    const handle = ({ id, text, at }, { attempt }) => {
      assert.deepEqual([text, at], [textOf(id), new Date(id)], 'a job was torn')
      const place = id % world.lastHandled.length
      const isRepeat = Atomics.load(world.lastHandled, place) === id
      assert(!isRepeat || attempt > 1, 'a job came twice, with no death')
      Atomics.store(world.lastHandled, place, id)
      return turn.run(finishJob(turn))
    }
    yield product[turn.form('withSelected')](JOBS.map(world.part), handle, turn.limited(3))
  },

  *watch(turn) {
    if (!turn.isAsync) return
    const watcher = turn.world.part('value').watch({ signal: abortedAfter(3) })
    const first = checkedValue(turn, (yield watcher.next()).value, 0)
    checkedValue(turn, (yield watcher.next()).value, first + 1)
  },

  // The other writes keep the cleaner moving the count about.
  *increment({ world, random }) {
    const map = world.part('map')
    const atLeast = world.count('incrementDone')
    assert((map.load('count') ?? 0) >= atLeast, `the map of ${world.label} lost an increment`)
    const byUpdate = () => map.update('count', (count = 0) => count + 1)
    yield* tallied(world, 'increment', random.oneIn(2) ? byUpdate : () => map.increment('count'))
    for (let left = 8; left > 0; left--)
      map.set(`${random.below(500)}`, 'x'.repeat(random.below(300)), { ttl: random.below(50) })
  },

  // A value is its key over and over. Only the async form computes, since a blocked thread could be
  // waiting for its own task.
  *cache(turn) {
    const { world, random } = turn
    const cache = world.part('cache')
    for (let left = 8; left > 0; left--) {
      const key = `${random.below(random.oneIn(2) ? 20 : 2000)};`
      const text = key.repeat(1 + random.below(random.oneIn(10) ? 1000 : 40))
      const compute = () => cache.getOrComputeAsync(key, async () => text, turn.limited(3))
      const method = random.pick(['get', 'load', 'take', 'getOrInsert'])
      if (random.oneIn(2)) cache.set(key, text)
      const value = yield turn.isAsync && random.oneIn(3)
        ? compute()
        : cache[method](key, ...(method === 'getOrInsert' ? [text] : []))
      assert(!value?.replaceAll(key, ''), 'an entry was torn, or is that of another key')
    }
    if (random.oneIn(500)) cache.clear()
  },

  *inspect({ world, random }) {
    yield world.part(random.pick(['first', 'rw', 'keyed', 'semaphore', 'cond', 'tasks'])).inspect()
  },
}

/** What one thread that never dies does over and over, so that every wait above can end. */
const chores = {
  *tokens(turn) {
    const { world, seat, random } = turn
    const wanted = () =>
      world
        .witness('cond')
        .change(seat, 0)
        .reduce((sum, n) => sum + n, 0)
    if (wanted() <= world.count('tokens')) return
    yield* underCondLock(turn, function* () {
      const isBroadcast = random.oneIn(8)
      while (world.count('tokens') < wanted()) {
        world.count('tokens', 1)
        if (!isBroadcast) world.part('cond').signal()
      }
      if (isBroadcast) world.part('cond').broadcast()
      yield* turn.linger()
    })
  },

  // Only when full or empty, so that it cannot make up for a lost wake-up.
  *channel(turn) {
    const { length } = turn.world.part('channel')
    if (length === 0) yield* send(turn, 'trySend')
    if (length === CAPACITY) yield* receive(turn, 'tryReceive')
  },

  *units(turn) {
    const { world } = turn
    world.part('units').add()
    world.count('rounds', 1)
    yield* turn.linger()
    world.count('rounds', 1)
    world.part('units').done()
  },
}

module.exports = { abortedAfter, chores, holding, isGivingUp, moves }
