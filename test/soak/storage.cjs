// Moves that put values of mixed sizes through the allocator, and resize and delete what holds them.
const assert = require('node:assert/strict')
const { readFileSync } = require('node:fs')
const { auditStorage } = require('../samples/files.mjs')

const LARGEST = 64 << 10
const RENEWALS = 100

/** As many of each order of magnitude. Every byte tells the length. */
function newParcel(random) {
  const length = 1 + random.below(LARGEST >> random.below(12))
  return Buffer.alloc(length, length % 251)
}

function checkParcel(parcel) {
  const { length } = parcel
  assert(Buffer.alloc(length, length % 251).equals(parcel), `a parcel of ${length} was torn`)
}

function unlessDeleted(action) {
  try {
    action()
  } catch (error) {
    if (!/^ERR_SYNC_REGION_(REMOVED|IN_USE)$/.test(error.code)) throw error
  }
}

const blobIn = (region) => region.value('blob', { initial: '' })

const storageMoves = {
  *blob({ region, random }) {
    checkParcel(Buffer.from(blobIn(region).load(), 'latin1'))
    yield blobIn(region).store(newParcel(random).toString('latin1'))
  },

  *parcels({ region, random }) {
    yield unlessDeleted(() => {
      const channel = region.channel('parcels', { capacity: 1 + random.below(8), resize: true })
      channel.trySend(newParcel(random))
      if (random.oneIn(2)) checkParcel(channel.tryReceive() ?? Buffer.alloc(0))
    })
  },

  // A deleted object keeps its cell, so there are only so many.
  *renew(turn) {
    const { region, world } = turn
    if (world.label !== 'region' || world.count('renewals') >= turn.stage(RENEWALS)) return
    world.count('renewals', 1)
    yield unlessDeleted(() => region.delete('parcels'))
  },
}

/** At rest, the books must balance, and a value has one block and no more than two small spares. */
function checkStorage(region) {
  const parcel = Buffer.alloc(251 * 64, 0)
  blobIn(region).store(parcel.toString('latin1'))
  const stored = auditStorage(readFileSync(region.path)).bytesOf('blob')
  assert(stored <= parcel.length + 2 * 4096, `a value has leaked: it has ${stored} bytes`)
}

module.exports = { checkStorage, storageMoves }
