// Turns a short description of lock users into a trial.
import type { Trial } from '../harness/model.js'
import type { Among } from '../harness/remote.js'
import { turnsFor } from '../harness/work.js'
import { SUBJECTS, type SubjectName } from '../subjects/index.js'
import { PEERS } from '../subjects/peers.js'
import type { Form } from '../subjects/subject.js'
import type { Contend } from '../team/contend.js'
import type { Role } from '../team/member.js'
import type { Home } from '../team/role.js'
import { teamTrial } from '../team/trial.js'

export interface Usage extends Pick<Contend, 'tasks' | 'manner' | 'watchLoop' | 'profile'> {
  form?: Form
  insideNs?: number
  outsideNs?: number
}

export interface Crowd {
  /** By default threads use memory, if the subject can live there, and processes a region. */
  home?: Home
  among?: Among
  contenders?: number
  stretch?: number
  name?: string
}

export function user(subject: SubjectName, usage: Usage = {}): Contend {
  const { form = 'bare', insideNs = 0, outsideNs = 0, tasks, manner, watchLoop, profile } = usage
  const [inside, outside] = [turnsFor(insideNs), turnsFor(outsideNs)]
  return { role: 'contend', subject, form, inside, outside, tasks, manner, watchLoop, profile }
}

/** Contenders that all do the same. */
export function lock(subject: SubjectName, options: Usage & Crowd = {}): Trial {
  const { contenders = 1, tasks = 1 } = options
  const first = user(subject, options)
  // A crowd needs a longer window for everyone to have many turns in it.
  const stretch = Math.ceil(Math.max(contenders / 8, tasks / 1000))
  return mixed(first, Array<Role>(contenders - 1).fill(first), { stretch, ...options })
}

export function mixed(first: Contend, others: Role[], crowd: Crowd = {}): Trial {
  const { homes, nodeFlags, losesUpdates, unavailable } = SUBJECTS[first.subject]
  const { among = 'threads', home = among === 'threads' ? homes[0]! : 'region', stretch } = crowd
  const isPeer = first.subject in PEERS
  const { name = isPeer ? first.subject : `${first.subject} ${first.form}` } = crowd
  const roles = [first, ...others]
  return teamTrial({
    name,
    isPeer,
    among,
    home,
    roles,
    stretch,
    nodeFlags,
    losesUpdates,
    unavailable,
  })
}
