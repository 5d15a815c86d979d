// What the sweep's processes can be told to do. `how` says in which way to wait: `{ async }`, with
// a `timeout`, or `abortable`; or `{ tries }`. A call that gives up returns GAVE_UP.
const probe = require('./probe.cjs')
const assert = require('node:assert/strict')
const { join } = require('node:path')
const product = require('../soak/product.cjs')
const { EXCLUSIVE, Seats } = require('../soak/witness.cjs')
const { KEYS, World, inRegion } = require('../soak/world.cjs')

const { lockAll, lockAllAsync, OnceFailedError, OwnerDiedError, Region, TimeoutError } = product
const GAVE_UP = 'gave up'
const VICTIMS_SEAT = 0
const ON_PURPOSE = new Error('this fails on purpose')

let socket, board, seats, seat, paused, region, world, controller, letGo, held, watcher

const form = (name, how, blockingName = name) => (how.async ? `${name}Async` : blockingName)
const textOf = (id) => String(id).repeat(5)

function optionsFor({ timeout, abortable }) {
  return abortable ? { signal: controller.signal } : { timeout }
}

async function unlessGivenUp(call) {
  try {
    return await call()
  } catch (error) {
    if (error instanceof TimeoutError || error === controller.signal.reason) return GAVE_UP
    throw error
  }
}

function orCode(call) {
  try {
    return call()
  } catch (error) {
    if (!/^ERR_SYNC_REGION_(MISMATCH|REMOVED|IN_USE)$/.test(error.code)) throw error
    return error.code
  }
}

function recoverer(name) {
  return (owner) => {
    seats.assertDead(owner)
    probe.point('recovering')
    world.witness(name).repair(seat)
    world.count('recoveries', 1)
  }
}

const lockerOf = {
  first: () => region.mutex('first', { recover: recoverer('first') }),
  condLock: () => region.mutex('condLock', { recover: recoverer('condLock') }),
  rw: () => region.rwMutex('rw', { recover: recoverer('rw') }),
  [KEYS[0]]: () => region.keyedMutex('keyed', { recover: recoverer(KEYS[0]) }).locker(KEYS[0]),
}

/** Runs `body`, which may give a promise, between entering and leaving some witnesses. */
function watched(names, weight, body) {
  for (const name of names) world.witness(name).enter(seat, weight)
  probe.point('inside')
  const leave = () => names.forEach((name) => world.witness(name).leave(seat, weight))
  const result = body()
  return result ? result.then(leave) : leave()
}

function withLocker(name, weight, side = (locker) => locker) {
  return (how, body) => {
    const locker = side(lockerOf[name]())
    const section = () => watched([name], weight, body)
    if (!how.tries) return locker[form('withLock', how)](section, optionsFor(how))
    if (!locker.tryLock()) return GAVE_UP
    section()
    return locker.unlock()
  }
}

/** Every kind of hold, as a function that runs `body` with it. */
const holds = {
  mutex: withLocker('first', EXCLUSIVE),
  condLock: withLocker('condLock', EXCLUSIVE),
  write: withLocker('rw', EXCLUSIVE),
  read: withLocker('rw', 1, (locker) => locker.rlocker()),
  key: withLocker(KEYS[0], EXCLUSIVE),

  async permits(how, body) {
    const semaphore = world.part('semaphore')
    if (how.tries && !semaphore.tryAcquire(2)) return GAVE_UP
    const guard = !how.tries && (await semaphore[form('acquire', how)](2, optionsFor(how)))
    await watched(['semaphore'], 2, body)
    return guard ? guard.unlock() : semaphore.release(2)
  },

  async all(how, body) {
    const names = [KEYS[0], 'rw', 'first']
    const lockers = names.map((name) => lockerOf[name]())
    const guard = await (how.async ? lockAllAsync : lockAll)(lockers, optionsFor(how))
    await watched(names, EXCLUSIVE, body)
    guard.unlock()
  },

  // A Once whose runs all fail is a lock.
  async once(how, body) {
    const fail = () => {
      throw ON_PURPOSE
    }
    const run = ({ interrupted }) => {
      if (interrupted) world.witness('once 0').repair(seat)
      return watched(['once 0'], EXCLUSIVE, body)?.then(fail) ?? fail()
    }
    try {
      await world.part('once 0')[form('do', how)](run, optionsFor(how))
    } catch (error) {
      if (error !== ON_PURPOSE) throw error
    }
  },

  task: (_, body) => world.part('tasks').go(() => watched(['tasks'], 1, body)),
}

