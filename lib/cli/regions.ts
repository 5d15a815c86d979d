// Opening the regions that exist, without making one.
import { RegionError } from '../base/errors'
import { closeScope, openScope } from '../space/member'
import type { Member, Scope } from '../space/state'
import { fileOf, listNames } from '../space/region-path'
import { quote } from '../base/text'
import { Failure } from './failure'
import { listSome } from './format'

const NAMES_LISTED = 20

function whatExists(): string {
  const names = listNames().sort()
  return names.length === 0
    ? 'You have no named regions'
    : `Your named regions: ${listSome(names, NAMES_LISTED)}`
}

export function noSuchRegion(nameOrPath: string): Failure {
  return new Failure(`There is no region ${quote(nameOrPath)}. ${whatExists()}`)
}

function using<T>(nameOrPath: string, observe: boolean, use: (scope: Scope) => T): T {
  let scope
  try {
    // Not as temporary, or a look at what a killed run has left would delete it.
    scope = openScope({ ...fileOf(nameOrPath), temporary: false, observe })
  } catch (error) {
    if (!(error instanceof RegionError && error.code === 'ERR_SYNC_REGION_REMOVED')) throw error
    throw new Failure(`${error.message}. ${whatExists()}`)
  }
  try {
    return use(scope)
  } finally {
    closeScope(scope)
  }
}

/** Reads a region without becoming one of its users, which would tidy up after the dead. */
export function observe<T>(nameOrPath: string, read: (member: Member) => T): T {
  return using(nameOrPath, true, ({ member }) => read(member))
}

/** Joins a region for the length of a call. */
export function visit<T>(nameOrPath: string, use: (scope: Scope) => T): T {
  return using(nameOrPath, false, use)
}
