// `shmsync delete` and `shmsync resize`: change one object of a region, while others use it.
import { quote } from '../base/text'
import { describeSettings, settingOf } from '../space/settings'
import { ACCESS } from '../space/primitive'
import type { Primitive } from '../space/primitive'
import type { Kind, Scope } from '../space/state'
import { Semaphore } from '../locks/semaphore'
import { Channel } from '../data/channel'
import { SharedMap } from '../data/shared-map'
import { SharedValue } from '../data/shared-value'
import { deleteNamed, locateIn } from '../region/directory'
import { parse } from './arguments'
import { Failure, usageError } from './failure'
import { kindAt } from './locks'
import { print } from './output'
import { visit } from './regions'

type Options = { resize: true; maxBytes?: number } & Record<string, unknown>

/** Each kind's own constructor checks the range of its settings. */
const OPENERS: Record<string, (scope: Scope, name: string, options: Options) => Primitive> = {
  Semaphore: (scope, name, { permits, resize }) =>
    new Semaphore(permits as number, locateIn(scope, name), { resize }),
  Channel: (scope, name, options) => new Channel(options, locateIn(scope, name)),
  SharedMap: (scope, name, options) => new SharedMap(options, locateIn(scope, name)),
  SharedValue: (scope, name, options) => new SharedValue(options, locateIn(scope, name)),
}

function existingKind(scope: Scope, name: string): Kind {
  const kind = kindAt(scope, name)
  if (kind !== undefined) return kind
  throw new Failure(`The region has no object ${quote(name)}: "shmsync inspect" lists them`)
}

export function deleteObject(args: string[]): void {
  const { region, name } = parse(args, ['region', 'name'], {})
  const kind = visit(region, (scope) => {
    const found = existingKind(scope, name)
    deleteNamed(scope, name)
    return found
  })
  print([`Deleted ${kind.name} ${quote(name)}`])
}

function parseValue(text: string): number | boolean {
  if (/^(\d+|true|false)$/.test(text)) return /\d/.test(text) ? Number(text) : text === 'true'
  throw usageError(`VALUE must be a whole number, true or false, not ${quote(text)}`)
}

function resizeIn(scope: Scope, name: string, setting: string, value: number | boolean): string {
  const kind = existingKind(scope, name)
  const label = `${kind.name} ${quote(name)}`
  const names = kind.settings?.map((it) => it.name) ?? []
  if (!names.includes(setting)) {
    throw new Failure(
      `${label} has no setting ${quote(setting)}: it has ${names.join(', ') || 'none'}`,
    )
  }
  const { local } = OPENERS[kind.name]!(scope, name, { [setting]: value, resize: true })[ACCESS]
  const values = names.map((_, index) => settingOf(local, index))
  return `${label} now has ${describeSettings(kind, values)}`
}

export function resize(args: string[]): void {
  const { region, name, setting, value } = parse(args, ['region', 'name', 'setting', 'value'], {})
  const parsed = parseValue(value)
  print([visit(region, (scope) => resizeIn(scope, name, setting, parsed))])
}
