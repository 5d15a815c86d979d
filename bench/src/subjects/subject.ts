// A subject is something to contend for, with the forms in which it can be called.
import type { Space, Place } from '../team/role.js'

export const FORMS = [
  'bare',
  'guard',
  'with',
  'timeout',
  'async',
  'with-async',
  'async-timeout',
  'async-signal',
] as const

export type Form = (typeof FORMS)[number]

export function isAsync(form: Form): boolean {
  return form.includes('async')
}

/** The critical section. A subject of many locks passes it the counter that goes with the lock. */
export type Section = (counter?: Float64Array) => unknown
/** Acquires, runs the section and releases. The async forms return a promise. */
export type Step = () => unknown
export type Forms<T> = Partial<Record<Form, (it: T, section: Section) => Step>>

export interface Opened {
  step(form: Form, section: Section): Step
  verify(this: void): void
}

interface Traits {
  /** Whether the section has the counter to itself, or only checks that no writer is inside. */
  access: 'write' | 'read'
  /** Only a subject that can live in a region crosses processes. */
  spaces: Space[]
  /** A limit on who can share it. */
  sharing?: 'one thread' | 'one task a thread'
  /** It is known to let two holders in at once, so that is reported and does not fail the run. */
  losesUpdates?: boolean
  nodeFlags?: string[]
}

export interface Subject extends Traits {
  forms: Form[]
  open(place: Place): Promise<Opened>
}

export function subject<T>(
  definition: Partial<Traits> & {
    open(place: Place): T | Promise<T>
    forms: Forms<T>
    verify?(it: T, place: Place): void
  },
): Subject {
  return {
    access: 'write',
    spaces: ['memory', 'region'],
    ...definition,
    forms: FORMS.filter((form) => form in definition.forms),
    async open(place) {
      const it = await definition.open(place)
      return {
        step: (form, section) => definition.forms[form]!(it, section),
        verify: () => definition.verify?.(it, place),
      }
    },
  }
}

/** The form of anything with `lock` and `unlock`. */
export function bare(it: { lock(): void; unlock(): void }, section: Section): Step {
  return () => {
    it.lock()
    section()
    it.unlock()
  }
}
