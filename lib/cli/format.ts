// Numbers and threads, as people read them.
import type { ThreadInfo } from '../base/snapshots'
import { isEndedRun } from '../base/text'

const PIDS_LISTED = 8

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`
  return ms < 7_200_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`
}

export function formatBytes(bytes: number): string {
  if (bytes < 2 ** 20) return `${Math.ceil(bytes / 2 ** 10)} KiB`
  if (bytes < 2 ** 30) return `${(bytes / 2 ** 20).toFixed(1)} MiB`
  return `${(bytes / 2 ** 30).toFixed(1)} GiB`
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}

export function listSome(items: string[], limit: number): string {
  const more = items.length > limit ? ` and ${items.length - limit} more` : ''
  return items.slice(0, limit).join(', ') + more
}

/** The processes of some threads, or '' for none. */
export function nameProcesses(threads: ThreadInfo[]): string {
  const names = threads
    .toSorted((a, b) => a.pid - b.pid)
    .map((thread) => `${thread.pid}${isEndedRun(thread) ? ' (ended, leaving its job)' : ''}`)
  return names.length === 0 ? '' : `pid ${listSome([...new Set(names)], PIDS_LISTED)}`
}
