// `shmsync rm`: deletes a region that nobody has open.
import { RegionError } from '../base/errors'
import { Region } from '../region/region'
import { native } from '../space/thread'
import { parse } from './arguments'
import { Failure } from './failure'
import { nameProcesses } from './format'
import { noSuchRegion, observe } from './regions'

export function rm(args: string[]): void {
  const { region } = parse(args, ['region'], {})
  try {
    if (!Region.remove(region)) throw noSuchRegion(region)
  } catch (error) {
    if (!(error instanceof RegionError && error.code === 'ERR_SYNC_REGION_IN_USE')) throw error
    const users = observe(region, (member) => native.listMembers(member.index))
    throw users.length === 0 ? error : new Failure(`${error.message} (${nameProcesses(users)})`)
  }
}
