// The sample regions, and enough of docs/internals/region-format.md to check or damage a region.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { gunzipSync } from 'node:zlib'

export const FORMATS = [1, 2]
export const BLOCK = 64
/** Format 1 has the same `version` and `top`, and the same tables up to `joins`. */
export const offsets = {
  version: 12,
  top: 24,
  features: 32,
  commit: 48,
  slots: 64,
  records: 131_136,
  names: 196_672,
  joins: 262_208,
  books: 282_688,
}
export const HEAP_OF_FORMAT = { 1: 410_688, 2: 288_896 }

export function sampleBytes(format = FORMATS.at(-1)) {
  return gunzipSync(readFileSync(new URL(`format-${format}.gz`, import.meta.url)))
}

/** What the samples hold from format 2 on: values in every encoding, and an entry that expires. */
export const SAMPLE_DEADLINE = Date.UTC(2200, 0)
export const sampleValues = () => [
  { plain: [1, 'two', null] },
  new Uint8Array([1, 2]),
  Buffer.from('three'),
  'text 🔑',
  -0,
  { at: new Date(0), map: new Map([[1, new Set([2])]]), bytes: Buffer.from('b'), none: undefined },
  ['\ud800', 2n ** 80n, /a/giu, new Float64Array([NaN]), { nested: Buffer.from('b') }],
  Array.from({ length: 40 }).reduce((inner) => [inner], new Date(0)),
]

/** The offsets of the nodes of a table: 'records' or 'names'. */
export function nodesOf(bytes, table) {
  const end = { records: offsets.names, names: offsets.joins }[table]
  const next = table === 'names' ? 0 : 8
  const nodes = []
  for (let bucket = offsets[table]; bucket < end; bucket += 4) {
    for (let at = bucket; bytes.readUInt32LE(at) !== 0; at = nodes.at(-1) + next)
      nodes.push(bytes.readUInt32LE(at) * BLOCK)
  }
  return nodes
}

/** The offsets of an object's name entry and of its cell. */
export function objectIn(bytes, name) {
  const entry = nodesOf(bytes, 'names').find(
    (at) => bytes.toString('utf8', at + 40, at + 40 + bytes.readUInt16LE(at + 10)) === name,
  )
  return { entry, cell: bytes.readUInt32LE(entry + 4) * BLOCK }
}

export const isCommitUnfinished = (bytes) => bytes[offsets.commit] % 2 === 1

const BOOKS = { lastRow: 224, rowsUsed: 232, storedBlocks: 240, spareCount: 256, firstFree: 320 }
const ROW = { owner: 0, start: 8, blocks: 16, before: 32, next: 56 }
const SIZE_CLASSES = 224
const FIRST_EXTENT = 40
const REMOVED = 16

/** Every extent of storage, from the last in the heap to the first. */
export function extentsOf(bytes) {
  const extents = []
  for (let row = bytes.readUInt32LE(offsets.books + BOOKS.lastRow); row !== 0;) {
    const part = Math.floor(Math.log2(Math.floor((row - 1) / 64) + 1))
    const link = bytes.readUInt32LE(offsets.books + part * 8) + row - 1 - 64 * (2 ** part - 1)
    const fields = Object.entries(ROW).map(([name, at]) => [
      name,
      bytes.readUInt32LE(link * BLOCK + at),
    ])
    extents.push({ row, at: link * BLOCK, ...Object.fromEntries(fields) })
    row = extents.at(-1).before
  }
  return extents
}

/** Checks the allocator's books in a region that nobody is changing, and says what they hold. */
export function auditStorage(bytes) {
  assert(!isCommitUnfinished(bytes), 'a transaction is unfinished')
  const book = (name, index = 0) => bytes.readUInt32LE(offsets.books + BOOKS[name] + index * 8)
  const extents = extentsOf(bytes)
  assert.equal(extents.length + book('spareCount'), book('rowsUsed'), 'a row has been lost')
  for (const [index, { start, blocks, owner }] of extents.slice(1).entries()) {
    const later = extents[index]
    assert(start + blocks <= later.start, 'two extents overlap')
    assert(start + blocks < later.start || owner || later.owner, 'free extents have not merged')
  }

  const unlisted = new Map(extents.map((extent) => [extent.row, extent]))
  function strikeList(row, owner) {
    while (row !== 0) {
      const extent = unlisted.get(row)
      assert.equal(extent?.owner, owner, 'an extent is in the wrong list')
      unlisted.delete(row)
      row = extent.next
    }
  }
  for (let index = 0; index < SIZE_CLASSES; index++) strikeList(book('firstFree', index), 0)
  const taken = extents.filter(({ owner }) => owner !== 0)
  for (const owner of new Set(taken.map((extent) => extent.owner))) {
    assert.notEqual(bytes.readUInt32LE(owner * BLOCK + 4), REMOVED, 'a deleted object has storage')
    strikeList(bytes.readUInt32LE(owner * BLOCK + FIRST_EXTENT), owner)
  }
  assert.equal(unlisted.size, 0, 'an extent is in no list')

  const bytesIn = (some) => some.reduce((sum, { blocks }) => sum + blocks * BLOCK, 0)
  assert.equal(bytesIn(taken), book('storedBlocks') * BLOCK)
  const heapBytes = bytes.readUInt32LE(offsets.top) * BLOCK
  return {
    storedBytes: bytesIn(taken),
    otherBytes: heapBytes - bytesIn(extents),
    bytesOf: (name) =>
      bytesIn(taken.filter(({ owner }) => owner * BLOCK === objectIn(bytes, name).cell)),
  }
}
