// The two kinds of space, each with the kind of peer that it is meant for.
//
//   make(inRegion, inMemory)   the result of inRegion(a new region), or of inMemory()
//   start(options?)            a peer
//   cells(length)              zeroed shared integers; a peer opens them with `cells(it.handle)`

import { startProcess, startWorker } from './peers.mjs'
import { tempRegion } from './temp.mjs'

export const threads = {
  name: 'threads',
  make: (_inRegion, inMemory) => inMemory(),
  start: startWorker,
  cells(length) {
    const buffer = new SharedArrayBuffer(length * Int32Array.BYTES_PER_ELEMENT)
    return Object.assign(new Int32Array(buffer), { handle: { buffer } })
  },
}

export const processes = {
  name: 'processes',
  make: (inRegion) => inRegion(tempRegion()),
  start: startProcess,
  cells(length) {
    const region = tempRegion()
    const handle = { path: region.path, length }
    return Object.assign(region.array('cells', Int32Array, length), { handle })
  },
}

export const spaces = [threads, processes]
