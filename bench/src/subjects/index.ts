import { OURS } from './ours.js'
import { PEERS } from './peers.js'

export const SUBJECTS = { ...OURS, ...PEERS }

export type SubjectName = keyof typeof SUBJECTS
