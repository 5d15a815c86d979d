// Every subject of ours through every form, in one thread. It is for comparing two builds.
import type { Row } from '../harness/model.js'
import { atMost, each } from '../harness/rows.js'
import { OURS } from '../subjects/ours.js'
import { lock } from '../team/locks.js'

export function rows(): Row[] {
  return each(Object.keys(OURS) as (keyof typeof OURS)[], (name) =>
    OURS[name].forms.map((form) =>
      atMost(`${name}/${form}/rate`, 'rate', lock(name, { form, space: 'region' })),
    ),
  )
}
