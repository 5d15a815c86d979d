// Bad arguments are refused by name, and leave the primitive as it was.

import * as shmsync from 'shmsync'
import { describe, expect, test } from 'vitest'
import { thrownBy } from '../support/index.mjs'
import {
  abandonable,
  classes,
  inSpaces,
  inSpacesAndWays,
  locks,
  Subject,
  useStage,
  waitable,
} from '../support/stage.mjs'

const { create } = useStage()

function expectRefusal(error, cause) {
  expect([TypeError, RangeError], `${cause}: ${error}`).toContain(error?.constructor)
  expect(error.message).toContain(cause)
}

test.for([
  'TimeoutError',
  'OwnerDiedError',
  'NotHeldError',
  'DeadlockError',
  'OnceFailedError',
  'ChannelClosedError',
  'RegionError',
])('%s is an exported class of errors', (name) => {
  expect(shmsync[name].prototype).toBeInstanceOf(Error)
  expect(shmsync[name].name).toBe(name)
})

describe('a wait refuses bad options, even when it would not have to wait', () => {
  const bad = [
    [{ timeout: -1 }, 'timeout'],
    [{ timeout: NaN }, 'timeout'],
    [{ timeout: '100' }, 'timeout'],
    [{ timeout: 100n }, 'timeout'],
    [{ timeout: null }, 'timeout'],
    [{ timeOut: 100 }, 'timeOut'],
    [{ signal: new AbortController() }, 'signal'],
    [{ recover: 'yes' }, 'recover'],
    [100, 'options'],
    ['ignore', 'options'],
  ]
  const badWhenBlocking = [[{ signal: new AbortController().signal }, 'signal']]

  test.for(inSpacesAndWays(waitable))('$title', async (row) => {
    const subject = create(row)
    await subject.shut()
    await subject.open()
    const before = subject.inspect()
    for (const [options, cause] of row.way === 'async' ? bad : [...bad, ...badWhenBlocking]) {
      expectRefusal(await subject.pass(row.way, options).catch((error) => error), cause)
    }
    expect(subject.inspect()).toEqual(before)
  })
})

describe('an option that is undefined is absent', () => {
  test.for(inSpaces(waitable.filter((kind) => !kind.momentary)))('$title', async (row) => {
    const subject = create(row)
    await subject.shut()
    await subject.open()
    await expect(subject.pass('blocking', { timeout: undefined })).resolves.toBeUndefined()
    const options = { timeout: undefined, signal: undefined }
    await expect(subject.pass('async', options)).resolves.toBeUndefined()
  })
})

describe('a callback must be a function', () => {
  test.for(inSpacesAndWays(locks))('$title', async (row) => {
    const subject = create(row)
    for (const junk of [undefined, 'work', { timeout: 5 }, Promise.resolve()]) {
      expectRefusal(await subject.within(row.way, junk).catch((error) => error), 'function')
    }
    expect(subject.isFree()).toBe(true)
  })
})

describe('making a primitive refuses unknown options', () => {
  const withOptions = classes.filter((kind) => kind.abandons || kind.type === 'Once')

  test.for(inSpaces(withOptions))('$title', (row) => {
    const options = { recovery: 'ignore' }
    expectRefusal(
      thrownBy(() => create(row, options)),
      'recovery',
    )
    expectRefusal(
      thrownBy(() => Subject.from(shmsync, create(row).ref, options)),
      'recovery',
    )
  })
})

describe("`recover` must be a function or 'ignore'", () => {
  test.for(inSpaces(abandonable))('$title', (row) => {
    const subject = create(row)
    for (const recover of [true, 'Ignore', {}]) {
      for (const call of [
        () => create(row, { recover }),
        () => subject.locker.tryLock({ recover }),
      ])
        expectRefusal(thrownBy(call), 'recover')
    }
    expect(subject.isFree()).toBe(true)
  })
})
