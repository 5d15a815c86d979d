// One of every primitive, in a region or in a process's memory, and the witnesses that watch them.
const product = require('./product.cjs')
const { SEATS, Witness } = require('./witness.cjs')

const PERMITS = 3
const CAPACITY = 3
const KEYS = ['key 0', 'key 1', 'a key that is too long to fit in one block of a region']
const ONCES = 64
const INITIAL = { count: 0, text: '' }

/** Counts of calls, from which a channel's length and a value's count follow, give or take deaths. */
const TALLIES = ['send', 'receive', 'update', 'increment'].flatMap((call) => [
  `${call}Begun`,
  `${call}Done`,
])
const COUNTERS = [
  ...TALLIES,
  'messages',
  'jobs',
  'jobsSent',
  'jobsHandled',
  'tokens',
  'rounds',
  'recoveries',
  'renewals',
  'runs',
  'returns',
  'units',
]

/** Each gives a class, a method of Region, and the arguments that both take. */
const PARTS = {
  first: ['Mutex', 'mutex'],
  second: ['Mutex', 'mutex'],
  rw: ['RWMutex', 'rwMutex'],
  keyed: ['KeyedMutex', 'keyedMutex'],
  semaphore: ['Semaphore', 'semaphore', PERMITS],
  condLock: ['Mutex', 'mutex'],
  tasks: ['WaitGroup', 'waitGroup'],
  units: ['WaitGroup', 'waitGroup'],
  value: ['SharedValue', 'value', { initial: INITIAL, maxBytes: 256 }],
  channel: ['Channel', 'channel', { capacity: CAPACITY, maxBytes: 256 }],
  map: ['SharedMap', 'map', { maxBytes: 2 ** 18 }],
  cache: ['SharedMap', 'map', { maxBytes: 2 ** 17, evict: true }],
  urgentJobs: ['Channel', 'channel', { capacity: CAPACITY }],
  routineJobs: ['Channel', 'channel', { capacity: CAPACITY }],
}
for (let index = 0; index < ONCES; index++)
  PARTS[`once ${index}`] = ['Once', 'once', { retry: true }]

const NAMES = [...Object.keys(PARTS), 'cond']

function inRegion(region) {
  return (name) =>
    name === 'cond'
      ? region.cond(name, region.mutex('condLock'))
      : region[PARTS[name][1]](name, PARTS[name][2])
}

function newHandles() {
  const handles = {}
  for (const [name, [kind, , argument]] of Object.entries(PARTS)) {
    handles[name] = new product[kind](argument).handle
  }
  handles.cond = new product.Cond(product.Mutex.from(handles.condLock)).handle
  return handles
}

function fromHandles(handles) {
  return (name) =>
    name === 'cond'
      ? product.Cond.from(handles.cond, product.Mutex.from(handles.condLock))
      : product[PARTS[name][0]].from(handles[name])
}

function remembered(make) {
  const made = new Map()
  return (name) => made.get(name) ?? made.set(name, make(name)).get(name)
}

class World {
  /** What watches it lies in `board`, a region of its own, under names that begin with `label`. */
  constructor(board, seats, label, open) {
    const array = (name, length) => board.array(`${label} ${name}`, Int32Array, length)
    this.label = label
    this.part = remembered(open)
    this.witness = remembered(
      (name) =>
        new Witness(board, seats, `${label} ${name}`, name === 'semaphore' ? PERMITS : Infinity),
    )
    this.counters = array('counters', COUNTERS.length)
    this.lastSeen = array('messages', 4096)
    this.lastHandled = array('jobs', 4096)
    this.tasks = array('tasks', SEATS * 2)
    this.onces = array('onces', ONCES * 2)
  }

  /** Gives the new value. */
  count(name, delta = 0) {
    return Atomics.add(this.counters, COUNTERS.indexOf(name), delta) + delta
  }

  inspect() {
    return NAMES.map((name) => ({ ...this.part(name).inspect(), name: `${this.label} ${name}` }))
  }

  forget(seat) {
    for (const name of [...NAMES, ...KEYS]) this.witness(name).forget(seat)
    Atomics.store(this.tasks, seat * 2 + 1, Atomics.load(this.tasks, seat * 2))
  }
}

module.exports = { CAPACITY, KEYS, ONCES, PERMITS, World, fromHandles, inRegion, newHandles }
