import assert from 'node:assert/strict'
import {
  type Guard,
  KeyedMutex,
  lockAll,
  lockAllAsync,
  type Locker,
  Mutex,
  Once,
  RWMutex,
  Semaphore,
  SharedValue,
  WaitGroup,
} from '../shmsync.js'
import { COUNTERS } from '../team/arena.js'
import { type Place, primitive } from '../team/role.js'
import { bare, type Form, FORMS, type Forms, type Section, type Step } from './subject.js'
import { type Subject, subject } from './subject.js'

/** Neither ever fires. */
const TIMEOUT = { timeout: 600_000 }
const SIGNAL = { signal: new AbortController().signal }

type WaitOptions = { timeout?: number; signal?: AbortSignal }

/** The forms that return a guard, given the calls that make one. */
function guardForms<T>(
  acquire: ((it: T, options?: WaitOptions) => Guard) | null,
  acquireAsync: (it: T, options?: WaitOptions) => Promise<Guard>,
): Forms<T> {
  const awaited = (options?: WaitOptions) => (it: T, section: Section) => async () => {
    const guard = await acquireAsync(it, options)
    section()
    guard.unlock()
  }
  return {
    ...(acquire && {
      guard: (it, section) => () => {
        const guard = acquire(it)
        section()
        guard.unlock()
      },
    }),
    async: awaited(),
    'async-timeout': awaited(TIMEOUT),
    'async-signal': awaited(SIGNAL),
  }
}

/** The forms of a call that is over when it returns, and so has no section inside it. */
function callForms<T>(
  call: (it: T, options?: WaitOptions) => unknown,
  callAsync: (it: T, options?: WaitOptions) => Promise<unknown>,
): Forms<T> {
  const blocking = (options?: WaitOptions) => (it: T, section: Section) => () => {
    call(it, options)
    section()
  }
  const awaited = (options?: WaitOptions) => (it: T, section: Section) => async () => {
    await callAsync(it, options)
    section()
  }
  return {
    bare: blocking(),
    timeout: blocking(TIMEOUT),
    async: awaited(),
    'async-timeout': awaited(TIMEOUT),
    'async-signal': awaited(SIGNAL),
  }
}

const lockerForms: Forms<Locker> = {
  ...guardForms<Locker>(
    (it) => it.guard(),
    (it, options) => it.lockAsync(options),
  ),
  bare,
  with: (it, section) => () => it.withLock(section),
  'with-async': (it, section) => () => it.withLockAsync(section),
  timeout: (it, section) => () => {
    it.lock(TIMEOUT)
    section()
    it.unlock()
  },
}

export function openMutex(place: Place, name = 'mutex'): Mutex {
  return primitive(place, {
    open: (region) => region.mutex(name),
    create: () => new Mutex(),
    from: (handle) => Mutex.from(handle),
  })
}

function openRWMutex(place: Place, name = 'rwmutex'): RWMutex {
  return primitive(place, {
    open: (region) => region.rwMutex(name),
    create: () => new RWMutex(),
    from: (handle) => RWMutex.from(handle),
  })
}

function openKeyedMutex(place: Place): KeyedMutex {
  return primitive(place, {
    open: (region) => region.keyedMutex('keyed'),
    create: () => new KeyedMutex(),
    from: (handle) => KeyedMutex.from(handle),
  })
}

function openValue<T>(place: Place, initial: T, maxBytes: number): SharedValue<T> {
  return primitive(place, {
    open: (region) => region.value('value', { initial, maxBytes }),
    create: () => new SharedValue({ initial, maxBytes }),
    from: (handle) => SharedValue.from<T>(handle),
  })
}

const reader = subject({
  access: 'read',
  open(place: Place) {
    const lock = openRWMutex(place)
    return { lock, locker: lock.rlocker() }
  },
  forms: {
    ...guardForms<{ lock: RWMutex; locker: Locker }>(
      (it) => it.locker.guard(),
      (it, options) => it.lock.rlockAsync(options),
    ),
    bare:
      ({ lock }, section) =>
      () => {
        lock.rlock()
        section()
        lock.runlock()
      },
    with: (it, section) => () => it.lock.withRLock(section),
    'with-async': (it, section) => () => it.lock.withRLockAsync(section),
    timeout: (it, section) => lockerForms.timeout!(it.locker, section),
  },
})

