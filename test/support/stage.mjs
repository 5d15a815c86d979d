// Runs one test over the rows of kinds.cjs, with a region and peers that a whole file shares.

import { mkdtempSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import * as shmsync from 'shmsync'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'
import { spaces, processes } from './spaces.mjs'
import table from './kinds.cjs'
import { removeDir } from './temp.mjs'
import { untilWaiting } from './wait.mjs'

export const { kinds, Subject } = table
export const ways = ['blocking', 'async']

/** One row for each class. */
export const classes = kinds.filter((kind) => !kind.variant)
export const waitable = kinds.filter((kind) => kind.blocking)
export const locks = kinds.filter((kind) => kind.locker)
export const exclusive = locks.filter((kind) => !kind.variant)
export const abandonable = locks.filter((kind) => kind.abandons)

/** Cases for `test.for`: every kind in every space. */
export function inSpaces(someKinds, someSpaces = spaces) {
  return someKinds.flatMap((kind) =>
    someSpaces.map((space) => ({ kind, space, title: `${kind.name}, ${space.name}` })),
  )
}

/** Cases for `test.for`: every kind in every space, waited for in both ways. */
export function inSpacesAndWays(someKinds, someSpaces = spaces) {
  return inSpaces(someKinds, someSpaces).flatMap((row) =>
    ways.map((way) => ({ ...row, way, title: `${row.title}, ${way}` })),
  )
}

/** A peer that has opened a subject, which its functions find in `state.subject`. */
async function actor(peer, subject) {
  await peer.run(({ require, state }, ref) => {
    state.subject = require('./kinds.cjs').Subject.from(require('shmsync'), ref)
  }, subject.ref)
  const call =
    (method) =>
    (...args) =>
      peer.run(({ state }, name, list) => state.subject[name](...list), method, args)
  return Object.assign(peer, {
    shut: call('shut'),
    open: call('open'),
    pass: call('pass'),
    isFree: call('isFree'),
  })
}

/** Call once, at the top of a test file. */
export function useStage() {
  const idle = new Map(spaces.map((space) => [space, []]))
  let dir, region
  let made = 0

  beforeAll(() => {
    dir = mkdtempSync(join(tmpdir(), 'shmsync-test-'))
    region = shmsync.Region.open(join(dir, 'stage'))
  })

  afterAll(async () => {
    await Promise.all([...idle.values()].flat().map((peer) => peer.kill()))
    removeDir(dir)
  })

  /** A new primitive. In a region its name is `subject.name`. */
  function create({ kind, space }, options) {
    const place = space === processes ? { region, name: `object-${made++}` } : {}
    return Object.assign(Subject.create(shmsync, kind.name, { ...place, options }), place)
  }

  /** A peer that may have served earlier tests. It serves again if this one passes. */
  function borrow(space) {
    const peer = idle.get(space).pop() ?? space.start({ keep: true })
    onTestFinished(async ({ task }) => {
      if (task.result.state === 'pass' && peer.idle) idle.get(space).push(peer)
      else await peer.kill()
    })
    return peer
  }

  /** A borrowed peer with `shut`, `open`, `pass` and `isFree` for `subject`. */
  const enlist = (subject, space) => actor(borrow(space), subject)

  /** A new lock whose holder, `dead`, has been killed. */
  async function abandoned(row, options) {
    const subject = create(row, options)
    const holder = await enlist(subject, row.space)
    await holder.shut()
    await holder.kill()
    return Object.assign(subject, { dead: holder.id })
  }

  return { abandoned, borrow, create, enlist }
}

/** Has `peer` start an async wait and then block its event loop, until `resume()`. */
export async function waitWhileBusy(subject, peer, space) {
  const go = space.cells(1)
  const passed = peer.run(async ({ state, receive, send, blockUntil, cells }, handle) => {
    const passed = state.subject.pass('async')
    const go = cells(handle)
    await receive()
    send('busy')
    blockUntil(go)
    await passed
  }, go.handle)
  await untilWaiting(subject)
  peer.send('block')
  await peer.receive()
  return { passed, resume: () => Atomics.store(go, 0, 1) }
}

/** Matches an error of the package, whether thrown here or in a peer. */
export const coded = (code) => expect.objectContaining({ code: `ERR_SYNC_${code}` })
