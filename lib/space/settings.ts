// The parts of a cell that are the same for every kind: its settings, and the mark of a deleted object.
import { regionError } from '../base/errors'
import { quote } from '../base/text'
import { NO_WORDS } from './member'
import type { Kind, Local, Setting } from './state'
import { layout, native } from './thread'

/** What an opener wants of a kind's settings, in their order. `undefined` is left out. */
export interface WantedSettings {
  readonly values: readonly (number | boolean | undefined)[]
  readonly resize?: boolean | undefined
}

/** No fast path gets past this: it is a lock that is held, and a WaitGroup that is awaited. */
const SEALED_WORD = 1
const STAMP = 1
const FIRST_SETTING = 2
/** A setting is the low 36 bits of two words. */
const HIGH_BITS = 15

/** The present value of a setting, which another thread may change at any time. */
export function settingOf({ member, ref, words, at }: Local, index: number): number {
  if (words === NO_WORDS) return native.setting(member.index, ref, index)
  const low = at + FIRST_SETTING + index * 2
  return (Atomics.load(words, low) >>> 0) + (Atomics.load(words, low + 1) & HIGH_BITS) * 2 ** 32
}

/** The numbers that were given, with a flag as 0 or 1. */
export function givenIn({ values }: WantedSettings): (number | undefined)[] {
  return values.map((value) => (value === undefined ? undefined : Number(value)))
}

/** For a new cell in process memory, which no other thread can reach yet. */
export function writeSettings({ kind, words, at }: Local, wanted: WantedSettings): void {
  for (const [index, given] of givenIn(wanted).entries()) {
    const value = given ?? kind.settings![index]!.default ?? 0
    words.set([value % 2 ** 32, Math.floor(value / 2 ** 32)], at + FIRST_SETTING + index * 2)
  }
}

function describeSetting({ name, isFlag }: Setting, value: number): string {
  return `${name} ${isFlag ? value !== 0 : value}`
}

/** Such as "capacity 8 and maxBytes 1024". Those that are `undefined` are left out. */
export function describeSettings(kind: Kind, values: readonly (number | undefined)[]): string {
  return kind
    .settings!.flatMap((setting, index) =>
      values[index] === undefined ? [] : describeSetting(setting, values[index]),
    )
    .join(' and ')
}

/** Whether `region.delete()` has removed it. */
export function isRemoved({ words, at }: Local): boolean {
  return Atomics.load(words, at + STAMP) === layout.removedStamp
}

export function checkPresent(local: Local): void {
  if (!isRemoved(local)) return
  const what = `${local.kind.name} ${quote(local.name!)}`
  throw regionError('REMOVED', local.member.path, `${what} has been deleted from it`)
}

/** Drops what this thread keeps for a deleted object, whose old JavaScript objects go on failing. */
export function forgetRemoved(local: Local): void {
  const { member } = local
  member.locals.delete(local.name!)
  for (const scope of member.scopes) scope.tallies.delete(local)
  // Leaving the region unmaps the cell, and repoints only the views that the member still lists.
  local.words = local.words.slice().fill(0, FIRST_SETTING + 2 * (local.kind.settings?.length ?? 0))
  local.words[0] = SEALED_WORD
}
