// Random operations, timeouts and aborts, against a simple model of each primitive.

import * as fc from 'fast-check'
import { Channel, Cond, KeyedMutex, Mutex, Once, RWMutex, Semaphore, WaitGroup } from 'shmsync'
import { describe, test } from 'vitest'
import { canHoldClock } from '../support/clock.mjs'
import { spaces } from '../support/index.mjs'
import { checkModel } from '../support/model.mjs'

const NOT_HELD = { error: 'NotHeldError' }
const callOf = (methods, ...args) => fc.tuple(fc.constantFrom(...methods), ...args)

/** A try overtakes its own thread's async waits, and no other's. */
const aheadOf = (who, waits) => (who === 'self' ? [] : waits)

class RWMutexModel {
  static make = (place) => place('rwMutex', RWMutex)
  static requests = fc.constantFrom('read', 'write')
  static calls = callOf(['tryLock', 'unlock', 'tryRLock', 'runlock'])
  static hasTwoLines = true
  static examples = [
    [{ wait: 'read' }, { wait: 'write' }, { wait: 'read', timeout: 0 }],
    [...['read', 'write', 'read', 'write', 'read'].map((wait) => ({ wait })), { abort: 0 }],
    [...['read', 'write', 'write', 'read'].map((wait) => ({ wait })), { abort: 0 }],
  ]
  writer = null
  reads = { self: 0, peer: 0, guard: 0 }

  get readers() {
    return this.reads.self + this.reads.peer + this.reads.guard
  }

  start = (rw, side, options) => (side === 'read' ? rw.rlockAsync(options) : rw.lockAsync(options))

  mayGo({ request, isAdmitted }, ahead) {
    if (this.writer) return false
    if (request === 'read') return isAdmitted || ahead.every((wait) => wait.request === 'read')
    return (
      this.readers === 0 && ahead.length === 0 && !this.admitted?.some((wait) => !wait.expected)
    )
  }

  go({ request }) {
    if (request === 'read') this.reads.guard++
    else this.writer = 'guard'
  }

  release({ request }, waits) {
    if (request === 'read') return void (this.reads.guard -= 1)
    this.writer = null
    this.admitted = waits.filter((wait) => wait.request === 'read')
    for (const wait of this.admitted) wait.isAdmitted = true
  }

  call(who, waits, method) {
    if (method === 'unlock') {
      return this.writer === who ? this.release({ request: 'write' }, waits) : NOT_HELD
    }
    if (method === 'runlock') return this.reads[who] > 0 ? void (this.reads[who] -= 1) : NOT_HELD
    const request = method === 'tryLock' ? 'write' : 'read'
    const joins = request === 'read' && this.reads[who] > 0
    if (!joins && !this.mayGo({ request }, aheadOf(who, waits))) return false
    if (request === 'read') this.reads[who]++
    else this.writer = who
    return true
  }

  view() {
    const { self, peer, guard } = this.reads
    const length = Math.sign(self + guard) + Math.sign(peer)
    return { locked: this.writer !== null, readers: { length } }
  }
}

class SemaphoreModel {
  static make = (place) => place('semaphore', Semaphore, 4)
  static requests = fc.integer({ min: 1, max: 4 })
  static calls = callOf(['tryAcquire', 'release'], fc.integer({ min: 1, max: 2 }))
  letsWaitersAge = true
  available = 4
  held = { self: 0, peer: 0 }

  start = (semaphore, n, options) => semaphore.acquireAsync(n, options)
  mayGo = ({ request }, ahead) => ahead.length === 0 && request <= this.available
  go = ({ request }) => void (this.available -= request)
  release = ({ request }) => void (this.available += request)
  view = () => ({ available: this.available })

  call(who, waits, method, n) {
    if (method === 'release' && this.held[who] < n) return NOT_HELD
    if (method === 'tryAcquire' && !this.mayGo({ request: n }, aheadOf(who, waits))) return false
    const taken = method === 'release' ? -n : n
    this.held[who] += taken
    this.available -= taken
    return taken > 0 || undefined
  }
}

class KeyedMutexModel {
  static make = (place) => place('keyedMutex', KeyedMutex)
  static requests = fc.constantFrom('a', 'b', '')
  static calls = callOf(['tryLock', 'unlock'], this.requests)
  owners = new Map()

