// The walk over a value that is more than JSON. It refuses what cannot arrive as it was, says where
// that is, and finds out which serialiser the value needs.
import { types } from 'node:util'
import { quote, show } from '../base/text'
import { builtInOf, isBare, isErrorClass, prototypeOf } from './built-ins'
import type { BuiltIn, ErrorClass } from './built-ins'
import { isDense, MAX_DEPTH, Seen, symbolKeyOf } from './json-tree'

export type ErrorField = [key: string, value: unknown, isEnumerable: boolean]

/** What V8's serialiser leaves out of an object. It is stored beside the value. */
export type Supplement =
  | [object: object, what: 'bare']
  | [object: RegExp, what: 'lastIndex', lastIndex: unknown]
  | [object: Error, what: ErrorClass, fields: ErrorField[]]

/** Past this, a value needs much stack to read. native/binding/transfer.cc allows for it. */
const SHALLOW_DEPTH = 32
/** Past this, MessagePack would keep a large buffer after writing. */
const MAX_PACKED_BYTES = 1 << 18
/** Dates from 1970 up to this time come back from MessagePack to the millisecond. */
const MAX_PACKED_TIME = 2 ** 32 * 1000
const BYTE_ORDER_MARK = 0xfeff
/** The properties of an error that are carried although they are hidden or inherited. */
const ERROR_KEYS = ['name', 'message', 'stack', 'cause', 'code', 'errors', 'error', 'suppressed']
const STEPS_SHOWN = 12

/** Why a value is refused. The walk adds the path as it unwinds, so a good value pays nothing. */
export class Refusal {
  readonly reason: string
  readonly #steps: string[] = []

  constructor(reason: string) {
    this.reason = reason
  }

  within(step: string): this {
    this.#steps.push(step)
    return this
  }

  get path(): string {
    const shown = this.#steps.slice(-STEPS_SHOWN).reverse().join('')
    return `value${shown}${this.#steps.length > STEPS_SHOWN ? '…' : ''}`
  }
}

function fieldsOf(error: Error, builtIn: ErrorClass): ErrorField[] {
  const enumerable = Object.keys(error)
  const hidden = ERROR_KEYS.filter((key) => {
    const value: unknown = Reflect.get(error, key)
    if (enumerable.includes(key) || (key === 'stack' && typeof value === 'string')) return false
    return Object.hasOwn(error, key) || value !== Reflect.get(prototypeOf(builtIn), key)
  })
  return [...enumerable, ...hidden].map((key, index) => [
    key,
    Reflect.get(error, key),
    index < enumerable.length,
  ])
}

export class Survey {
  /** Whether MessagePack, which is much the quicker, gives the value back exactly. */
  isPackable = true
  isDeep = false
  /** No more than the value will need. The walk ends early once this is over `maxBytes`. */
  leastBytes = 0
  readonly supplements: Supplement[] = []
  readonly refusal: Refusal | undefined
  readonly #maxBytes: number
  readonly #seen = new Seen()

  constructor(value: unknown, maxBytes: number) {
    this.#maxBytes = maxBytes
    this.refusal = this.#visit(value, 0)
    if (this.isDeep || this.leastBytes > MAX_PACKED_BYTES) this.isPackable = false
  }

  #visit(value: unknown, depth: number): Refusal | undefined {
    if (++this.leastBytes > this.#maxBytes) return undefined
    if (typeof value === 'object') return value === null ? undefined : this.#object(value, depth)
    if (typeof value === 'string') this.#text(value)
    else if (typeof value === 'number') this.isPackable &&= !Object.is(value, -0)
    else if (typeof value === 'bigint') this.isPackable &&= BigInt.asIntN(64, value) === value
    else if (typeof value === 'function' || typeof value === 'symbol')
      return new Refusal(`is a ${typeof value}: ${show(value)}`)
    return undefined
  }