function checkedId({ id, text }) {
  assert.equal(text, textOf(id), 'it was torn')
  return id
}

const openValue = () => region.value('value', { initial: { id: 0, text: textOf(0) }, maxBytes: 64 })

const actions = {
  connected: (fd) => void (socket = fd),

  sit(boardPath, number) {
    board = Region.open(boardPath)
    seats = new Seats(board)
    paused = board.array('paused', Int32Array, 1)
    seats.sit((seat = number), process.pid, 0)
  },

  arm: (signal, tried) => probe.arm(signal, socket, seats.lives.subarray(seat), paused, tried),

  open(path, options) {
    actions.close()
    region = Region.open(path, options)
    world = new World(board, seats, 'region', inRegion(region))
    controller = new AbortController()
  },
  close: () => region?.close(),
  abort: () => controller.abort(),

  pass: (kind, how) => unlessGivenUp(() => holds[kind](how, () => {})),

  passUnlessClosed: (kind) =>
    assert.rejects(actions.pass(kind, { async: true }), { code: 'ERR_SYNC_REGION_CLOSED' }),

  hold: (kind) =>
    new Promise((isInside, reject) => {
      const body = () => new Promise((resolve) => isInside(void (letGo = resolve)))
      held = Promise.resolve(holds[kind]({ async: true }, body))
      held.catch(reject)
    }),

  release() {
    letGo()
    return held
  },

  /** Tries enough keys to fill some top shelves, and counts those that it got. */
  tryManyKeys(keeps) {
    const keyed = region.keyedMutex('many keys', { recover: 'ignore' })
    const taken = Array.from({ length: 500 }, (_, n) => `${n}`).filter((key) => keyed.tryLock(key))
    const release = () => taken.forEach((key) => keyed.unlock(key))
    if (keeps) letGo = release
    else release()
    return taken.length
  },

  /** Gives 'ran', 'waited' or 'failed'. */
  async doOnce(how, throws) {
    let outcome = 'waited'
    const run = ({ interrupted }) => {
      assert.equal(world.count('returns'), 0, 'it ran after a caller had returned')
      assert(interrupted || world.count('runs') === 0, 'an earlier run went unreported')
      world.count('runs', 1)
      world.witness('once 1').repair(seat)
      watched(['once 1'], EXCLUSIVE, () => void (outcome = 'ran'))
      if (throws) throw ON_PURPOSE
    }
    try {
      await region.once('once 1')[form('do', how)](run)
    } catch (error) {
      if (error !== ON_PURPOSE && !(error instanceof OnceFailedError)) throw error
      assert(error.message.includes(ON_PURPOSE.message), `a torn failure: ${error.message}`)
      outcome = 'failed'
    }
    world.count('returns', 1)
    return outcome
  },

  async takeToken(how) {
    const guard = await lockerOf.condLock()[form('lock', how, 'guard')]()
    const options = { ...optionsFor(how), recover: recoverer('condLock') }
    let outcome
    for (;;) {
      watched(['condLock'], EXCLUSIVE, () => {})
      if (world.count('tokens') > 0 || outcome === GAVE_UP) break
      outcome = await unlessGivenUp(() => world.part('cond')[form('wait', how)](options))
    }
    if (world.count('tokens') > 0) world.count('tokens', -1)
    guard.unlock()
  },

  giveTokens(count, method) {
    return holds.condLock({}, () => {
      world.count('tokens', count)
      for (let left = method === 'signal' ? count : 1; left > 0; left--)
        world.part('cond')[method]()
    })
  },

  group: (method) => world.part('tasks')[method](),

  /** Gives 'done', 'died' or GAVE_UP. */
  async awaitGroup(how) {
    try {
      if (await unlessGivenUp(() => world.part('tasks')[form('wait', how)](optionsFor(how)))) {
        return GAVE_UP
      }
    } catch (error) {
      if (!(error instanceof OwnerDiedError)) throw error
      seats.assertDead(error.owner)
      return 'died'
    }
    assert.equal(world.count('units'), 0, 'a wait ended while the group had work')
    return 'done'
  },

  send(id, how) {
    const method = how.tries ? 'trySend' : form('send', how)
    const message = { id, text: textOf(id) }
    return unlessGivenUp(async () =>
      (await world.part('channel')[method](message, optionsFor(how))) === false ? GAVE_UP : id,
    )
  },

  /** Gives the id of a message, or null once the channel is closed. */
  receive: (how) =>
    unlessGivenUp(async () => {
      const message = await world.part('channel')[form('receive', how)](optionsFor(how))
      return message === undefined ? null : checkedId(message)
    }),

  closeChannel: () => world.part('channel').close(),

  post: (name, id, bytes) =>
    region
      .channel(name, { maxBytes: 2 ** 20, resize: true })
      .send({ id, text: textOf(id), padding: String(id).repeat(bytes) }),

  /** Gives a message's id and attempt, or null. The victim notes how far it got with that id. */
  async deliver(names, how) {
    const note = (counter, id) => seat === VICTIMS_SEAT && world.count(counter, id)
    const handle = (message, { attempt }) => {
      const id = checkedId(message)
      assert.equal(message.padding.replaceAll(id, ''), '', 'it was torn')
      note('runs', id)
      probe.point('inside')
      note('returns', id)
      return { id, attempt }
    }
    const channels = names.map((name) => region.channel(name))
    return (await product[form('withSelected', how)](channels, handle)) ?? null
  },

  holdMessage: () =>
    new Promise((isHeld) => {
      void region.channel('channel').withMessageAsync(() => new Promise(() => isHeld()))
    }),

  beginWatch: () => (watcher = openValue().watch()).next().then(Boolean),
  nextWatched: async () => checkedId((await watcher.next()).value),

  load: () => checkedId(openValue().load()),
  store: (id) => openValue().store({ id, text: textOf(id) }),
  increment: () =>
    openValue().update((value) => ({ id: checkedId(value) + 1, text: textOf(value.id + 1) })).id,

  /** Makes a list of calls. One that takes a function is given one that returns its value. */
  useMap(calls) {
    const map = region.map('map')
    for (const [method, ...args] of calls) {
      if (method === 'update' || method === 'getOrCompute') map[method](args[0], () => args[1])
      else map[method](...args)
    }
  },

  /** Opens a region that may not exist, and adds one to a number in it with a plain write. */
  countIn(path, options) {
    actions.open(path, options)
    const total = region.array('total', Int32Array, 1)
    return lockerOf.first().withLock(() => {
      let mine
      watched(['first'], EXCLUSIVE, () => void (mine = ++total[0]))
      return mine
    })
  },

  /** Adds one to both ends of an array, and gives what they were. */
  mark(name, length) {
    const array = region.array(name, Int32Array, length)
    return [0, length - 1].map((index) => Atomics.add(array, index, 1))
  },

  /** Asks the region for an object and calls a method of it. Gives the code of a RegionError. */
  use: ([kind, ...wanted], method, ...args) =>
    orCode(() => region[kind](...wanted)[method](...args)),
  remove: (name) => orCode(() => region.delete(name)),

  holdUnlessRemoved: (kind) =>
    actions.hold(kind).then(
      () => true,
      (error) => assert.equal(error.code, 'ERR_SYNC_REGION_REMOVED'),
    ),

  async warmUp() {
    const folder = process.env.SHMSYNC_WARM_UP
    actions.sit(join(folder, 'warm-up board'), 0)
    for (let round = 0; round < 20; round++) {
      const how = { async: round % 2 === 0, timeout: 1 }
      actions.countIn(join(folder, 'warm-up'))
      actions.arm(null, [])
      for (const kind of Object.keys(holds)) {
        await actions.hold(kind)
        if (kind !== 'task') await actions.pass(kind, { ...how, async: true })
        await actions.release()
        await actions.pass(kind, how)
      }
      await Promise.all([actions.send(1, how), actions.receive(how), actions.awaitGroup(how)])
      await actions.takeToken(how)
      actions.increment()
      actions.useMap([['getOrCompute', `${round}`, 1]])
      actions.close()
    }
    board.close()
    region = undefined
    globalThis.gc()
  },
}

module.exports = actions
