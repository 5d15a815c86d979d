import { DeadlockError, Once, OnceFailedError } from 'shmsync'
import { describe, expect, test, vi } from 'vitest'
import { spaces, untilWaiting } from '../support/index.mjs'
import { spacesAndWays, remote, remotes } from '../support/remote.mjs'

const make = (space, options) =>
  space.make(
    (region) => region.once('once', options),
    () => new Once(options),
  )

/** Resolves to what the peer's function was given, or to undefined if it did not run. */
const call = (peer, method) =>
  peer.run(async ({ state }, method) => {
    let given
    await state.it[method]((run) => void (given = run))
    return given
  }, method)

/** A peer in the middle of the run. A note ends it: 'throw' with an error, any other without. */
async function runner(space, once) {
  const peer = await remote(space, once)
  const outcome = peer.run(({ state, send, receive }) =>
    state.it.doAsync(async () => {
      send('running')
      if ((await receive()) === 'throw') throw new Error('disk on fire')
    }),
  )
  await peer.receive()
  return Object.assign(peer, { outcome })
}

const throwing = (thrown) => () => {
  throw thrown
}

describe.for(spacesAndWays)('$title', ({ space, suffix }) => {
  const method = `do${suffix}`

  /** A runner, and two calls that wait for it. */
  async function queue(once) {
    const [first, others] = await Promise.all([runner(space, once), remotes(2, space, once)])
    const calls = others.map((peer) => call(peer, method))
    await untilWaiting(once, 2)
    return { first, calls }
  }

  test('callers wait for the one run, and later ones neither run nor wait', async () => {
    const once = make(space)
    const { first, calls } = await queue(once)
    expect(once.done).toBe(false)
    expect(once.inspect()).toMatchObject({ done: false, owner: first.id })
    first.send('finish')
    expect(await Promise.all(calls)).toEqual([undefined, undefined])
    expect(once.done).toBe(true)

    await first.kill()
    const fn = vi.fn()
    await once[method](fn, { timeout: 0 })
    expect(fn).not.toHaveBeenCalled()
  })

  test('a throw counts as the run, and the others get its message', async () => {
    const once = make(space)
    const { first, calls } = await queue(once)
    first.send('throw')
    await expect(first.outcome).rejects.toMatchObject({ name: 'Error', message: 'disk on fire' })
    for (const waited of calls) {
      await expect(waited).rejects.toMatchObject({
        code: 'ERR_SYNC_ONCE_FAILED',
        message: expect.stringContaining('disk on fire'),
      })
    }
    await expect(async () => once[method](() => {})).rejects.toThrow(OnceFailedError)
    expect(once.done).toBe(true)
    expect(once.inspect()).toMatchObject({ failed: true, owner: null })
  })

  test.for([
    ['with retry, a throw', { retry: true }, (first) => first.send('throw')],
    ["the runner's death", undefined, (first) => first.kill()],
  ])('%s leaves exactly one of the waiters to run', async ([, options, end]) => {
    const once = make(space, options)
    const { first, calls } = await queue(once)
    await end(first)
    expect((await Promise.all(calls)).filter(Boolean)).toEqual([{ interrupted: true }])
    expect(once.inspect()).toMatchObject({ done: true, failed: false })
  })

  test('a death with nobody waiting leaves the next caller to run', async () => {
    const once = make(space)
    await (await runner(space, once)).kill()
    expect(once.done).toBe(false)
    const fn = vi.fn()
    await once[method](fn, { timeout: 0 })
    expect(fn.mock.calls).toEqual([[{ interrupted: true }]])
  })

  test('with retry, each runner gets its own error until one succeeds', async () => {
    const once = make(space, { retry: true })
    const error = new Error('not yet')
    const fn = vi.fn().mockImplementationOnce(throwing(error))
    await expect(async () => once[method](fn)).rejects.toBe(error)
    expect(once.done).toBe(false)
    await once[method](fn)
    await once[method](fn)
    expect(fn.mock.calls).toEqual([[{ interrupted: false }], [{ interrupted: true }]])
  })
})

describe.for(spaces)('between $name', (space) => {
  test('of many racing callers one runs, and all see its work, for each of 300', async () => {
    const many = (one) => Array.from({ length: 300 }, (_, index) => one(index).handle)
    const handles = space.make(
      (region) => many((index) => region.once(`once-${index}`)),
      () => many(() => new Once()),
    )
    const runs = space.cells(handles.length + 1)
    const race = async ({ Once, cells, block }, handles, runsHandle, method) => {
      const [onces, runs] = [handles.map((handle) => Once.from(handle)), cells(runsHandle)]
      Atomics.add(runs, onces.length, 1)
      while (Atomics.load(runs, onces.length) < 4) block(1)
      const seen = new Set()
      for (const [index, once] of onces.entries()) {
        await once[method](() => {
          block(0.05)
          Atomics.add(runs, index, 1)
        })
        seen.add(runs[index])
      }
      return [...seen]
    }
    const racers = ['do', 'do', 'doAsync', 'doAsync'].map((method) =>
      space.start().run(race, handles, runs.handle, method),
    )
    expect(await Promise.all(racers)).toEqual([[1], [1], [1], [1]])
  })

  test("one thread's async callers share a run that lasts until it settles", async () => {
    const once = make(space)
    let runs = 0
    const fn = () => new Promise(setImmediate).then(() => runs++)
    const seen = Array.from({ length: 20 }, () => once.doAsync(fn).then(() => runs))
    expect(new Set(await Promise.all(seen))).toEqual(new Set([1]))
  })

  test('a blocking call inside the run throws DeadlockError', () => {
    const once = make(space)
    once.do(() => expect(() => once.do(() => {})).toThrow(DeadlockError))
    expect(once.inspect()).toMatchObject({ done: true, failed: false })
  })

  test('do() refuses asynchronous work, which does not count as the run', () => {
    const once = make(space)
    expect(() => once.do(async () => {})).toThrow(/doAsync/)
    expect(() => once.do(() => Promise.resolve())).toThrow(TypeError)
    expect(() => once.do('no function')).toThrow(TypeError)
    expect(once.done).toBe(false)
  })

  test.for([
    ['a string', 'plain words', /plain words$/],
    ['undefined', undefined, /undefined$/],
    ['a long message', new Error('é'.repeat(10_000)), /: é{200,}$/],
    ['terminal escapes', new Error('\x1b[2J'), /\\u001b\[2J$/],
  ])('a failure with %s is reported as text', ([, thrown, message]) => {
    const once = make(space)
    expect(() => once.do(throwing(thrown))).toThrow()
    expect(() => once.do(() => {})).toThrow(message)
  })
})
