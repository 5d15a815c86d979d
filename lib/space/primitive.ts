import { inspect } from 'node:util'
import type { InspectContext } from 'node:util'
import { labelOf } from './local'
import type { Cell, Place } from './local'
import { checkOpen } from './member'
import type { Scope } from './member'
import { holdersOf, inspectCell } from '../diagnostics/inspection'
import type { PrimitiveSnapshot, ThreadInfo } from '../base/snapshots'

const SEND_HANDLE =
  'a shmsync primitive cannot be copied: send its .handle, and pass that to from()'
const UNCLONABLE = Symbol(SEND_HANDLE)

/** An object that stands for something in shared memory. To share it, send its `handle`. */
export abstract class Primitive {
  /** @internal A structured clone fails on a symbol, and its error shows the description. */
  readonly unclonable: symbol
  /** @internal */
  readonly cell: Cell
  /** @internal */
  readonly scope: Scope

  /** @internal */
  constructor(place: Place) {
    this.unclonable = UNCLONABLE
    this.cell = place.cell
    this.scope = place.scope
  }

  /** @internal What messages call it. */
  get label(): string {
    return labelOf(this.cell)
  }

  /** @internal The key that it is for, if it is one lock of a KeyedMutex. */
  get key(): string | undefined {
    return undefined
  }

  /** @internal */
  snapshot<Snapshot extends PrimitiveSnapshot>(): Snapshot {
    checkOpen(this.scope)
    return inspectCell(this.cell)
  }

  /** @internal */
  holders(): ThreadInfo[] {
    return holdersOf(inspectCell(this.cell))
  }

  /** @internal */
  toJSON(): never {
    throw new TypeError(`${this.label}: ${SEND_HANDLE}`)
  }

  /** @internal */
  [inspect.custom](depth: number, options: InspectContext): string {
    if (this.scope.closed || depth < 0)
      return `[${this.label}${this.scope.closed ? ', closed' : ''}]`
    const { kind: _kind, name: _name, ...state } = inspectCell(this.cell)
    return `${this.label} ${inspect(state, { ...options, depth: depth + 1 })}`
  }
}
