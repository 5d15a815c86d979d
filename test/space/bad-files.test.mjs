// Whatever is at a region's path, opening it gives a region or a coded error, and never a crash or a hang.
import { execFileSync } from 'node:child_process'
import * as fs from 'node:fs'
import * as fc from 'fast-check'
import { Region } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { BLOCK, extentsOf, fileWith, FORMATS, nodesOf, objectIn } from '../samples/index.mjs'
import { HEAP_OF_FORMAT, offsets, sampleBytes } from '../samples/index.mjs'
import * as support from '../support/index.mjs'

const { afterTest, isWindows, startProcess, tempDir, tempName, tempPath, tempRegion, thrownBy } =
  support

function expectRefusal(action, code, path) {
  const error = thrownBy(action)
  expect(error).toMatchObject({ name: 'RegionError', code: `ERR_SYNC_REGION_${code}`, path })
  return error
}

function expectUnchanged(path, bytes) {
  expect(fs.readFileSync(path).equals(bytes)).toBe(true)
}

function edited(edit, format) {
  const bytes = sampleBytes(format)
  edit(bytes)
  return bytes
}

describe('a file that is not a region', () => {
  test.for([
    ['a line of text', Buffer.from('12345\n')],
    ['a database', Buffer.from('SQLite format 3\0'.padEnd(500_000, 'x'))],
    ['zeros', Buffer.alloc(500_000)],
    ['the start of a signature', sampleBytes().subarray(0, 14)],
    ['a region whose line ends were converted', edited((bytes) => bytes.copyWithin(8, 9))],
  ])('is neither opened, reset nor removed: %s', ([, bytes]) => {
    const path = fileWith(bytes)
    const error = expectRefusal(() => Region.open(path), 'DAMAGED', path)
    expect(error.message).toContain('not a shmsync region')
    expectRefusal(() => Region.open(path, { resetIfUnused: true }), 'DAMAGED', path)
    expectRefusal(() => Region.remove(path), 'DAMAGED', path)
    expectUnchanged(path, bytes)
  })

  test('a directory is refused', () => {
    const path = tempDir()
    expectRefusal(() => Region.open(path), 'DAMAGED', path)
    expectRefusal(() => Region.remove(path), 'DAMAGED', path)
    expect(fs.readdirSync(path)).toEqual([])
  })

  test.skipIf(isWindows)('a FIFO is refused without waiting for its other end', () => {
    const path = tempPath()
    execFileSync('mkfifo', [path])
    expectRefusal(() => Region.open(path), 'DAMAGED', path)
    expectRefusal(() => Region.remove(path), 'DAMAGED', path)
    expect(fs.statSync(path).isFIFO()).toBe(true)
  })

  test('an empty file becomes a region', () => {
    expect(tempRegion(fileWith('')).mutex('m').tryLock()).toBe(true)
  })
})

describe.skipIf(isWindows)("something planted at a name's place", () => {
  function placeOfNewName() {
    const name = tempName()
    const region = Region.open(name)
    region.close()
    Region.remove(name)
    afterTest(() => fs.rmSync(region.path, { force: true }))
    return { name, path: region.path }
  }

  function expectUnsafe(name, path) {
    for (const way of [name, path]) {
      expectRefusal(() => Region.open(way), 'UNSAFE', path)
      expectRefusal(() => Region.open(way, { resetIfUnused: true }), 'UNSAFE', path)
      expectRefusal(() => Region.remove(way), 'UNSAFE', path)
    }
  }

  test.for([
    ['an empty file', Buffer.alloc(0)],
    ['a region', sampleBytes()],
  ])('a link to %s is not followed', ([, bytes]) => {
    const { name, path } = placeOfNewName()
    const target = fileWith(bytes)
    fs.symlinkSync(target, path)
    expectUnsafe(name, path)
    expectUnchanged(target, bytes)
  })

  test('a link to nothing creates nothing', () => {
    const { name, path } = placeOfNewName()
    const target = tempPath()
    fs.symlinkSync(target, path)
    expectUnsafe(name, path)
    expect(fs.existsSync(target)).toBe(false)
  })

  test("another user's region is not used", ({ skip }) => {
    skip(process.getuid() !== 0, 'only root can give a file to another user')
    const { name, path } = placeOfNewName()
    fs.writeFileSync(path, sampleBytes(), { mode: 0o666 })
    fs.chownSync(path, 65534, 65534)
    expectUnsafe(name, path)
    expectUnchanged(path, sampleBytes())
  })
})