/** With more than one permit, holders share the section, so they only read the counter. */
function semaphore(permits: number): Subject {
  return subject({
    access: permits === 1 ? 'write' : 'read',
    open: (place) =>
      primitive(place, {
        open: (region) => region.semaphore('semaphore', permits),
        create: () => new Semaphore(permits),
        from: (handle) => Semaphore.from(handle),
      }),
    forms: {
      ...guardForms<Semaphore>(null, (it, options) => it.acquireAsync(1, options)),
      bare: (it, section) => () => {
        it.acquire()
        section()
        it.release()
      },
      with: (it, section) => () => it.withPermit(section),
      'with-async': (it, section) => () => it.withPermitAsync(section),
      timeout: (it, section) => () => {
        it.acquire(1, TIMEOUT)
        section()
        it.release()
      },
    },
    verify: (it) => assert.equal(it.available, permits),
  })
}

function openWaitGroup(place: Place): WaitGroup {
  return primitive(place, {
    open: (region) => region.waitGroup('group'),
    create: () => new WaitGroup(),
    from: (handle) => WaitGroup.from(handle),
  })
}

const waitGroup = subject({
  access: 'read',
  open: openWaitGroup,
  forms: {
    bare: (it, section) => () => {
      it.add()
      section()
      it.done()
    },
    'with-async': (it, section) => () => it.go(section),
  },
  verify: (it) => assert.equal(it.count, 0),
})

/** Each caller adds a unit, takes it away, and waits for everyone else's. */
const waitGroupWait = subject({
  access: 'read',
  open: openWaitGroup,
  forms: callForms<WaitGroup>(
    (it, options) => (it.add(), it.done(), it.wait(options)),
    (it, options) => (it.add(), it.done(), it.waitAsync(options)),
  ),
  verify: (it) => assert.equal(it.count, 0),
})

function neverRuns(): never {
  throw new Error('a Once ran twice')
}

const once = subject({
  access: 'read',
  open(place: Place) {
    const done = primitive(place, {
      open: (region) => region.once('once'),
      create: () => new Once(),
      from: (handle) => Once.from(handle),
    })
    done.do(() => {})
    return done
  },
  forms: callForms<Once>(
    (it, options) => it.do(neverRuns, options),
    (it, options) => it.doAsync(neverRuns, options),
  ),
})

/** Loads an unchanged value of about that size. */
function valueLoad(bytes: number): Subject {
  const length = Math.floor(bytes / '"entry",'.length)
  return subject({
    access: 'read',
    open: (place) => openValue(place, Array<string>(length).fill('entry'), 2 * bytes),
    forms: {
      bare: (it, section) => () => {
        if (it.load().length !== length) throw new Error('the value is not what was stored')
        section()
      },
    },
  })
}

/** Each member tallies its updates on a counter of its own, which the value must add up to. */
const valueUpdate = subject({
  open: (place) => ({ value: openValue(place, 0, 64), tally: place.arena.counter(place.index) }),
  forms: {
    bare: (it, section) => () => {
      it.value.update((count) => count + 1)
      section(it.tally)
    },
  },
  verify: (it, place) => assert.equal(it.value.load(), place.arena.total()),
})

/** Keys that are made as they are needed, so that making them is counted. */
function madeKeys(prefix: string): () => string {
  let count = 0
  return () => prefix + count++
}

/** Keys that the caller has already, as from a parsed request. They come round after 65,536. */
function givenKeys(prefix: string): () => string {
  const keys = JSON.parse(
    JSON.stringify(Array.from({ length: 2 ** 16 }, madeKeys(`${prefix}10`))),
  ) as string[]
  let count = 0
  return () => keys[(count = (count + 1) % keys.length)]!
}

