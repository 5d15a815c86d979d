// Finding and making a region's objects by name.
import { regionError } from '../base/errors'
import { quote, show } from '../base/text'
import type { NamedObject, Parameters } from '../addon/native'
import { accessTo, checkObject, localOfObject, sizeOf } from '../space/local'
import type { Locate } from '../space/local'
import { checkOpen } from '../space/member'
import type { Kind, Member, Scope } from '../space/state'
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

/** Finds or makes a named object, which must be of that kind and have those parameters. */
export function namedObject(
  scope: Scope,
  name: string,
  kind: Kind,
  parameters: Parameters,
): NamedObject {
  checkOpen(scope)
  checkName(name)
  const { member } = scope
  const size = sizeOf(kind, parameters)
  const object = native.findOrMakeObject(member.index, name, kind.id, size, ...parameters)
  const found = kindOf(member, object)
  if (found === kind && isShaped(object.parameters, parameters)) return object
  const both = `exists as ${describe(found, object.parameters)}, not as ${describe(kind, parameters)}`
  throw regionError('MISMATCH', member.path, `${quote(name)} ${both}`)
}

export function locateIn<State>(scope: Scope, name: string): Locate<State> {
  return (kind, parameters) => {
    const { member } = scope
    const known = member.locals.get(name)
    if (!scope.closed && known?.kind.id === kind.id && isShaped(known.parameters, parameters))
      return accessTo(known, scope)
    return accessTo(localOfObject(member, namedObject(scope, name, kind, parameters), kind), scope)
  }
}
