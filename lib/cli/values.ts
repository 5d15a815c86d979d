// What a region's SharedValues hold. Snapshots leave that out, since it costs a copy of each.
import { inspect } from 'node:util'
import { RegionError } from '../base/errors'
import { printable, quote } from '../base/text'
import type { Member } from '../space/state'
import { native } from '../space/thread'
import { MAX_VALUE_BYTES } from '../data/codec'
import { isJsonTree } from '../data/json-tree'
import { SHARED_VALUE } from '../data/shared-value'
import { unstage } from '../data/transfer'

const CHARACTERS_SHOWN = 200

/** `valueText` stands in for a value that JSON would alter, or that cannot be read. */
export type Content = { value: unknown } | { valueText: string }

function asText(value: unknown): string {
  return inspect(value, { depth: 8, breakLength: Infinity, compact: true })
}

function contentOf(member: Member, name: string, ref: number): Content {
  try {
    if (native.currentValue(member.index, ref) === 0) return { value: null } // it is being made
    native.loadValue(member.index, ref)
    const value = unstage({ label: `SharedValue ${quote(name)}` }, member.path)
    return isJsonTree(value, MAX_VALUE_BYTES) ? { value } : { valueText: asText(value) }
  } catch (error) {
    if (!(error instanceof RegionError)) throw error
    return { valueText: `[${error.code}]` }
  }
}

/** By name. */
export function readValues(member: Member): Map<string, Content> {
  const values = native.listObjects(member.index).filter(({ kind }) => kind === SHARED_VALUE.id)
  return new Map(values.map(({ name, ref }) => [name, contentOf(member, name, ref)]))
}

/** One line of it. */
export function abridge(content: Content): string {
  const text = 'value' in content ? asText(content.value) : content.valueText
  return printable(text.slice(0, CHARACTERS_SHOWN)) + (text.length > CHARACTERS_SHOWN ? '…' : '')
}
