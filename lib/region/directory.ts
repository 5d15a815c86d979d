// Finding and making a region's objects by name.
import { regionError } from '../base/errors'
import type { RegionError } from '../base/errors'
import { remedy } from '../base/remedy'
import { quote, show } from '../base/text'
import type { FoundObject, NamedObject, Parameters } from '../addon/native'
import {
  accessTo,
  askFor,
  checkObject,
  knownLocal,
  localOfObject,
  parametersIn,
  settingsIn,
  sizeOf,
} from '../space/local'
import type { Locate, Wanted } from '../space/local'
import { checkOpen } from '../space/member'
import { describeSettings, givenIn, settingOf } from '../space/settings'
import type { WantedSettings } from '../space/settings'
import type { Kind, Local, Member, Scope } from '../space/state'
import { layout, native } from '../space/thread'
import { kindById } from './kinds'

export function kindOf(member: Member, object: NamedObject): Kind {
  const kind = kindById(object.kind)
  checkObject(member, object, kind)
  return kind
}

function checkName(name: unknown): void {
  if (typeof name !== 'string' || !name.isWellFormed()) {
    throw new TypeError(`An object's name must be a well-formed string, not ${show(name)}`)
  }
  if (name === '' || Buffer.byteLength(name) > layout.maxNameBytes) {
    throw new RangeError(
      `An object's name must be 1 to ${layout.maxNameBytes} bytes of UTF-8, not ${show(name)}`,
    )
  }
}

function isShaped(found: Parameters, wanted: Parameters): boolean {
  return found[0] === wanted[0] && found[1] === wanted[1]
}

function describe(kind: Kind, parameters: Parameters): string {
  return kind.describe?.(parameters) ?? kind.name
}

function refuseSettings(
  member: Member,
  object: NamedObject,
  kind: Kind,
  wanted: WantedSettings,
): never {
  const present = kind.settings!.map((_, index) => native.setting(member.index, object.ref, index))
  const commands = kind.settings!.flatMap(({ name }, index) => {
    const value = wanted.values[index]
    if (value === undefined || Number(value) === present[index]) return []
    return remedy('resize', [member.path, object.name, name, String(value)])
  })
  throw regionError(
    'MISMATCH',
    member.path,
    `${kind.name} ${quote(object.name)} is in use with ${describeSettings(kind, present)}, not ` +
      `${describeSettings(kind, givenIn(wanted))}. Pass { resize: true } to change it for everyone, ` +
      `or stop all the users of the region first, or run: ${commands.join(' && ')}`,
  )
}

/** A setting with no default can be left out only of an object that somebody has set up. */
function findIfUnmakeable(
  member: Member,
  name: string,
  kind: Kind,
  { values }: WantedSettings,
): FoundObject | undefined {
  const index = kind.settings?.findIndex((it, i) => (values[i] ?? it.default) === undefined) ?? -1
  if (index < 0) return undefined
  const object = native.findObject(member.index, name)
  if (object && (object.kind !== kind.id || native.setting(member.index, object.ref, index)))
    return object
  throw new TypeError(
    `${kind.settings![index]!.name} must be given, since there is no ${kind.name} ${quote(name)} yet`,
  )
}

function findOrMake(member: Member, name: string, kind: Kind, wanted: Wanted): FoundObject {
  const parameters = parametersIn(wanted)
  const settings = settingsIn(wanted)
  const size = sizeOf(kind, parameters)
  const object =
    findIfUnmakeable(member, name, kind, settings) ??
    native.findOrMakeObject(member.index, name, kind.id, size, ...parameters)
  const found = kindOf(member, object)
  if (found !== kind || !isShaped(object.parameters, parameters)) {
    const both = `exists as ${describe(found, object.parameters)}, not as ${describe(kind, parameters)}`
    throw regionError(
      'MISMATCH',
      member.path,
      `${quote(name)} ${both}. region.delete() discards it and frees the name, and so does this: ` +
        remedy('delete', [member.path, name]),
    )
  }
  if (!askFor(member, object, kind, settings)) refuseSettings(member, object, kind, settings)
  return object
}

/** Finds or makes a named object, which must be of that kind and agree with what is wanted. */
export function namedObject(scope: Scope, name: string, kind: Kind, wanted: Wanted): FoundObject {
  checkOpen(scope)
  checkName(name)
  for (;;) {
    try {
      return findOrMake(scope.member, name, kind, wanted)
    } catch (error) {
      // Another thread has deleted it since it was found, so the next try makes a new one.
      if ((error as RegionError).code !== 'ERR_SYNC_REGION_REMOVED') throw error
    }
  }
}

function isAsWanted(local: Local, wanted: Wanted): boolean {
  const { values, resize } = settingsIn(wanted)
  return (
    !resize &&
    isShaped(local.parameters, parametersIn(wanted)) &&
    values.every((value, index) => value === undefined || Number(value) === settingOf(local, index))
  )
}

export function locateIn<State>(scope: Scope, name: string): Locate<State> {
  return (kind, wanted) => {
    const { member } = scope
    const known = scope.closed ? undefined : knownLocal(member, name)
    if (known?.kind.id === kind.id && isAsWanted(known, wanted)) return accessTo(known, scope)
    return accessTo(localOfObject(member, namedObject(scope, name, kind, wanted), kind), scope)
  }
}

export function deleteNamed(scope: Scope, name: string): boolean {
  checkOpen(scope)
  checkName(name)
  const { member } = scope
  const existed = native.deleteObject(member.index, name)
  knownLocal(member, name) // forgets it
  return existed
}
