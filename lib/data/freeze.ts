// Freezing a decoded value, so that one copy can serve every reader.
import { builtInOf, objectsIn } from './built-ins'

type Leaf = Date | RegExp | Error | ArrayBuffer | ArrayBufferView

/** A value that must not be changed, at any depth. */
export type DeepReadonly<T> = unknown extends T
  ? T
  : T extends string | number | bigint | boolean | Leaf
    ? T extends Error
      ? 'stack' extends keyof T
        ? T
        : { readonly [Key in keyof T]: DeepReadonly<T[Key]> }
      : T
    : T extends ReadonlyMap<infer Key, infer Value>
      ? ReadonlyMap<DeepReadonly<Key>, DeepReadonly<Value>>
      : T extends ReadonlySet<infer Value>
        ? ReadonlySet<DeepReadonly<Value>>
        : { readonly [Key in keyof T]: DeepReadonly<T[Key]> }

function isFreezable(object: object): boolean {
  const builtIn = builtInOf(object)
  return builtIn === 'Object' || builtIn === 'Array'
}

/**
 * Freezes the plain objects and arrays of a value that has just been decoded. True if it holds
 * nothing else. A Date, a Map or bytes can change even when frozen, so a value that holds one must
 * be decoded afresh for each reader. `isJson` spares the checks that what JSON has made would pass.
 */
export function freeze(value: unknown, isJson = false): boolean {
  if (typeof value !== 'object' || value === null) return true
  const pending = [value]
  for (let object; (object = pending.pop()) !== undefined;) {
    if (!isJson && !isFreezable(object)) {
      for (const part of objectsIn(value)) if (isFreezable(part)) Object.freeze(part)
      return false
    }
    if (!isJson && Object.isFrozen(object)) continue // it has been met before
    for (const part of Object.values(Object.freeze(object)) as unknown[])
      if (typeof part === 'object' && part !== null) pending.push(part)
  }
  return true
}
