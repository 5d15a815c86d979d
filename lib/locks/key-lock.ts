// The lock of one key of a KeyedMutex.
import type { Recover } from '../base/options'
import { quote, show } from '../base/text'
import { Release, Status } from '../addon/native'
import type { Mode } from '../addon/native'
import { labelOf } from '../space/local'
import type { Access } from '../space/local'
import { checkOpen } from '../space/member'
import type { Local, Tally } from '../space/state'
import { layout, native } from '../space/thread'
import { HoldWait, Lock, notHeld, releasedInRecover, selfDeadlock } from './lock'
import type { Abandoned } from './recover'

type Key = [table: number, key: string]
/** A `disposable` hold is not abandoned if its thread dies. */
type Manner = [guarded: boolean, disposable: boolean]

declare module '../addon/native' {
  interface Native {
    /** The claim that now holds the key, or 0. */
    tryFastLockKey(member: number, ...args: [...Key, ...Manner]): number
    lockKey(...args: [...Begin, ...Key, ...Manner]): number
    unlockClaim(member: number, claim: number, guarded: boolean): Release
    unlockKey(member: number, ...args: [...Key, guarded: boolean]): Release
    markKeyRecovered(member: number, ...key: Key): void
    holdsKey(member: number, ...key: Key): boolean
    inspectKey(member: number, ...key: Key): NativeLock
  }
}

export interface KeysState {
  /** How many keys this thread holds. */
  held: number
  /** The last of them to be taken, while it is held. Its claim releases it without a search. */
  lastKey: string | undefined
  lastClaim: number
  /** The tally that counts this thread's bare holds, but for those in `takenElsewhere`. */
  taker: Tally | undefined
  takenElsewhere: Map<string, Tally> | undefined
  recovering: Set<string> | undefined
}

type Keys = Access<KeysState>

const MAX_KEY_LENGTH = layout.maxKeyLength

/** The number by which the core knows a set of keys. A KeyedMutex in process memory is given one. */
export function tableOf(local: Local): number {
  return (local.name === undefined && local.parameters[0]) || local.ref
}

function labelOfKey(local: Local, key: string): string {
  return `key ${quote(key)} of ${labelOf(local)}`
}

function badKey({ label }: Keys, key: unknown): Error {
  return typeof key === 'string'
    ? new RangeError(
        `A key of ${label} has at most ${MAX_KEY_LENGTH} UTF-16 code units, not ${key.length}`,
      )
    : new TypeError(`A key must be a string, not ${show(key)}`)
}

export function checkKey(keys: Keys, key: unknown): void {
  if (typeof key !== 'string' || key.length > MAX_KEY_LENGTH) throw badKey(keys, key)
}

function noteTaken({ state, tally }: Keys, key: string, guarded: boolean): void {
  state.held++
  if (guarded) tally.guarded++
  else tally.bare++
  if (guarded || state.taker === tally) return
  if (state.taker?.bare) (state.takenElsewhere ??= new Map()).set(key, tally)
  else state.taker = tally
}

/** The core checks that there is stack to spare, so this may make calls with the key held. */
export function tryFastKey(
  keys: Keys,
  key: string,
  guarded: boolean,
  recover: Recover | undefined,
): boolean {
  const { local, state } = keys
  if (keys.scope.closed) return false
  const disposable = recover === 'ignore'
  const claim = native.tryFastLockKey(local.member.index, tableOf(local), key, guarded, disposable)
  if (claim === 0) return false
  state.lastKey = key
  state.lastClaim = claim
  noteTaken(keys, key, guarded)
  return true
}

function releaseKey({ local, state, tally }: Keys, key: string, guarded: boolean): void {
  const isLast = state.lastKey === key
  if (isLast) state.lastKey = undefined
  const release = isLast
    ? native.unlockClaim(local.member.index, state.lastClaim, guarded)
    : native.unlockKey(local.member.index, tableOf(local), key, guarded)
  if (release !== Release.Released) throw notHeld(labelOfKey(local, key), release)
  state.held--
  if (guarded) tally.guarded--
  else (state.takenElsewhere?.get(key) ?? state.taker!).bare--
  state.takenElsewhere?.delete(key)
}

export function unlockKey(keys: Keys, key: string): void {
  checkKey(keys, key)
  checkOpen(keys.scope)
  if (keys.state.recovering?.has(key)) throw releasedInRecover(labelOfKey(keys.local, key))
  releaseKey(keys, key, false)
}

class KeyWait extends HoldWait<KeyLock> {
  readonly disposable: boolean

  constructor(owner: KeyLock, guarded: boolean, disposable: boolean) {
    super(owner, owner.key, guarded)
    this.disposable = disposable
  }

  begin(mode: Mode, since: number): number {
    const { local, key } = this.owner
    const { guarded, disposable } = this
    return native.lockKey(local.member.index, mode, since, tableOf(local), key, guarded, disposable)
  }

  enter(status: Status): Abandoned | null {
    noteTaken(this.owner, this.owner.key, this.guarded)
    return status === Status.Abandoned ? this.owner.abandoned(this.guarded) : null
  }
}

export class KeyLock extends Lock<KeysState> {
  private readonly text: string

  constructor(keys: Keys, key: string, recover: Recover | undefined) {
    checkKey(keys, key)
    super(keys, recover)
    this.text = key
  }

  override get key(): string {
    return this.text
  }

  override get label(): string {
    return labelOfKey(this.local, this.key)
  }

  tryFast(guarded: boolean, recover = this.recover): boolean {
    return tryFastKey(this, this.key, guarded, recover)
  }

  createWait(guarded: boolean, recover: Recover | undefined): HoldWait {
    return new KeyWait(this, guarded, recover === 'ignore')
  }

  checkNotHeld(): void {
    const { local, key } = this
    if (this.state.held > 0 && native.holdsKey(local.member.index, tableOf(local), key))
      throw selfDeadlock(this.label)
  }

  release(): void {
    releaseKey(this, this.key, true)
  }

  unlock(): void {
    unlockKey(this, this.key)
  }

  abandoned(guarded: boolean): Abandoned {
    const { local, key } = this
    const at = [local.member.index, tableOf(local), key] as const
    const owner = { ...native.inspectKey(...at).deadOwner!, key }
    const recovering = (this.state.recovering ??= new Set()).add(key)
    return {
      owner,
      recovered: () => {
        recovering.delete(key)
        native.markKeyRecovered(...at)
      },
      giveUp: () => {
        recovering.delete(key)
        releaseKey(this, key, guarded)
      },
    }
  }
}
