// Uses a lock once, and then stays attached and idle.
import { SUBJECTS, type SubjectName } from '../subjects/index.js'
import type { Place } from '../team/role.js'

export interface Bystander {
  role: 'bystander'
  subject: SubjectName
}

export default async function bystander(role: Bystander, place: Place): Promise<undefined> {
  const subject = await SUBJECTS[role.subject].open(place)
  subject.step('bare', () => {})()
}
