// Every subject through every form, place, crowd and amount of work.
import type { Trial } from '../harness/model.js'
import { SUBJECTS, type SubjectName } from '../subjects/index.js'
import { FORMS, isAsync } from '../subjects/subject.js'
import { type Crowd, lock } from './locks.js'

const PLACES = {
  'threads-memory': { among: 'threads', home: 'memory' },
  'threads-region': { among: 'threads', home: 'region' },
  processes: { among: 'processes', home: 'region' },
} as const satisfies Record<string, Crowd>

const WORK_NS = [0, 100, 1000, 100_000]

/** The first value of each axis is its default. */
export const AXES = {
  subject: Object.keys(SUBJECTS) as SubjectName[],
  form: [...FORMS],
  place: Object.keys(PLACES) as (keyof typeof PLACES)[],
  contenders: [1, 2, 4, 16, 64],
  tasks: [1, 64, 10_000],
  inside: WORK_NS,
  outside: WORK_NS,
}

export type Selection = typeof AXES
type Cell = { [Axis in keyof Selection]: Selection[Axis][number] }

function product(selection: Selection): Cell[] {
  return Object.entries(selection).reduce<object[]>(
    (cells, [axis, values]) =>
      cells.flatMap((cell) => values.map((value) => ({ ...cell, [axis]: value }))),
    [{}],
  ) as Cell[]
}

function exists({ subject, form, place, contenders, tasks }: Cell): boolean {
  const { forms, homes, sharing } = SUBJECTS[subject]
  return (
    forms.includes(form) &&
    homes.includes(PLACES[place].home) &&
    (contenders === 1 || sharing !== 'one thread') &&
    (tasks === 1 || (isAsync(form) && sharing !== 'one task a thread'))
  )
}

/** The selected cells that exist. Those that differ only in subject or form take turns. */
export function matrixTrials(selection: Selection): { group: string; trial: Trial }[] {
  return product(selection)
    .filter(exists)
    .map(({ subject, form, place, contenders, tasks, inside, outside }) => ({
      group: `${place}/${contenders}×${tasks}/in-${inside}/out-${outside}`,
      trial: lock(subject, {
        ...PLACES[place],
        name: `${subject} ${form}`,
        form,
        contenders,
        tasks,
        insideNs: inside,
        outsideNs: outside,
      }),
    }))
}
