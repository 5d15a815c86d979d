// Every route by which a primitive can reach another thread either works or throws.

import { cpSync, existsSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import * as shmsync from 'shmsync'
import { describe, expect, test } from 'vitest'
import {
  spaces,
  packageRoot,
  processes,
  startProcess,
  tempDir,
  tempPath,
  tempRegion,
  threads,
  thrownBy,
  track,
  untilWaiting,
} from '../support/index.mjs'
import {
  classes,
  coded,
  exclusive,
  inSpaces,
  Subject,
  useStage,
  waitable,
} from '../support/stage.mjs'

const { Region } = shmsync
const { borrow, create, enlist } = useStage()

/** Shows that `subject` and the `state.subject` of `peer` are one primitive. */
async function expectShared(subject, peer) {
  if (subject.kind.type === 'SharedMap') {
    subject.primitive.set('key', 'second')
    expect(await peer.run(({ state }) => state.subject.primitive.get('key'))).toBe('second')
    return
  }
  if (!subject.kind.blocking) {
    subject.primitive.store('second')
    expect(await peer.run(({ state }) => state.subject.primitive.load())).toBe('second')
    return
  }
  await subject.shut()
  const passed = peer.run(({ state }) => state.subject.pass('blocking'))
  await untilWaiting(subject)
  expect(subject.inspect().waiters).toMatchObject([peer.id])
  expect(passed.settled).toBe(false)
  await subject.open()
  await passed
}

describe('a handle works in a worker', () => {
  test.for(inSpaces(classes))('$title', async (row) => {
    const subject = create(row)
    await expectShared(subject, await enlist(subject, threads))
  })
})

describe('in another process, a region primitive', () => {
  test.for(classes)('is found by its name: $name', async (kind) => {
    const subject = create({ kind, space: processes })
    const peer = borrow(processes)
    await peer.run(
      ({ require, state, Region }, kindName, path, name) => {
        const place = { region: Region.open(path), name }
        state.subject = require('./kinds.cjs').Subject.create(require('shmsync'), kindName, place)
      },
      kind.name,
      subject.region.path,
      subject.name,
    )
    await expectShared(subject, peer)
  })

  test.for(classes)('is found by a handle sent as JSON: $name', async (kind) => {
    const subject = create({ kind, space: processes })
    const ref = JSON.parse(JSON.stringify(subject.ref))
    expect(ref.handle).toEqual(subject.primitive.handle)
    await expectShared(subject, await enlist({ ref }, processes))
  })
})

describe('two objects in one thread are one primitive', () => {
  test.for(inSpaces(waitable))('one ends a wait on the other: $title', async (row) => {
    const subject = create(row)
    await subject.shut()
    const passed = track(Subject.from(shmsync, subject.ref).pass('async'))
    await expect(subject.pass('async', { timeout: 2 })).rejects.toEqual(coded('TIMEOUT'))
    expect(passed.settled).toBe(false)
    await subject.open()
    await passed
  })

  test.for(inSpaces(exclusive))('one releases what the other took: $title', (row) => {
    const subject = create(row)
    const twin = Subject.from(shmsync, subject.ref)
    subject.locker.lock()
    expect(twin.locker.tryLock()).toBe(false)
    twin.locker.unlock()
    expect(subject.isFree()).toBe(true)
  })

  test.for(exclusive)('even through two Region objects: $name', (kind) => {
    const subject = create({ kind, space: processes })
    const place = { region: tempRegion(subject.region.path), name: subject.name }
    const twin = Subject.create(shmsync, kind.name, place)
    subject.locker.lock()
    expect(twin.locker.tryLock()).toBe(false)
    twin.locker.unlock()
    expect(subject.isFree()).toBe(true)
  })
})

describe('a route that cannot share says what to send', () => {
  test.for(inSpaces(classes))('copying the primitive itself: $title', (row) => {
    const { primitive } = create(row)
    expect(() => structuredClone(primitive)).toThrow('.handle')
    expect(() => structuredClone({ nested: [primitive] })).toThrow('.handle')
    expect(() => JSON.stringify({ primitive })).toThrow('.handle')
  })

  test.for(classes)("a thread primitive's handle as JSON: $name", (kind) => {
    const { ref, mutex } = create({ kind, space: threads })
    const viaJson = () => shmsync[kind.type].from(JSON.parse(JSON.stringify(ref.handle)), mutex)
    expect(viaJson).toThrow(/region/i)
  })

  test.for(classes)('something that is no handle: $name', (kind) => {
    const { mutex } = create({ kind, space: threads })
    for (const junk of [undefined, null, 7, 'orders', {}, [], new SharedArrayBuffer(256)]) {
      const error = thrownBy(() => shmsync[kind.type].from(junk, mutex))
      expect(error).toBeInstanceOf(TypeError)
      expect(error.message).toContain('handle')
    }
  })

  test.for(inSpaces(classes))("another class's handle: $title", ({ kind, space }) => {
    const { mutex } = create({ kind, space })
    for (const other of classes.filter((each) => each !== kind)) {
      const { handle } = create({ kind: other, space }).primitive
      expect(() => shmsync[kind.type].from(handle, mutex)).toThrow(other.type)
    }
  })
})

describe('a stale handle throws', () => {
  function staleRef(kind, path) {
    const region = Region.open(path)
    const { ref } = Subject.create(shmsync, kind.name, { region, name: 'object' })
    region.close()
    return ref
  }

  test.for(classes)('and makes no file, once its region is removed: $name', (kind) => {
    const path = tempPath()
    const ref = staleRef(kind, path)
    Region.remove(path)
    expect(() => Subject.from(shmsync, ref)).toThrow(coded('REGION_REMOVED'))
    expect(existsSync(path)).toBe(false)
  })

  test.for(classes)('once another region has taken its path: $name', (kind) => {
    const path = tempPath()
    const ref = staleRef(kind, path)
    const region = tempRegion(path, { resetIfUnused: true })
    Subject.create(shmsync, kind.name, { region, name: 'another' })
    expect(() => Subject.from(shmsync, ref)).toThrow(coded('REGION_REMOVED'))
  })
})

describe('a second copy of the package excludes the first, or refuses its handles', () => {
  function installCopy() {
    const copy = tempDir()
    for (const part of ['package.json', 'dist', 'prebuilds', 'build/Release/shmsync.node']) {
      const source = join(packageRoot, part)
      if (existsSync(source)) cpSync(source, join(copy, part), { recursive: true })
    }
    symlinkSync(join(packageRoot, 'node_modules'), join(copy, 'node_modules'), 'junction')
    return copy
  }

  test.for(spaces)('$name', async (space) => {
    const outcomes = await startProcess().run(
      async ({ require, Region }, copy, path) => {
        const { kinds, Subject } = require('./kinds.cjs')
        const region = path && Region.open(path)
        const outcomes = []
        for (const { name } of kinds.filter((kind) => kind.held)) {
          const first = Subject.create(require('shmsync'), name, { region, name })
          await first.shut()
          let second
          try {
            second = Subject.from(require(copy), first.ref)
          } catch (error) {
            outcomes.push({ name, refused: error.message })
            continue
          }
          const whileShut = await second.pass('async', { timeout: 30 }).catch(({ code }) => code)
          const passed = second.pass('async')
          await first.open()
          await passed
          outcomes.push({ name, whileShut })
        }
        return outcomes
      },
      installCopy(),
      space === processes ? tempPath() : undefined,
    )
    expect(outcomes).not.toEqual([])
    for (const { name, refused, whileShut } of outcomes) {
      if (refused && space === threads) expect(refused, name).toMatch(/cop(y|ies)/)
      else expect(refused ?? whileShut, name).toBe('ERR_SYNC_TIMEOUT')
    }
  })
})
