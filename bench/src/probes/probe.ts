// A probe measures something other than a contended rate, in a process of its own.
import { join } from 'node:path'
import type { Metrics } from '../harness/model.js'
import type { Space } from '../team/role.js'
import { Mutex, Region } from '../shmsync.js'

export interface Setting {
  directory: string
  windowMs: number
  space: Space
}

export type Sampler = () => Metrics | Promise<Metrics>
/** Sets up, and returns what takes one round's figures. */
export type Probe = (setting: Setting) => Sampler | Promise<Sampler>

export function openRegion({ directory }: Setting, name = 'region'): Region {
  return Region.open(join(directory, name))
}

export function newMutex(setting: Setting): Mutex {
  return setting.space === 'region' ? openRegion(setting).mutex('mutex') : new Mutex()
}
