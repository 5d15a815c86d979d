// Recognising the built-in classes that a value may hold, in objects of any realm. A test runner
// such as Jest gives its tests classes of their own, so `instanceof` would miss half of them.
import { Buffer } from 'node:buffer'
import { types } from 'node:util'

/** The position of a class in this list is part of the region format. */
export const VIEW_CLASSES = [
  'Buffer',
  'DataView',
  'Int8Array',
  'Uint8Array',
  'Uint8ClampedArray',
  'Int16Array',
  'Uint16Array',
  'Int32Array',
  'Uint32Array',
  'Float16Array',
  'Float32Array',
  'Float64Array',
  'BigInt64Array',
  'BigUint64Array',
] as const

const ERROR_CLASSES = [
  'Error',
  'AggregateError',
  'EvalError',
  'RangeError',
  'ReferenceError',
  'SuppressedError',
  'SyntaxError',
  'TypeError',
  'URIError',
] as const

export type ViewClass = (typeof VIEW_CLASSES)[number]
export type ErrorClass = (typeof ERROR_CLASSES)[number]
type OtherClass = 'Object' | 'Array' | 'Date' | 'RegExp' | 'Map' | 'Set' | 'ArrayBuffer'
export type BuiltIn = OtherClass | ViewClass | ErrorClass

const names = new WeakMap<object, string>([[Buffer.prototype, 'Buffer']])
const prototypes = new Map<BuiltIn, object>([['Buffer', Buffer.prototype]])

/** The name of the class that has this prototype, if the class is built in, and otherwise ''. */
function nameOf(prototype: object): string {
  let name = names.get(prototype)
  if (name === undefined) {
    const owner: unknown = Object.getOwnPropertyDescriptor(prototype, 'constructor')?.value
    const isBuiltIn =
      typeof owner === 'function' &&
      owner.prototype === prototype &&
      Function.prototype.toString.call(owner).endsWith('{ [native code] }')
    names.set(prototype, (name = isBuiltIn ? owner.name : ''))
  }
  return name
}

/** Whether it is an object that inherits nothing, as parsers of query strings make. */
export function isBare(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null
  if (prototype === null || prototype === Object.prototype) return prototype === null
  return Object.getPrototypeOf(prototype) === null && Reflect.ownKeys(prototype).length === 0
}

/** An error's nearest built-in class. */
function errorClassOf(error: object): ErrorClass {
  for (let at: object | null = error; (at = Object.getPrototypeOf(at) as object | null);) {
    const name = nameOf(at) as ErrorClass
    if (ERROR_CLASSES.includes(name)) return name
  }
  return 'Error'
}

/** The class that an object is a direct instance of, if it is one that a value may hold. */
export function builtInOf(value: object): BuiltIn | undefined {
  const prototype = Object.getPrototypeOf(value) as object | null
  if (prototype === Object.prototype) return 'Object'
  if (prototype === Array.prototype && Array.isArray(value)) return 'Array'
  if (prototype === Buffer.prototype && ArrayBuffer.isView(value)) return 'Buffer'
  const name = prototype === null ? '' : nameOf(prototype)
  switch (name) {
    case 'Object':
      return name
    case 'Array':
      return Array.isArray(value) ? name : undefined
    case 'Date':
      return types.isDate(value) ? name : undefined
    case 'RegExp':
      return types.isRegExp(value) ? name : undefined
    case 'Map':
      return types.isMap(value) ? name : undefined
    case 'Set':
      return types.isSet(value) ? name : undefined
    case 'ArrayBuffer':
      return types.isArrayBuffer(value) ? name : undefined
  }
  if (ArrayBuffer.isView(value)) return VIEW_CLASSES.find((view) => view === name)
  if (Error.isError(value)) return errorClassOf(value)
  return isBare(value) && !Array.isArray(value) ? 'Object' : undefined
}

export function isErrorClass(name: unknown): name is ErrorClass {
  return ERROR_CLASSES.includes(name as ErrorClass)
}

/** The prototype that this realm gives to a class. */
export function prototypeOf(name: BuiltIn): object {
  return prototypes.get(name) ?? prototypes.getOrInsert(name, globalThis[name].prototype)
}

/** Every object in a value that has been decoded, once each. */
export function objectsIn(value: object): Set<object> {
  const found = new Set([value])
  const add = (part: unknown): void => {
    if (typeof part === 'object' && part !== null) found.add(part)
  }
  for (const object of found) {
    if (ArrayBuffer.isView(object)) continue
    if (types.isMap(object) || types.isSet(object)) {
      for (const key of object.keys()) add(key)
      for (const part of object.values()) add(part)
    } else if (Error.isError(object)) {
      for (const key of Object.getOwnPropertyNames(object)) add(Reflect.get(object, key))
    } else {
      for (const part of Object.values(object)) add(part)
    }
  }
  return found
}