/** Locks a new key each time, while `held` other keys stay locked. */
function freshKeys(held: number, keysFrom = madeKeys): Subject {
  type Keys = { locks: KeyedMutex; next: () => string }
  return subject<Keys>({
    access: 'read',
    open(place) {
      const locks = openKeyedMutex(place)
      if (place.index === 0) for (let key = 0; key < held; key++) locks.lock(`held:${key}`)
      return { locks, next: keysFrom(`user:${place.index}:`) }
    },
    forms: {
      ...guardForms<Keys>(
        (it) => it.locks.guard(it.next()),
        (it, options) => it.locks.lockAsync(it.next(), options),
      ),
      bare: (it, section) => () => {
        const key = it.next()
        it.locks.lock(key)
        section()
        it.locks.unlock(key)
      },
      with: (it, section) => () => it.locks.withLock(it.next(), section),
      'with-async': (it, section) => () => it.locks.withLockAsync(it.next(), section),
    },
  })
}

/** Two mutexes, which neighbouring members list in opposite orders. */
const pair = subject({
  open(place: Place) {
    const locks = [openMutex(place, 'a'), openMutex(place, 'b')]
    return place.index % 2 ? locks.reverse() : locks
  },
  forms: guardForms<Mutex[]>(
    (it) => lockAll(it),
    (it, options) => lockAllAsync(it, options),
  ),
})

/** The same two, taken in one order by hand. */
const orderedPair = subject({
  open: (place: Place) => ({ a: openMutex(place, 'a'), b: openMutex(place, 'b') }),
  forms: {
    guard: (it, section) => () => {
      const [a, b] = [it.a.guard(), it.b.guard()]
      section()
      b.unlock()
      a.unlock()
    },
    async: (it, section) => async () => {
      const [a, b] = [await it.a.lockAsync(), await it.b.lockAsync()]
      section()
      b.unlock()
      a.unlock()
    },
  },
})

type Guarded = { locker: Locker; counter: Float64Array }

/** Distinct functions in the source, so that V8 cannot treat them as one callee. */
const CALLBACKS: ((section: Section, counter: Float64Array) => Section)[] = [
  (section, counter) => () => section(counter),
  (section, counter) => () => section(counter),
  (section, counter) => () => section(counter),
  (section, counter) => () => section(counter),
  (section, counter) => () => section(counter),
  (section, counter) => () => section(counter),
  (section, counter) => () => section(counter),
]

function inRotation(form: Form): (locks: Guarded[], section: Section) => Step {
  return (locks, section) => {
    const steps = locks.map(({ locker, counter }, index) =>
      lockerForms[form]!(locker, CALLBACKS[index % CALLBACKS.length]!(section, counter)),
    )
    let next = 0
    return () => steps[(next = (next + 1) % steps.length)]!()
  }
}

/** Many locks of two kinds and many callbacks, so that no call site is monomorphic. */
const manyLocks = subject<Guarded[]>({
  open: (place) =>
    Array.from({ length: COUNTERS }, (_, index) => ({
      locker: (index % 4 ? openMutex : openRWMutex)(place, `lock-${index}`),
      counter: place.arena.counter(index),
    })),
  forms: Object.fromEntries(FORMS.map((form) => [form, inRotation(form)])),
})

export const OURS = {
  mutex: subject<Locker>({ open: openMutex, forms: lockerForms }),
  'rwmutex-write': subject<Locker>({ open: openRWMutex, forms: lockerForms }),
  'rwmutex-read': reader,
  'semaphore-1': semaphore(1),
  'semaphore-4': semaphore(4),
  waitgroup: waitGroup,
  'waitgroup-wait': waitGroupWait,
  once,
  'value-load-100b': valueLoad(100),
  'value-load-1mb': valueLoad(1_000_000),
  'value-update': valueUpdate,
  'one-key': subject<Locker>({
    open: (place) => openKeyedMutex(place).locker('key'),
    forms: lockerForms,
  }),
  'keyed-10-held': freshKeys(10),
  'keyed-given': freshKeys(10, givenKeys),
  'keyed-100000-held': freshKeys(100_000),
  'lock-all': pair,
  'in-order': orderedPair,
  'many-locks': manyLocks,
}
