// Every way of waiting that the package offers, behind one interface, so that a rule is tested
// once for all of them. A new primitive joins those tests with one row here.
//
//   type, method     its class, and the Region method that makes it
//   args             what both take before the options
//   variant          true for the later rows of a class
//   shut, open       make waits wait, and let at least PASSES of them through
//   blocking, async  one wait, which leaves nothing held
//   held             a shut one belongs to the thread that shut it
//   momentary        `open` is lost on those who are not waiting yet
//
// A lock gives two Lockers instead of the four functions: `locker` waits while `blocker` is held.
//
//   shared           `locker` admits many at once
//   abandons         a death while holding `blocker` calls for recovery

const PASSES = 8
const CHANNEL = { capacity: PASSES, maxBytes: 64 }

const itself = (primitive) => primitive
const nothing = () => {}
const reader = (rw) => rw.rlocker()
const oneKey = (keyed) => keyed.locker('the key')
const onePermit = (semaphore) => ({
  lock: (options) => semaphore.acquire(1, options),
  tryLock: () => semaphore.tryAcquire(),
  unlock: () => semaphore.release(),
  lockAsync: (options) => semaphore.acquireAsync(1, options),
  withLock: (fn, options) => semaphore.withPermit(fn, options),
  withLockAsync: (fn, options) => semaphore.withPermitAsync(fn, options),
})

function repeat(count, fn) {
  for (let i = 0; i < count; i++) fn()
}

function lock({ locker = itself, blocker = locker, ...row }) {
  return {
    ...row,
    locker,
    blocker,
    held: true,
    shut: (p) => blocker(p).lock(),
    open: (p) => blocker(p).unlock(),
    blocking: (p, options) => locker(p).withLock(nothing, options),
    async: (p, options) => locker(p).withLockAsync(nothing, options),
  }
}

const kinds = [
  lock({ name: 'Mutex', type: 'Mutex', method: 'mutex', abandons: true }),
  lock({ name: 'RWMutex writer', type: 'RWMutex', method: 'rwMutex', abandons: true }),
  lock({
    name: 'RWMutex reader',
    type: 'RWMutex',
    method: 'rwMutex',
    variant: true,
    locker: reader,
    blocker: itself,
    shared: true,
    abandons: true,
  }),
  lock({
    name: 'RWMutex writer behind a reader',
    type: 'RWMutex',
    method: 'rwMutex',
    variant: true,
    blocker: reader,
  }),
  lock({
    name: 'KeyedMutex',
    type: 'KeyedMutex',
    method: 'keyedMutex',
    locker: oneKey,
    abandons: true,
  }),
  lock({ name: 'Semaphore', type: 'Semaphore', method: 'semaphore', args: [1], locker: onePermit }),
  {
    name: 'WaitGroup',
    type: 'WaitGroup',
    method: 'waitGroup',
    shut: (group) => group.add(),
    open: (group) => group.done(),
    blocking: (group, options) => group.wait(options),
    async: (group, options) => group.waitAsync(options),
  },
  {
    name: 'Once',
    type: 'Once',
    method: 'once',
    held: true,
    shut: (once, own) =>
      new Promise((started) => {
        own.run = once.doAsync(() => new Promise((finish) => started(void (own.finish = finish))))
      }),
    open(_once, own) {
      own.finish()
      return own.run
    },
    blocking: (once, options) => once.do(nothing, options),
    async: (once, options) => once.doAsync(nothing, options),
  },
  {
    name: 'Cond',
    type: 'Cond',
    method: 'cond',
    needsMutex: true,
    momentary: true,
    shut: nothing,
    open: (cond) => cond.broadcast(),
    blocking: (cond, options, { mutex }) => mutex.withLock(() => cond.wait(options)),
    async: (cond, options, { mutex }) => mutex.withLockAsync(() => cond.waitAsync(options)),
  },
  {
    name: 'Channel receiver',
    type: 'Channel',
    method: 'channel',
    args: [CHANNEL],
    shut: nothing,
    open: (channel) => repeat(PASSES, () => channel.send('message')),
    blocking: (channel, options) => channel.receive(options),
    async: (channel, options) => channel.receiveAsync(options),
  },
  {
    name: 'Channel sender',
    type: 'Channel',
    method: 'channel',
    variant: true,
    args: [CHANNEL],
    shut: (channel) => repeat(PASSES, () => channel.send('message')),
    open: (channel) => repeat(PASSES, () => channel.receive()),
    blocking: (channel, options) => channel.send('message', options),
    async: (channel, options) => channel.sendAsync('message', options),
  },
  {
    name: 'SharedValue',
    type: 'SharedValue',
    method: 'value',
    args: [{ initial: 'first', maxBytes: 64 }],
  },
  { name: 'SharedMap', type: 'SharedMap', method: 'map' },
]

/** One thread's view of a primitive, through its row. */
class Subject {
  /** Makes the primitive in `region` under `name`, or without a region in this process's memory. */
  static create(library, kindName, { region, name, options } = {}) {
    const kind = kinds.find((row) => row.name === kindName)
    const make = ({ type, method }, label, ...args) =>
      region ? region[method](label, ...args) : new library[type](...args)
    const mutex = kind.needsMutex ? make(kinds[0], `${name}-lock`) : undefined
    const args = [mutex, ...(kind.args ?? []), options].filter((arg) => arg !== undefined)
    return new Subject(kind, make(kind, name, ...args), mutex)
  }

  /** Opens what another thread's `ref` stands for. */
  static from(library, ref, options) {
    const kind = kinds.find((row) => row.name === ref.kind)
    const mutex = ref.mutex && library.Mutex.from(ref.mutex, options)
    return new Subject(kind, library[kind.type].from(ref.handle, mutex ?? options), mutex)
  }

  constructor(kind, primitive, mutex) {
    this.kind = kind
    this.primitive = primitive
    this.mutex = mutex
    this.ref = { kind: kind.name, handle: primitive.handle, mutex: mutex?.handle }
    this.locker = kind.locker?.(primitive)
    this.blocker = kind.blocker?.(primitive)
  }

  inspect() {
    return this.primitive.inspect()
  }

  async shut() {
    await this.kind.shut(this.primitive, this)
  }

  async open() {
    await this.kind.open(this.primitive, this)
  }

  /** Waits in the given way. A blocking wait is over by the time this returns its promise. */
  async pass(way, options) {
    await this.kind[way](this.primitive, options, this)
  }

  /** Runs the synchronous `fn` with `locker` held. */
  async within(way, fn, options) {
    return this.locker[way === 'async' ? 'withLockAsync' : 'withLock'](fn, options)
  }

  /** Whether both sides of a lock can be had at once. Leaves nothing held. */
  isFree() {
    return [this.locker, this.blocker].every((side) => {
      const taken = side.tryLock()
      if (taken) side.unlock()
      return taken
    })
  }
}

module.exports = { kinds, Subject }
