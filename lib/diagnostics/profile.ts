// A profile of where this thread waits, by call stack.
import { dirname } from 'node:path'
import { checkInteger, checkNames } from '../base/options'
import type { Frame, Tally } from './pprof'
import { samplers } from './events'
import type { ContentionEvent, Sampler } from './events'

export interface MutexProfileOptions {
  /** Record one wait in `rate`, at random, and scale the totals up to match. The default is 1. */
  rate?: number | undefined
}

export interface MutexProfile {
  /** Ends the profile and returns it as gzipped pprof. A second call returns the same. */
  stop(): Uint8Array
}

const MAX_RATE = 2 ** 31 - 1
/** As many as Go keeps, with room for this package's own. */
const MAX_FRAMES = 32 + 10

function callSites(): NodeJS.CallSite[] {
  // oxlint-disable-next-line typescript/unbound-method -- it is only put back
  const { prepareStackTrace, stackTraceLimit } = Error
  const holder = { stack: [] }
  // Reflect, because with frozen intrinsics a missing stack must not fail the caller's wait.
  Reflect.set(Error, 'prepareStackTrace', (_: Error, sites: NodeJS.CallSite[]) => sites)
  Reflect.set(Error, 'stackTraceLimit', MAX_FRAMES)
  try {
    Error.captureStackTrace(holder)
    return Array.isArray(holder.stack) ? holder.stack : []
  } finally {
    Reflect.set(Error, 'prepareStackTrace', prepareStackTrace)
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit)
  }
}

function frameOf(site: NodeJS.CallSite): Frame {
  return {
    name: site.getFunctionName() ?? '',
    file: site.getFileName() ?? '',
    line: site.getLineNumber() ?? 0,
    column: site.getColumnNumber() ?? 0,
  }
}

/** Innermost first, from the call into this package, so that the time is charged to its caller. */
function callerStack(): Frame[] {
  const sites = callSites()
  const caller = sites.findIndex((site) => dirname(site.getFileName() ?? '') !== __dirname)
  return sites.slice(Math.max(0, caller)).map(frameOf)
}

// Keys are left out: there is no bound on their number, and they may be private.
function labelsOf({ name, kind, region, async }: ContentionEvent): Tally['labels'] {
  const labels = { lock: name, kind, wait: async ? 'async' : 'blocking' }
  return region === null ? labels : { ...labels, region }
}

/**
 * Starts recording how often and how long this thread waits, by call stack and lock, in blocking
 * and async calls alike. Read the result with `go tool pprof`.
 */
export function startMutexProfile(options?: MutexProfileOptions): MutexProfile {
  checkNames(options, ['rate'])
  const { rate = 1 } = options ?? {}
  checkInteger('rate', rate, 1, MAX_RATE)
  // Now and not in stop(), which may be called when the process is in trouble.
  const { encodeProfile } = require('./pprof') as typeof import('./pprof')

  const startedAt = Date.now()
  const tallies = new Map<string, Tally>()
  let bytes: Buffer | undefined

  const record = (stack: Frame[], event: ContentionEvent): void => {
    const labels = labelsOf(event)
    const key = JSON.stringify([labels, stack])
    const tally = tallies.get(key) ?? { stack, labels, waits: 0, waitedMs: 0 }
    tally.waits += rate
    tally.waitedMs += event.waitedMs * rate
    tallies.set(key, tally)
  }
  const sampler: Sampler = () =>
    Math.random() * rate < 1 ? record.bind(undefined, callerStack()) : undefined
  samplers.add(sampler)

  return {
    stop() {
      samplers.delete(sampler)
      return (bytes ??= encodeProfile([...tallies.values()], rate, startedAt))
    },
  }
}
