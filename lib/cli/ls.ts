// `shmsync ls`: this user's named regions.
import { lstatSync } from 'node:fs'
import { fileOf, listNames } from '../space/region-path'
import type { ThreadInfo } from '../base/snapshots'
import { printable } from '../base/text'
import { native } from '../space/thread'
import { parse } from './arguments'
import { formatBytes, nameProcesses } from './format'
import { print, printJson } from './output'
import { observe } from './regions'
import { table } from './table'

interface Listing {
  name: string
  path: string
  bytes: number
  users: ThreadInfo[]
  /** Why it could not be read. */
  error?: string
}

/** Nothing, if it has just been removed. */
function listingOf(name: string): Listing[] {
  const { path } = fileOf(name)
  const bytes = lstatSync(path, { throwIfNoEntry: false })?.size
  if (bytes === undefined) return []
  try {
    return [
      { name, path, bytes, users: observe(name, (member) => native.listMembers(member.index)) },
    ]
  } catch (error) {
    return [{ name, path, bytes, users: [], error: (error as Error).message }]
  }
}

export function ls(args: string[]): void {
  const { json } = parse(args, [], { json: 'boolean' })
  const listings = listNames().sort().flatMap(listingOf)
  if (json) return printJson(listings)
  const rows = listings.map(({ name, bytes, users, error }) => ({
    cells: [name, formatBytes(bytes), error ? printable(error) : nameProcesses(users) || '-'],
  }))
  print(table(['NAME', '>SIZE', 'USERS'], rows))
}