  #text(text: string): void {
    this.leastBytes += text.length
    this.isPackable &&= text.isWellFormed() && text.charCodeAt(0) !== BYTE_ORDER_MARK
  }

  #object(object: object, depth: number): Refusal | undefined {
    if (!this.#seen.add(object)) {
      this.isPackable = false
      return undefined
    }
    if (depth === MAX_DEPTH) return new Refusal(`is nested more than ${MAX_DEPTH} deep`)
    this.isDeep ||= depth >= SHALLOW_DEPTH
    if (types.isProxy(object)) return new Refusal('is a Proxy')
    const builtIn = builtInOf(object)
    if (builtIn === undefined)
      return new Refusal(`is an instance of a class, and would lose its methods: ${show(object)}`)
    if (isErrorClass(builtIn)) return this.#error(object as Error, builtIn, depth + 1)
    this.isPackable &&= Object.getPrototypeOf(object) === prototypeOf(builtIn)

    if (ArrayBuffer.isView(object)) {
      this.leastBytes += object.byteLength
      this.isPackable &&= builtIn !== 'Float16Array' && builtIn !== 'DataView'
      return undefined
    }
    if (builtIn === 'Object' || builtIn === 'Array') return this.#container(object, depth + 1)
    const extra = Reflect.ownKeys(object).find((key) => builtIn !== 'RegExp' || key !== 'lastIndex')
    if (extra !== undefined)
      return new Refusal(`would lose the property ${show(extra)}, which no ${builtIn} has`)
    return this.#contents(object, builtIn, depth + 1)
  }

  #container(object: object, depth: number): Refusal | undefined {
    const symbol = symbolKeyOf(object)
    if (symbol !== undefined) return new Refusal(`has a symbol for a key: ${show(symbol)}`)
    this.isPackable &&= !('toJSON' in object)
    if (Array.isArray(object)) {
      if (isDense(object)) return this.#each(object, '', depth)
      this.isPackable = false
    } else if (isBare(object)) {
      this.supplements.push([object, 'bare'])
    }
    const isArray = Array.isArray(object)
    for (const key of Object.keys(object)) {
      if (!isArray) this.#text(key)
      // MessagePack's library goes by `constructor`, and renames `__proto__`.
      this.isPackable &&= !Object.hasOwn(Object.prototype, key)
      const refusal = this.#visit((object as Record<string, unknown>)[key], depth)
      if (refusal) return refusal.within(`[${quote(key)}]`)
    }
    return undefined
  }

  #each(parts: Iterable<unknown>, source: string, depth: number): Refusal | undefined {
    let index = 0
    for (const part of parts) {
      const refusal = this.#visit(part, depth)
      if (refusal) return refusal.within(`${source}[${index}]`)
      index++
    }
    return undefined
  }

  #contents(object: object, builtIn: BuiltIn, depth: number): Refusal | undefined {
    switch (builtIn) {
      case 'Date': {
        const time = (object as Date).getTime()
        this.isPackable &&= time >= 0 && time < MAX_PACKED_TIME
        return undefined
      }
      case 'Set':
        return this.#each(object as Set<unknown>, '.values()', depth)
      case 'Map': {
        let index = 0
        for (const [key, part] of object as Map<unknown, unknown>) {
          const refusal =
            this.#visit(key, depth)?.within(`.keys()[${index}]`) ??
            this.#visit(part, depth)?.within(`.get(${show(key)})`)
          if (refusal) return refusal
          index++
        }
        return undefined
      }
      case 'RegExp': {
        const { lastIndex } = object as RegExp
        this.isPackable = false
        if (lastIndex !== 0) this.supplements.push([object as RegExp, 'lastIndex', lastIndex])
        return this.#visit(lastIndex, depth)?.within('.lastIndex')
      }
      default: {
        const buffer = object as ArrayBuffer
        this.isPackable = false
        this.leastBytes += buffer.byteLength
        return buffer.detached ? new Refusal('is a detached ArrayBuffer') : undefined
      }
    }
  }

  #error(error: Error, builtIn: ErrorClass, depth: number): Refusal | undefined {
    const fields = fieldsOf(error, builtIn)
    this.isPackable = false
    this.supplements.push([error, builtIn, fields])
    for (const [key, part] of fields) {
      const refusal = this.#visit(part, depth)
      if (refusal) return refusal.within(`[${quote(key)}]`)
    }
    return undefined
  }
}
