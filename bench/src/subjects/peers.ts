// What a Node program would use in place of shmsync. Packages load only where they are measured.
import { openSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { addon } from '../harness/addon.js'
import type { Place } from '../team/role.js'
import { bare, subject } from './subject.js'

interface FileLocks {
  waitForLock(descriptor: number): Promise<void>
  waitForLockSync(descriptor: number): void
  unlock(descriptor: number): void
}

interface V8Mutex {
  new (): object
  lock(mutex: object, section: () => void): void
}

interface WebLocks {
  request(name: string, section: () => void): Promise<void>
}

function sharedWord(place: Place): Int32Array {
  return new Int32Array(
    place.share(() => new SharedArrayBuffer(256)),
    128,
    1,
  )
}

/** The least that any lock can cost. It excludes nobody. */
const floor = subject({
  spaces: ['memory'],
  sharing: 'one thread',
  open: sharedWord,
  forms: {
    bare: (word, section) => () => {
      Atomics.compareExchange(word, 0, 0, 1)
      section()
      Atomics.exchange(word, 0, 0)
    },
  },
})

const FREE = 0
const LOCKED = 1
const CONTENDED = 2

/** The usual three-state futex lock, as a program would write it by hand. */
class AtomicsLock {
  readonly #word: Int32Array

  constructor(word: Int32Array) {
    this.#word = word
  }

  lock(): void {
    if (Atomics.compareExchange(this.#word, 0, FREE, LOCKED) === FREE) return
    while (Atomics.exchange(this.#word, 0, CONTENDED) !== FREE) {
      Atomics.wait(this.#word, 0, CONTENDED)
    }
  }

  unlock(): void {
    if (Atomics.exchange(this.#word, 0, FREE) === CONTENDED) Atomics.notify(this.#word, 0, 1)
  }
}

/** The reader's path of a lock that counts its readers in one word, as Go's does. */
const atomicsReader = subject({
  access: 'read',
  spaces: ['memory'],
  open: sharedWord,
  forms: {
    bare: (readers, section) => () => {
      if (Atomics.add(readers, 0, 1) < 0) throw new Error('there is no writer to wait for')
      section()
      Atomics.sub(readers, 0, 1)
    },
  },
})

const v8Mutex = subject({
  spaces: ['memory'],
  nodeFlags: ['--harmony-struct'],
  open(place) {
    const { Mutex } = Atomics as unknown as { Mutex: V8Mutex }
    return { Mutex, mutex: place.share(() => new Mutex()) }
  },
  forms: { with: (it, section) => () => it.Mutex.lock(it.mutex, section) },
})

const fileLock = subject({
  sharing: 'one task a thread',
  spaces: ['region'],
  open: (place) => ({
    locks: createRequire(import.meta.url)('fs-native-extensions') as FileLocks,
    file: openSync(join(place.directory, 'lock'), 'a+'),
  }),
  forms: {
    bare: (it, section) => () => {
      it.locks.waitForLockSync(it.file)
      section()
      it.locks.unlock(it.file)
    },
    async: (it, section) => async () => {
      await it.locks.waitForLock(it.file)
      section()
      it.locks.unlock(it.file)
    },
  },
})

/** It has no queue, so it polls, here as often as its options allow. */
const LOCKFILE_OPTIONS = {
  realpath: false,
  retries: { forever: true, retries: 1, minTimeout: 1, maxTimeout: 1 },
}

const properLockfile = subject({
  spaces: ['region'],
  open: async (place) => ({
    lock: (await import('proper-lockfile')).default.lock,
    path: join(place.directory, 'data'),
  }),
  forms: {
    async: (it, section) => async () => {
      const release = await it.lock(it.path, LOCKFILE_OPTIONS)
      section()
      await release()
    },
  },
})

const asyncMutex = subject({
  spaces: ['memory'],
  sharing: 'one thread',
  open: async () => new (await import('async-mutex')).Mutex(),
  forms: {
    async: (it, section) => async () => {
      const release = await it.acquire()
      section()
      release()
    },
    'with-async': (it, section) => () => it.runExclusive(section),
  },
})

const webLock = subject({
  spaces: ['memory'],
  // Seen between threads on Node 26.
  losesUpdates: true,
  open: () => (navigator as unknown as { locks: WebLocks }).locks,
  forms: {
    'with-async'(locks, section) {
      const callback = (): unknown => section()
      return () => locks.request('lock', callback)
    },
  },
})

/** Among several contenders its runs must fail, which shows that the counter check works. */
const noLock = subject({ open: () => null, forms: { bare: (_, section) => () => section() } })

export const PEERS = {
  'no-lock': noLock,
  'two-atomics': floor,
  'atomics-lock': subject({
    spaces: ['memory'],
    open: (place) => new AtomicsLock(sharedWord(place)),
    forms: { bare },
  }),
  'atomics-reader': atomicsReader,
  'v8-mutex': v8Mutex,
  pthread: subject({
    spaces: ['region'],
    open: (place) => addon.monitor(place.arena.pthread),
    // It cannot be awaited, so its async form blocks the event loop, inside an async function.
    forms: {
      bare,
      'with-async': (it, section) => async () => {
        it.lock()
        section()
        it.unlock()
      },
    },
  }),
  'fs-native-extensions': fileLock,
  'proper-lockfile': properLockfile,
  'async-mutex': asyncMutex,
  'web-locks': webLock,
}
