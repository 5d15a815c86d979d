// The two serialisers for values that are more than JSON. This file is bundled apart, with msgpackr,
// and loaded when the first such value is met.
import { Buffer } from 'node:buffer'
import { DefaultSerializer, Deserializer } from 'node:v8'
import { Packr } from 'msgpackr'
import { builtInOf, isErrorClass, objectsIn, prototypeOf, VIEW_CLASSES } from './built-ins'
import type { ViewClass } from './built-ins'
import type { Supplement } from './survey'

// An object is written as a record, so that a map is a Map. Each value defines its own records.
const packr = new Packr({ useRecords: true, moreTypes: true, copyBuffers: true })

export function pack(value: unknown): Uint8Array {
  return packr.pack(value)
}

export function unpack(bytes: Buffer, length: number): unknown {
  return packr.unpack(bytes, length)
}

// V8 would write the whole buffer behind a view, which for a Buffer is a pool of other data. So a
// view is written as its class, its length and its own bytes.
class Writer extends DefaultSerializer {
  _writeHostObject(view: ArrayBufferView): void {
    this.writeUint32(VIEW_CLASSES.indexOf(builtInOf(view) as ViewClass))
    this.writeUint32(view.byteLength)
    if (view.byteLength > 0) this.writeRawBytes(view as Uint8Array)
  }
}

class Reader extends Deserializer {
  _readHostObject(): ArrayBufferView {
    const name = VIEW_CLASSES[this.readUint32()]!
    const bytes = this.readRawBytes(this.readUint32())
    if (name === 'Buffer') return Buffer.from(bytes)
    const View: new (buffer: ArrayBuffer) => ArrayBufferView = globalThis[name]
    return new View(new Uint8Array(bytes).buffer)
  }
}

export function serialize(value: unknown, supplements: Supplement[]): Uint8Array {
  const writer = new Writer()
  writer.writeHeader()
  writer.writeValue([value, supplements])
  return writer.releaseBuffer()
}

function restore(supplement: Supplement): void {
  if (supplement[1] === 'bare') {
    Object.setPrototypeOf(supplement[0], null)
  } else if (supplement[1] === 'lastIndex') {
    supplement[0].lastIndex = supplement[2] as number
  } else {
    const [error, builtIn, fields] = supplement
    if (!isErrorClass(builtIn)) throw new TypeError('it names no class of error')
    Object.setPrototypeOf(error, prototypeOf(builtIn))
    for (const [key, value, enumerable] of fields)
      Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true })
  }
}

export function deserialize(bytes: Buffer, length: number): unknown {
  const reader = new Reader(bytes.subarray(0, length))
  reader.readHeader()
  const whole = reader.readValue() as [unknown, Supplement[]]
  // V8 makes objects of Node's own realm, which under Jest is not the caller's.
  if (Object.getPrototypeOf(whole) !== Array.prototype) {
    for (const object of objectsIn(whole))
      Object.setPrototypeOf(object, prototypeOf(builtInOf(object)!))
  }
  for (const supplement of whole[1]) restore(supplement)
  return whole[0]
}