  start = (keyed, key, options) => keyed.lockAsync(key, options)
  mayGo = ({ request }) => !this.owners.has(request)
  go = ({ request }) => void this.owners.set(request, 'guard')
  release = ({ request }) => void this.owners.delete(request)
  view = () => ({ keys: { length: this.owners.size } })

  call(who, _waits, method, key) {
    if (method === 'tryLock') return !this.owners.has(key) && Boolean(this.owners.set(key, who))
    return this.owners.get(key) === who ? this.release({ request: key }) : NOT_HELD
  }
}

class WaitGroupModel {
  static make = (place) => place('waitGroup', WaitGroup)
  static requests = fc.constant('wait')
  static calls = fc.oneof(
    callOf(['add'], fc.integer({ min: -2, max: 2 })),
    callOf(['done', 'reset']),
  )
  count = 0

  start = (group, _request, options) => group.waitAsync(options)
  mayGo = () => this.count === 0
  go = () => {}
  view = () => ({ count: this.count })

  call(_who, _waits, method, delta = -1) {
    const count = method === 'reset' ? 0 : this.count + delta
    if (count < 0) return { error: 'RangeError' }
    this.count = count
  }
}

class ChannelModel {
  static make = (place) => place('channel', Channel, { capacity: 2 })
  static requests = fc.oneof(fc.constant('receive'), fc.nat(999))
  static calls = fc.oneof(
    { weight: 10, arbitrary: callOf(['trySend'], fc.nat(999)) },
    { weight: 10, arbitrary: callOf(['tryReceive']) },
    callOf(['close']),
  )
  messages = []
  closed = false

  start = (channel, request, options) =>
    request === 'receive' ? channel.receiveAsync(options) : channel.sendAsync(request, options)
  mayGo = ({ request }) => this.closed || this.messages.length !== (request === 'receive' ? 0 : 2)
  view = () => ({ length: this.messages.length, closed: this.closed })

  go({ request }) {
    if (request === 'receive') return this.messages.shift()
    return this.closed ? { error: 'ChannelClosedError' } : void this.messages.push(request)
  }

  call(_who, _waits, method, request = 'receive') {
    if (method === 'close') return void (this.closed = true)
    if (method === 'tryReceive') return this.go({ request })
    return this.mayGo({ request }) && (this.go({ request }) ?? true)
  }
}

class CondModel {
  static make = (place) => place('cond', Cond, place('mutex', Mutex))
  static requests = fc.constant('wait')
  static calls = callOf(['signal', 'signal', 'signal', 'broadcast'])

  start = (cond, _request, options) => cond.locker.withLockAsync(() => cond.waitAsync(options))
  mayGo = (wait) => wait.isSignalled
  go = () => {}
  view = () => ({})

  call(_who, waits, method) {
    for (const wait of method === 'signal' ? waits.slice(0, 1) : waits) wait.isSignalled = true
  }
}

/** A run counts as a hold, and its "guard" ends it as the request says. */
class OnceModel {
  static make = (place) => place('once', Once, { retry: true })
  static requests = fc.constantFrom('throws', 'throws', 'throws', 'succeeds')
  state = 'fresh'

  start = (once, ending, options) =>
    new Promise((resolve, reject) => {
      const run = () =>
        new Promise((succeeds, throws) => resolve({ unlock: { succeeds, throws }[ending] }))
      once.doAsync(run, options).then(() => resolve('not run'), reject)
    })
  mayGo = () => this.state !== 'running'
  go = () => (this.state === 'done' ? 'not run' : void (this.state = 'running'))
  release = ({ request }) => void (this.state = request === 'throws' ? 'fresh' : 'done')
  view = () => ({ done: this.state === 'done' })
}

const models = [
  RWMutexModel,
  SemaphoreModel,
  KeyedMutexModel,
  WaitGroupModel,
  ChannelModel,
  CondModel,
  OnceModel,
]

describe.for(spaces)('between $name', (space) => {
  const checkable = models.filter((Model) => canHoldClock || !Model.hasTwoLines)
  test.for(checkable.map((Model) => ({ Model, name: Model.name })))('$name', ({ Model }) =>
    checkModel(Model, space, 40),
  )
})
