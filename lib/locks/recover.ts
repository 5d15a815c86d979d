// Running the user's `recover` on a lock that has been taken while abandoned.
import { OwnerDiedError } from '../base/errors'
import { isAsyncFunction, isThenable, notSynchronous } from '../base/options'
import type { DeadOwner, Recover } from '../base/options'
import { remedy } from '../base/remedy'
import { nameThread } from '../base/text'
import type { Access } from '../space/local'
import { reportRecovery } from '../diagnostics/events'

/** A lock that this thread holds exclusively, and that nothing else can release until one of these. */
export interface Abandoned {
  owner: DeadOwner
  /** Marks it sound, and leaves the caller with the hold that it asked for. */
  recovered(): void
  /** Releases it, still abandoned. */
  giveUp(): void
}

/** A lock in a region stays abandoned until somebody says otherwise. One in a process ends with it. */
function operatorsRemedy({ local, key }: Access): string {
  if (local.name === undefined) return ''
  const flags = key === undefined ? [] : [`--key=${key}`]
  const command = remedy('recover', [local.member.path, local.name], flags)
  return `. Or, once its data is sound, run: ${command}`
}

function run(access: Access, { owner }: Abandoned, recover: Recover | undefined): unknown {
  if (recover !== undefined) return recover === 'ignore' ? undefined : recover({ ...owner })
  throw new OwnerDiedError(
    `${access.label} was abandoned: ${nameThread(owner)} died holding it, so its data may be half ` +
      "written. Pass { recover: () => { /* repair it */ } }, or { recover: 'ignore' } if there is nothing to repair" +
      operatorsRemedy(access),
    owner,
  )
}

export function recoverNow(access: Access, lock: Abandoned, recover: Recover | undefined): void {
  try {
    if ((recover && isAsyncFunction(recover)) || isThenable(run(access, lock, recover)))
      throw notSynchronous(`recover, in a blocking call on ${access.label},`, 'use the async form')
    lock.recovered()
  } catch (error) {
    lock.giveUp()
    throw error
  }
  reportRecovery(access, lock.owner)
}

/** Runs in its caller's async context, because the caller awaits it. */
export async function recoverAsync(
  access: Access,
  lock: Abandoned,
  recover: Recover | undefined,
): Promise<void> {
  try {
    await run(access, lock, recover)
    lock.recovered()
  } catch (error) {
    lock.giveUp()
    throw error
  }
  reportRecovery(access, lock.owner)
}
