// Writing a profile of waits in pprof's format, with the sample types of Go's mutex profile.
import { findSourceMap } from 'node:module'
import type { SourceMapping } from 'node:module'
import { basename } from 'node:path'
import { fileURLToPath } from 'node:url'
import { gzipSync } from 'node:zlib'
import * as pprof from 'pprof-format'

export interface Frame {
  name: string
  file: string
  line: number
  column: number
}

/** The waits that had one stack and one set of labels. */
export interface Tally {
  stack: Frame[]
  labels: Record<string, string>
  waits: number
  waitedMs: number
}

function toNanoseconds(ms: number): bigint {
  return BigInt(Math.round(ms * 1e6))
}

/** Where a frame is in the source, as far as Node knows, and by a path that pprof can list. */
function sourceOf({ file, line, column }: Frame): { file: string; line: number } {
  const entry: Partial<SourceMapping> = findSourceMap(file)?.findEntry(line - 1, column - 1) ?? {}
  if (entry.originalSource !== undefined && entry.originalLine !== undefined) {
    file = entry.originalSource
    line = entry.originalLine + 1
  }
  return { file: file.startsWith('file:///') ? fileURLToPath(file) : file, line }
}

/** The id of the one item for `key`, which is made if need be. Ids start at 1. */
function intern<T extends { id: number | bigint }>(
  items: Map<string, T>,
  key: string,
  make: (id: number) => T,
): number | bigint {
  if (!items.has(key)) items.set(key, make(items.size + 1))
  return items.get(key)!.id
}

export function encodeProfile(tallies: Tally[], rate: number, startedAt: number): Buffer {
  const stringTable = new pprof.StringTable()
  const functions = new Map<string, pprof.Function>()
  const locations = new Map<string, pprof.Location>()
  const text = (string: string): number => stringTable.dedup(string)

  const locate = (frame: Frame): number | bigint => {
    const { file, line } = sourceOf(frame)
    // pprof adds up functions by name, so those that have none are told apart by place.
    const name = frame.name || `anonymous ${basename(file)}:${line}`
    const functionId = intern(
      functions,
      JSON.stringify([name, file]),
      (id) => new pprof.Function({ id, name: text(name), filename: text(file) }),
    )
    return intern(
      locations,
      `${functionId}:${line}`,
      (id) => new pprof.Location({ id, mappingId: 1, line: [{ functionId, line }] }),
    )
  }
  const sample = tallies.map(({ stack, labels, waits, waitedMs }) => ({
    locationId: stack.map(locate),
    value: [waits, toNanoseconds(waitedMs)],
    label: Object.entries(labels).map(([key, value]) => ({ key: text(key), str: text(value) })),
  }))

  const contentions = { type: text('contentions'), unit: text('count') }
  const profile = new pprof.Profile({
    sampleType: [contentions, { type: text('delay'), unit: text('nanoseconds') }],
    sample,
    // This says that the frames are named already, so that pprof looks for no executable.
    mapping: [{ id: 1, hasFunctions: true, hasFilenames: true, hasLineNumbers: true }],
    location: [...locations.values()],
    function: [...functions.values()],
    stringTable,
    periodType: contentions,
    period: rate,
    timeNanos: toNanoseconds(startedAt),
    durationNanos: toNanoseconds(Math.max(0, Date.now() - startedAt)),
  })
  return gzipSync(profile.encode())
}
