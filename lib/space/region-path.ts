// From the name or path that a user gives to the file that it means.
import { readdirSync, readlinkSync, realpathSync } from 'node:fs'
import { basename, dirname, isAbsolute, join, sep } from 'node:path'
import { regionError } from '../base/errors'
import type { FileOptions } from '../addon/native'
import { quotePath, show } from '../base/text'
import { native } from './thread'

const MAX_NAME_LENGTH = 200
const MAX_LINKS = 40
const NAME = /^[\w-]+$/

// A dot, which no name has, keeps temporary regions apart from named ones.
const namedPrefix = (): string => join(native.regionDirectory(), `shmsync-${native.userId()}-`)
const tempStem = (): string => `shmsync-${native.userId()}.temp-`

/** Linux may have no `/dev/shm`, as on AWS Lambda. */
const hasRegionDirectory = (): boolean => native.fileId(native.regionDirectory()) !== ''

function tempPrefix(): string {
  if (hasRegionDirectory()) return join(native.regionDirectory(), tempStem())
  const { tmpdir } = require('node:os') as typeof import('node:os')
  return resolvePath(join(tmpdir(), tempStem()))
}

function listWithPrefix(prefix: string): string[] {
  const directory = dirname(prefix)
  return readdirSync(directory)
    .map((entry) => join(directory, entry))
    .filter((path) => path.startsWith(prefix))
}

/** The names of this user's named regions. */
export function listNames(): string[] {
  if (!hasRegionDirectory()) return []
  const prefix = namedPrefix()
  return listWithPrefix(prefix)
    .map((path) => path.slice(prefix.length))
    .filter((name) => NAME.test(name))
}

export function listTemporary(): string[] {
  return listWithPrefix(tempPrefix())
}

export function newTemporaryPath(): string {
  return tempPrefix() + native.randomDigits()
}

/** It goes by the file's name alone, because a child may have another `TMPDIR` than its parent. */
function isTemporary(path: string): boolean {
  return basename(path).startsWith(tempStem())
}

function isInPublicPlace(path: string): boolean {
  return path.startsWith(namedPrefix()) || isTemporary(path)
}

/** Follows links as the system would, to a file that need not exist yet. */
function resolvePath(given: string): string {
  let path = given
  for (let links = 0; links <= MAX_LINKS; links++) {
    try {
      path = join(realpathSync.native(dirname(path)), basename(path))
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException
      const problem = code === 'ENOENT' ? 'does not exist' : `cannot be used (${code})`
      throw regionError('ACCESS', given, `its directory ${quotePath(dirname(path))} ${problem}`)
    }
    if (isInPublicPlace(path)) return path
    try {
      const target = readlinkSync(path)
      path = isAbsolute(target) ? target : dirname(path) + sep + target
    } catch {
      return path // not a link
    }
  }
  throw regionError('ACCESS', given, 'it is a loop of symbolic links')
}

function decodeIfUrl(location: string | URL): string {
  // Not by `instanceof`, since a URL may come from another realm.
  const isUrl =
    typeof location === 'string' ? /^file:\//i.test(location) : location?.href !== undefined
  if (!isUrl) return location as string
  const { fileURLToPath } = require('node:url') as typeof import('node:url')
  try {
    return fileURLToPath(location)
  } catch (cause) {
    const problem = (cause as Error).message
    throw new TypeError(`${show(String(location))} is not a region's path: ${problem}`, { cause })
  }
}

function pathOf(nameOrPath: string): string {
  if (typeof nameOrPath !== 'string' || !nameOrPath.isWellFormed() || nameOrPath.includes('\0')) {
    throw new TypeError(`A region's name or path must be a string of text, not ${show(nameOrPath)}`)
  }
  if (nameOrPath.endsWith('/') || nameOrPath.endsWith(sep)) {
    throw new TypeError(
      `A region's path must name a file, and ${show(nameOrPath)} names a directory`,
    )
  }
  if (nameOrPath.includes('/') || nameOrPath.includes(sep)) return resolvePath(nameOrPath)
  if (!NAME.test(nameOrPath)) {
    throw new TypeError(
      `${show(nameOrPath)} is ambiguous: a region's name has only the letters a-z and A-Z, digits, ` +
        `"-" and "_", and a path has a separator, as in ${show(`./${nameOrPath || 'file'}`)}`,
    )
  }
  if (nameOrPath.length > MAX_NAME_LENGTH) {
    throw new RangeError(
      `A region's name has at most ${MAX_NAME_LENGTH} characters, not ${nameOrPath.length}`,
    )
  }
  const path = namedPrefix() + nameOrPath
  if (hasRegionDirectory()) return path
  throw regionError(
    'ACCESS',
    path,
    `a name needs ${native.regionDirectory()}, which this system lacks; ` +
      `use a path instead, such as ${show(`/tmp/${nameOrPath}`)}`,
  )
}

export function fileOf(location: string | URL): FileOptions {
  const path = pathOf(decodeIfUrl(location))
  return { path, mustOwn: isInPublicPlace(path), temporary: isTemporary(path) }
}