describe('a damaged region', () => {
  const FAR = 0xffff_fff0
  const first = (bytes, table) => nodesOf(bytes, table)[0]
  const loop = (table, next) => (bytes) =>
    bytes.writeUInt32LE(first(bytes, table) / BLOCK, first(bytes, table) + next)
  const inEntry = (name, field, value) => (bytes) =>
    bytes.writeUInt32LE(value, objectIn(bytes, name).entry + field)

  test('a newer format is refused, with both versions', () => {
    const bytes = edited((sample) => sample.writeUInt32LE(3, offsets.version))
    const path = fileWith(bytes)
    const { message } = expectRefusal(() => Region.open(path), 'VERSION', path)
    expect(message).toMatch(/version 3.*up to 2/)
    expectUnchanged(path, bytes)
  })

  test.for([
    ['a feature', (bytes) => bytes.writeUInt32LE(1 << 9, offsets.features), /feature of a later/],
    ['a kind', (bytes) => bytes.writeUInt16LE(99, objectIn(bytes, 'group').entry + 8), /kind 99/],
  ])('%s of a later release is refused, and not taken for damage', ([, edit, problem]) => {
    const bytes = edited(edit)
    const path = fileWith(bytes)
    expect(expectRefusal(() => Region.open(path), 'VERSION', path).message).toMatch(problem)
    expectUnchanged(path, bytes)
  })

  const damagesTo = (format, changed = (edit) => edited(edit, format)) =>
    [
      ['cut after its nonce', sampleBytes(format).subarray(0, 25)],
      ['cut in its tables', sampleBytes(format).subarray(0, offsets.names)],
      ['cut in its objects', sampleBytes(format).subarray(0, HEAP_OF_FORMAT[format] + 1000)],
      ['with a heap that ends past the file', changed((it) => it.writeUInt32LE(FAR, offsets.top))],
      [
        'with a heap that ends among its objects',
        changed((it) => it.writeUInt32LE(3, offsets.top)),
      ],
      ['with a link past the file', changed((it) => it.writeUInt32LE(FAR, offsets.names))],
      ['with a link into its header', changed((it) => it.writeUInt32LE(1, offsets.records))],
      ['with a loop of names', changed(loop('names', 0))],
      ['with a loop of records', changed(loop('records', 8))],
      ['with a lock past the file', changed(inEntry('mutex killed', 4, FAR))],
      ['with an array over its locks', changed(inEntry('floats', 16, 1024))],
    ].map(([what, bytes]) => [format, what, bytes])

  test.for(FORMATS.flatMap((format) => damagesTo(format)))(
    'is refused and left as it was, until it is reset: format %i, %s',
    ([, , bytes]) => {
      const path = fileWith(bytes)
      expectRefusal(() => Region.open(path), 'DAMAGED', path)
      expectUnchanged(path, bytes)
      expect(tempRegion(path, { resetIfUnused: true }).inspect().objects).toEqual([])
    },
  )

  const inCell = (name, field, value) => (bytes) =>
    bytes.writeUInt32LE(value, objectIn(bytes, name).cell + field)
  const extentOf = (bytes, name) =>
    extentsOf(bytes).find(({ owner }) => owner * BLOCK === objectIn(bytes, name).cell)
  const load = (name) => (region) => region.value(name).load()

  test.for([
    {
      what: 'a value that is not JSON',
      edit: (bytes) => bytes.write('?', bytes.indexOf('{"list"')),
      use: load('value'),
    },
    {
      what: 'a value with an impossible number of stores',
      edit: inCell('value', 68, FAR),
      use: load('value'),
    },
    {
      what: 'a value whose block has been made longer',
      edit: (bytes) => bytes.writeUInt32LE(4000, extentOf(bytes, 'large value').at + 16),
      use: load('large value'),
    },
    {
      what: 'a channel whose segment is lost',
      edit: inCell('channel', 192, FAR),
      use: (region) => region.channel('channel').receive(),
    },
    {
      what: 'an array longer than its bytes',
      edit: inEntry('floats', 28, 1000),
      use: (region) => region.array('floats', Float64Array, 1000),
    },
  ])('refuses the use of $what, and serves its other objects', ({ edit, use }) => {
    const region = tempRegion(fileWith(edited(edit)))
    expectRefusal(() => use(region), 'DAMAGED', region.path)
    expect(region.waitGroup('group').count).toBe(2)
  })

  /** Runs in a process of its own. Counts the codes of the errors, and gives others whole. */
  async function useDamagedCopies({ Region, require }, path, good, damages) {
    const outcomes = {}
    const attempt = async (action) => {
      let outcome = 'worked'
      try {
        await action()
      } catch (error) {
        outcome = error.code?.startsWith('ERR_SYNC_') ? error.code : error.stack
      }
      outcomes[outcome] = (outcomes[outcome] ?? 0) + 1
    }
    const now = { timeout: 0 }
    const pass = (lock) => lock.withLock(() => {}, { ...now, recover: 'ignore' })
    const uses = [
      (it) => JSON.stringify(it.inspect()),
      (it) => it.array('floats', Float64Array, 3).fill(7),
      (it) => pass(it.mutex('mutex left')),
      (it) => pass(it.mutex('mutex killed')),
      (it) => pass(it.mutex('a new one')),
      (it) => pass(it.rwMutex('written').rlocker()),
      (it) => pass(it.rwMutex('read')),
      (it) => pass(it.keyedMutex('keys').locker('left')),
      (it) => pass(it.keyedMutex('keys').locker('killed 🔑')),
      (it) => it.semaphore('semaphore', 3).withPermitAsync(() => {}, now),
      (it) => it.waitGroup('group killed').waitAsync(now),
      (it) => it.waitGroup('group').reset(),
      (it) => it.once('once failed').do(() => {}, now),
      (it) => it.once('once killed').doAsync(() => {}, now),
      (it) => it.cond('cond', it.mutex('mutex killed')).broadcast(),
      (it) => it.value('value').update(() => 1, now),
      (it) => it.channel('channel').receive(now),
      (it) => it.channel('channel awaited').send(1, now),
      (it) => Array.from({ length: 7 }, () => it.channel('values').tryReceive()),
      (it) => it.channel('jobs').withMessage(() => {}, now),
      (it) => it.value('large value').update(() => 'x'.repeat(9000), now),
      (it) => it.map('map').set('key 1', 'x'.repeat(9000), now).get('über 🔑'),
      (it) => ['map', 'values', 'floats'].map((name) => it.delete(name)),
      (it) => JSON.stringify(it.inspect()),
      (it) => it.close(),
    ]
    for (const [index, edits] of damages.entries()) {
      const bytes = Buffer.from(good)
      for (const [at, word] of edits) bytes.writeUInt32LE(word, at)
      require('node:fs').writeFileSync(path + index, bytes)
      await attempt(async () => {
        const region = Region.open(path + index)
        for (const use of uses) await attempt(() => use(region))
      })
      if (process.platform !== 'win32') require('node:fs').rmSync(path + index)
    }
    return outcomes
  }

  test.for(FORMATS)(
    'of format %i gives only coded errors, whichever words are changed',
    async (format) => {
      const good = sampleBytes(format)
      const inUse = []
      for (let at = offsets.top; at < good.length - 8; at += 4) {
        const word = good.readBigUInt64LE(at)
        // Long runs of one value would take most of the edits.
        if (word !== 0n && word !== good.readBigUInt64LE(at - 12)) inUse.push(at, at + 8)
      }
      const firstBlock = HEAP_OF_FORMAT[format] / BLOCK
      const word = fc.oneof(
        fc.nat(16),
        fc.nat(2 ** 32 - 1),
        fc.integer({ min: firstBlock, max: firstBlock + good.readUInt32LE(offsets.top) }),
        fc.constantFrom(...inUse).map((at) => good.readUInt32LE(at)),
      )
      const edits = fc.array(fc.tuple(fc.constantFrom(...inUse), word), {
        minLength: 1,
        maxLength: 3,
      })
      const numRuns = Number(process.env.SHMSYNC_TEST_DAMAGES ?? 200)
      const damages = await fc.sample(edits, { seed: 1, numRuns, unbiased: true })

      const outcomes = await startProcess().run(useDamagedCopies, tempPath(), good, damages)
      expect(Object.keys(outcomes).filter((it) => !/^(worked|ERR_SYNC_\w+)$/.test(it))).toEqual([])
      expect(outcomes.worked).toBeGreaterThan(numRuns)
      expect(outcomes.ERR_SYNC_REGION_DAMAGED).toBeGreaterThan(0)
    },
  )
})
