// Turns a short description of lock users into a trial.
import type { Trial } from '../harness/model.js'
import type { Among } from '../harness/remote.js'
import { turnsFor } from '../harness/work.js'
import { SUBJECTS, type SubjectName } from '../subjects/index.js'
import type { Form } from '../subjects/subject.js'
import type { Contend } from '../roles/contend.js'
import type { Role, Space } from './role.js'
import { teamTrial } from './trial.js'

/** With this much work in an operation, two readings of the clock hardly show in the rate. */
const TIMED_WORK_NS = 2000

export interface Usage extends Pick<Contend, 'tasks' | 'manner' | 'watchLoop' | 'profile'> {
  form?: Form
  insideNs?: number
  outsideNs?: number
}

export interface Crowd {
  /** By default threads use memory, if the subject can live there, and processes a region. */
  space?: Space
  among?: Among
  contenders?: number
  unpinned?: boolean
  minWindowMs?: number
  name?: string
}

export function user(subject: SubjectName, usage: Usage = {}): Contend {
  const { form = 'bare', insideNs = 0, outsideNs = 0, tasks, manner, watchLoop, profile } = usage
  const [inside, outside] = [turnsFor(insideNs), turnsFor(outsideNs)]
  const timesAll = manner === 'visitor' || (!manner && insideNs + outsideNs >= TIMED_WORK_NS)
  return {
    role: 'contend',
    timesAll,
    subject,
    form,
    inside,
    outside,
    tasks,
    manner,
    watchLoop,
    profile,
  }
}

/** Contenders that all do the same. */
export function lock(subject: SubjectName, options: Usage & Crowd = {}): Trial {
  const role = user(subject, options)
  return mixed(role, Array<Role>((options.contenders ?? 1) - 1).fill(role), options)
}

export function mixed(first: Contend, others: Role[], crowd: Crowd = {}): Trial {
  const { spaces, nodeFlags, losesUpdates } = SUBJECTS[first.subject]
  const { name = first.subject, among = 'threads', unpinned, minWindowMs } = crowd
  const { space = among === 'threads' ? spaces[0]! : 'region' } = crowd
  const roles = [first, ...others]
  return teamTrial({ name, among, space, roles, unpinned, minWindowMs, nodeFlags, losesUpdates })
}
