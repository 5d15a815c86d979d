// The sample region, and enough of docs/internals/region-format.md to damage a region on purpose.
import { readFileSync, writeFileSync } from 'node:fs'
import { gunzipSync } from 'node:zlib'
import { tempPath } from '../support/index.mjs'

export const BLOCK = 64
export const offsets = {
  version: 12,
  top: 24,
  slots: 64,
  records: 131_136,
  names: 196_672,
  claims: 262_208,
  heap: 410_688,
}

export function sampleBytes() {
  return gunzipSync(readFileSync(new URL('format-1.gz', import.meta.url)))
}

/** The path of a new file with that content. */
export function fileWith(bytes) {
  const path = tempPath()
  writeFileSync(path, bytes)
  return path
}

/** The offsets of the nodes of a table: 'records', 'names' or 'claims'. */
export function nodesOf(bytes, table) {
  const end = { records: offsets.names, names: offsets.claims, claims: offsets.heap }[table]
  const next = table === 'names' ? 0 : 8
  const nodes = []
  for (let bucket = offsets[table]; bucket < end; bucket += 4) {
    for (let at = bucket; bytes.readUInt32LE(at) !== 0; at = nodes.at(-1) + next)
      nodes.push(bytes.readUInt32LE(at) * BLOCK)
  }
  return nodes
}

/** The offsets of an object's name entry and of its body. */
export function objectIn(bytes, name) {
  const entry = nodesOf(bytes, 'names').find(
    (at) => bytes.toString('utf8', at + 40, at + 40 + bytes.readUInt16LE(at + 10)) === name,
  )
  return { entry, body: bytes.readUInt32LE(entry + 4) * BLOCK }
}
