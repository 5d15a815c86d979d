// Mistakes that would break exclusion are refused, and a public object has no insides to trip over.
import * as shmsync from 'shmsync'
import { Cond, Mutex, Region, RWMutex } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { tempRegion, threads, track, untilWaiting } from '../support/index.mjs'
import { abandonable, classes, coded, inSpaces, useStage } from '../support/stage.mjs'

const stage = useStage()

describe('recover cannot release the lock that it is repairing', () => {
  test.for(inSpaces(abandonable))('$title', async (row) => {
    const subject = await stage.abandoned(row)
    const { locker } = subject
    const recover = () => locker.unlock()
    expect(() => locker.lock({ recover })).toThrow(coded('NOT_HELD'))
    expect(() => locker.tryLock({ recover })).toThrow(coded('NOT_HELD'))
    await expect(locker.lockAsync({ recover })).rejects.toEqual(coded('NOT_HELD'))
    expect(() => locker.lock()).toThrow(coded('OWNER_DIED'))

    locker.lock({ recover: () => expect(recover).toThrow(coded('NOT_HELD')) })
    locker.unlock()
    expect(subject.isFree()).toBe(true)
  })

  test('by waiting on a Cond either', async () => {
    const { primitive } = await stage.abandoned({ kind: abandonable[0], space: threads })
    const cond = new Cond(primitive)
    expect(() => primitive.lock({ recover: () => cond.wait({ timeout: 0 }) })).toThrow(
      coded('NOT_HELD'),
    )
  })
})

describe('a public object shows its API and nothing else', () => {
  const LOCKER = 'lock tryLock unlock guard withLock lockAsync withLockAsync'
  const API = {
    Mutex: LOCKER,
    RWMutex: `${LOCKER} rlock tryRLock runlock rlockAsync withRLock withRLockAsync rlocker`,
    KeyedMutex: `${LOCKER} locker`,
    SharedMap:
      'size get load has expiresAt set delete clear expire increment getOrInsert take update ' +
      'getOrCompute getOrComputeAsync keys values entries forEach',
    Semaphore: 'available acquire tryAcquire release acquireAsync withPermit withPermitAsync',
    WaitGroup: 'count add done go wait waitAsync reset',
    Once: 'done do doAsync',
    Cond: 'locker wait waitAsync signal broadcast',
    Channel:
      'length send sendAsync trySend receive receiveAsync tryReceive close reopen values withMessage withMessageAsync',
    SharedValue: 'version load store update watch',
  }

  /** All but the hooks that refuse to copy it. */
  function namesOf(object) {
    const names = []
    for (; object !== Object.prototype; object = Object.getPrototypeOf(object))
      names.push(...Object.getOwnPropertyNames(object))
    return new Set(names).difference(new Set(['constructor', 'toJSON', 'cannot be cloned']))
  }
  const setOf = (names) => new Set(names.split(' '))

  test.for(classes)('$type', (kind) => {
    const { primitive } = stage.create({ kind, space: threads })
    expect(namesOf(primitive)).toEqual(setOf(`${API[kind.type]} handle inspect`))
  })

  test('lockers, guards and regions', () => {
    expect(namesOf(new RWMutex().rlocker())).toEqual(setOf(LOCKER))
    expect(namesOf(new shmsync.KeyedMutex().locker('key'))).toEqual(setOf(LOCKER))
    expect(namesOf(new Mutex().guard())).toEqual(setOf('unlock'))
    expect(Object.keys(tempRegion())).toEqual(['cannot be cloned', 'path'])
    expect(Object.getOwnPropertyNames(Region.prototype)).not.toContain('scope')
  })

  test('so a subclass may use any name', async () => {
    class Jobs extends Mutex {
      queue = []
      cell = 'cell'
      scope = 'scope'
      label = 'label'
      recover = 'recover'
      take() {}
      release() {}
    }
    const jobs = new Jobs()
    await Promise.all([1, 2].map((id) => jobs.withLockAsync(async () => jobs.queue.push(id))))
    expect(jobs.queue).toEqual([1, 2])
    expect(jobs.inspect().locked).toBe(false)
  })
})

test("a read callback that ends during its Cond's wait leaves another task's hold alone", async () => {
  const rw = new RWMutex()
  const cond = new Cond(rw.rlocker())
  let abandonedWait
  const kept = rw.withRLockAsync(() => cond.waitAsync())
  const reader = await rw.rlockAsync()
  await rw.withRLockAsync(() => void (abandonedWait = track(cond.waitAsync())))
  expect(rw.tryLock()).toBe(false)

  cond.broadcast()
  await expect(abandonedWait).rejects.toEqual(coded('NOT_HELD'))
  await kept
  expect(rw.inspect().readers).toMatchObject([{ count: 1 }])
  reader.unlock()
  expect(rw.inspect().readers).toEqual([])
})

describe.for([
  ['a Mutex', () => new Mutex()],
  ['an RWMutex', () => new RWMutex()],
  ['a reader', () => new RWMutex().rlocker()],
])("a Cond's wait with %s", ([, make]) => {
  const anotherTasks = expect.objectContaining({
    code: 'ERR_SYNC_NOT_HELD',
    message: expect.stringMatching(/another task/),
  })

  test("cannot release the hold of another task's callback", async () => {
    const locker = make()
    const cond = new Cond(locker)
    const { promise, resolve } = Promise.withResolvers()
    const owner = locker.withLockAsync(async () => {
      await promise
      await expect(cond.waitAsync({ timeout: 1 })).rejects.toEqual(coded('TIMEOUT'))
      await expect(cond.waitAsync({ timeout: 1 })).rejects.toEqual(coded('TIMEOUT'))
    })
    await expect(cond.waitAsync()).rejects.toEqual(anotherTasks)
    expect(() => cond.wait()).toThrow(anotherTasks)
    resolve()
    await owner
  })

  test('is refused in every microtask in which the lock passes to a callback', async () => {
    const locker = make()
    const cond = new Cond(locker)
    const owner = track(locker.withLockAsync(() => cond.waitAsync()))
    const next = track(locker.withLockAsync(() => Promise.resolve()))
    await untilWaiting(cond)
    cond.signal()
    const intrusions = []
    for (let turn = 0; !owner.settled || !next.settled; turn++) {
      intrusions.push(cond.waitAsync({ timeout: 0 }).catch((error) => error.code))
      await (turn % 100 === 99 ? new Promise(setImmediate) : undefined)
    }
    expect(new Set(await Promise.all(intrusions))).toEqual(new Set(['ERR_SYNC_NOT_HELD']))
  })

  test("is refused to a task that has outlived its callback's hold", async () => {
    const locker = make()
    const cond = new Cond(locker)
    const { promise, resolve } = Promise.withResolvers()
    let straggler
    await locker.withLockAsync(() => void (straggler = promise.then(() => cond.waitAsync())))
    await locker.withLockAsync(() => (resolve(), expect(straggler).rejects.toEqual(anotherTasks)))
  })

  test("serves a guard's hold, which may be any task's", async () => {
    const locker = make()
    const cond = new Cond(locker)
    using _guard = await locker.lockAsync()
    await expect(cond.waitAsync({ timeout: 1 })).rejects.toEqual(coded('TIMEOUT'))
  })
})
