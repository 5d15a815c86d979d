// Joining and leaving spaces. A thread joins each once, and stays while it has a scope open there.
import { regionError } from '../base/errors'
import type { FileOptions } from '../addon/native'
import type { Local, Member, Scope } from './state'
import { layout, native, perThread, thread } from './thread'

/** The fast paths need no more of a cell than this. */
export const MAX_VIEW_BYTES = 4288
/** Stands in for a view whose memory is no longer mapped. */
export const NO_WORDS: Int32Array = new Int32Array(new SharedArrayBuffer(MAX_VIEW_BYTES))
/** What the garbage collector is told that a handle's region weighs, so that it comes soon. */
const REGION_WEIGHT = 4 * 2 ** 20

function enter(index: number, path: string, fileId: string): Member {
  const member: Member = {
    index,
    id: native.memberId(index),
    path,
    fileId,
    scopes: new Set(),
    locals: new Map(),
    due: new Map(),
    leased: new Set(),
    trimLeasesAt: 0,
    unreported: new Set(),
    willReport: false,
  }
  if (member.id !== 0) thread.members.add(member)
  return member
}

function leave(member: Member): void {
  for (const local of member.locals.values()) local.words = NO_WORDS
  for (const { state } of member.leased) state.lease!.words = NO_WORDS
  thread.members.delete(member)
  native.leave(member.index)
  member.index = -1
}

function scopeOf(member: Member): Scope {
  const scope: Scope = { member, closed: false, isCollected: false, tallies: new Map() }
  member.scopes.add(scope)
  return scope
}

export function processScope(): Scope {
  return (thread.processScope ??= scopeOf(enter(native.joinProcess(), '', '')))
}

export function openScope(options: FileOptions): Scope {
  const known = options.observe ? '' : native.fileId(options.path)
  const member = known && thread.members.values().find(({ fileId }) => fileId === known)
  if (member) return scopeOf(member)

  const index = native.joinRegion(options)
  return scopeOf(enter(index, options.path, native.fileIdOf(index)))
}

/** Something that this thread would be left holding if the scope were closed. */
export function findHeld({ member, tallies }: Scope): Local | undefined {
  return member.scopes.size === 1
    ? member.locals.values().find((local) => local.kind.isHeld(local))
    : tallies.keys().find((local) => local.kind.isHeld(local, tallies.get(local)))
}

function closeCollected(member: Member): void {
  for (const scope of member.scopes) {
    if (scope.isCollected && findHeld(scope) === undefined) member.scopes.delete(scope)
  }
  if (member.scopes.size === 0) leave(member)
}

export function closeScope(scope: Scope): void {
  scope.closed = true
  scope.member.scopes.delete(scope)
  closeCollected(scope.member)
}

function collected(scope: Scope): void {
  native.adjustExternalMemory(-REGION_WEIGHT)
  scope.isCollected = true
  closeCollected(scope.member)
}

/** The scope for objects made from handles. Nobody can close it, so it ends when they are collected. */
export function handleScopeOf(member: Member): Scope {
  const known = member.handleScope?.deref()
  if (known !== undefined) return known
  const scope = scopeOf(member)
  // The member keeps `scope` alive. Only the objects refer to this copy, which shares its tallies.
  const copy = { ...scope }
  member.handleScope = new WeakRef(copy)
  perThread('handles', () => new FinalizationRegistry(collected)).register(copy, scope)
  native.adjustExternalMemory(REGION_WEIGHT)
  return copy
}

export function checkOpen(scope: Scope): void {
  if (scope.closed) throw closedError(scope)
}

export function closedError(scope: Scope): Error {
  return regionError('CLOSED', scope.member.path, 'it has been closed')
}

/** A view of the space's own memory. To touch it after the member has left would crash. */
export function wordsAt(member: Member, offset: number, size = layout.blockSize): Int32Array {
  return new Int32Array(native.share(member.index, offset, size, false))
}
