// `shmsync recover`: clears the mark that a dead holder has left on a lock.
import type { Scope } from '../space/state'
import type { Lock } from '../locks/lock'
import type { DeadOwner } from '../base/options'
import type { LockState } from '../base/snapshots'
import { inspectOpen } from '../space/primitive'
import type { KeyedMutexSnapshot } from '../locks/keyed-mutex'
import { nameThread, quote } from '../base/text'
import { WAIT_GROUP, WaitGroup } from '../signals/wait-group'
import { locateIn } from '../region/directory'
import { parse } from './arguments'
import { Failure } from './failure'
import { kindAt, lockIn } from './locks'
import type { LockChoice } from './locks'
import { print } from './output'
import { visit } from './regions'

/** Others may be passing through the lock, each to be told that it is abandoned. */
const PATIENCE_MS = 1000

function stateOf(lock: Lock): LockState | undefined {
  const snapshot = inspectOpen<LockState | KeyedMutexSnapshot>(lock)
  return 'keys' in snapshot ? snapshot.keys.find(({ key }) => key === lock.key) : snapshot
}

function resetIfFailed(scope: Scope, name: string): string {
  const group = new WaitGroup(undefined, locateIn(scope, name))
  const { deadOwner } = group.inspect()
  if (deadOwner === null) return `Nothing to do: WaitGroup ${quote(name)} has not failed`
  group.reset()
  return `Reset WaitGroup ${quote(name)}, in which ${nameThread(deadOwner)} died`
}

function recoverIn(scope: Scope, choice: LockChoice): string {
  const kind = kindAt(scope, choice.lock)
  if (kind === WAIT_GROUP && choice.key === undefined) return resetIfFailed(scope, choice.lock)
  if (kind === undefined)
    throw new Failure(`The region has no lock ${quote(choice.lock)}: "shmsync inspect" lists them`)
  const lock = lockIn(scope, choice)
  const state = stateOf(lock)
  let dead: DeadOwner | undefined
  if (state?.abandoned) {
    lock.guard({ timeout: PATIENCE_MS, recover: (owner) => (dead = owner) }).unlock()
  } else if (state?.owner) {
    throw new Failure(`${lock.label} is not abandoned: ${nameThread(state.owner)} holds it`)
  }
  return dead === undefined
    ? `Nothing to do: ${lock.label} is not abandoned`
    : `Recovered ${lock.label}, which ${nameThread(dead)} died holding`
}

export function recover(args: string[]): void {
  const options = parse(args, ['region', 'lock'], { key: 'string' })
  print([visit(options.region, (scope) => recoverIn(scope, options))])
}
