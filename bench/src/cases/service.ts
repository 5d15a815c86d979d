// The main suite: processes that work inside and outside one lock, beside a robust pthread mutex.
import type { Metrics, Row } from '../harness/model.js'
import { each, faster, US } from '../harness/rows.js'
import { SUBJECTS, type SubjectName } from '../subjects/index.js'
import { type Form, isAsync } from '../subjects/subject.js'
import { lock } from '../team/locks.js'

/** Every combination of these is a cell. */
export interface Shapes {
  lock: SubjectName[]
  processes: number[]
  /** Microseconds inside the lock, and outside it. */
  work: number[][]
  form: Form[]
  cpus: ('unpinned' | 'pinned')[]
}

export const SHAPES: Shapes = {
  lock: ['mutex', 'one-key', 'semaphore-1', 'semaphore-4'],
  processes: [2, 4, 16, 64],
  work: [
    [0, 0],
    [0.2, 2],
    [5, 5],
    [100, 100],
  ],
  form: ['bare', 'with-async'],
  cpus: ['unpinned', 'pinned'],
}

/** Where pthread's longest wait passes 100 ms, ours is a fifth of it. Nobody's share is tiny. */
function unfairness(ours: Metrics, pthread: Metrics, windowMs: number): string[] {
  const { longestWait = 0 } = pthread
  return [
    ...(longestWait > 100 && ours.longestWait! > longestWait / 5 ? ['longest wait'] : []),
    ...(windowMs >= 1000 && ours.smallestShare! < 25 ? ['least share'] : []),
  ]
}

export function rows(shapes: Shapes): Row[] {
  return each(shapes.cpus, (cpus) =>
    each(shapes.form, (form) =>
      each(shapes.processes, (contenders) =>
        each(shapes.work, ([inside = 0, outside = 0]) => {
          const group = `${cpus}/${form}/${contenders}/${inside}+${outside}`
          const shape = {
            among: 'processes',
            contenders,
            unpinned: cpus === 'unpinned',
            insideNs: inside * US,
            outsideNs: outside * US,
          } as const
          const pthread = lock('pthread', { ...shape, form: isAsync(form) ? 'with-async' : 'bare' })
          return shapes.lock
            .filter((name) => SUBJECTS[name].forms.includes(form))
            .map((name) => {
              const bound = inside + outside > 0 || name === 'one-key' ? 0.9 : 2
              const ours = lock(name, { ...shape, form })
              return { ...faster(`${group}/${name}`, ours, pthread, bound), misses: unfairness }
            })
        }),
      ),
    ),
  )
}
