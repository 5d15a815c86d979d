// Each library's default, for comparison. With two instances, these give wrong answers.
import { MemoryStore as MemoryLimits } from 'express-rate-limit'
import session from 'express-session'

export const limits = new MemoryLimits()
export const sessions = new session.MemoryStore()
export const cache = new Map()
