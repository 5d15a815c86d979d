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
const tempPrefix = (): string => join(native.regionDirectory(), `shmsync-${native.userId()}.temp-`)

function listWithPrefix(prefix: string): string[] {
  const directory = dirname(prefix)
  return readdirSync(directory)
    .map((entry) => join(directory, entry))
    .filter((path) => path.startsWith(prefix))
}

/** The names of this user's named regions. */
export function listNames(): string[] {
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

function isInPublicPlace(path: string): boolean {
  return path.startsWith(namedPrefix()) || path.startsWith(tempPrefix())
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
  return namedPrefix() + nameOrPath
}

export function fileOf(nameOrPath: string): FileOptions {
  const path = pathOf(nameOrPath)
  return { path, mustOwn: isInPublicPlace(path), temporary: path.startsWith(tempPrefix()) }
}
