// Finding, making, resetting and removing a region's file.

import * as fs from 'node:fs'
import { basename, dirname, join, sep } from 'node:path'
import { pathToFileURL } from 'node:url'
import { Region, RegionError } from 'shmsync'
import { describe, expect, test } from 'vitest'
import {
  afterTest,
  isLinux,
  isWindows,
  startProcess,
  startWorker,
  tempDir,
  tempName,
  tempPath,
  tempRegion,
  thrownBy,
} from '../support/index.mjs'
import { coded } from '../support/stage.mjs'

const counter = (region) => region.array('counter', Int32Array, 1)
const modeOf = (path) => fs.statSync(path).mode & 0o777

/** Leaves a closed region whose counter is 7. */
function leaveRegion(nameOrPath = tempPath()) {
  const region = Region.open(nameOrPath)
  counter(region)[0] = 7
  region.close()
  return nameOrPath
}

/** Has `peer` open the region and keep it open. Resolves to its path and counter. */
const openIn = (peer, nameOrPath) =>
  peer.run(({ Region, state }, target) => {
    state.region = Region.open(target)
    return { path: state.region.path, count: state.region.array('counter', Int32Array, 1)[0] }
  }, nameOrPath)

describe('a name', () => {
  test.for(['orders', 'My_App-2', '2024', '-dash', '_'])('may begin with %s', (prefix) => {
    const name = tempName(prefix)
    const { path } = tempRegion(name)
    expect(fs.existsSync(path)).toBe(true)
    if (isLinux) expect(path).toBe(`/dev/shm/shmsync-${process.getuid()}-${name}`)
  })

  test('is one region whatever the environment and the working directory', async () => {
    const name = tempName()
    const region = tempRegion(name)
    counter(region)[0] = 7
    const elsewhere = tempDir()
    const variables = ['HOME', 'TMPDIR', 'TMP', 'TEMP', 'XDG_RUNTIME_DIR', 'USER', 'LOCALAPPDATA']
    const env = Object.fromEntries(variables.map((variable) => [variable, elsewhere]))
    const peer = startProcess({ cwd: elsewhere, env })
    expect(await openIn(peer, name)).toEqual({ path: region.path, count: 7 })
    expect(fs.readdirSync(elsewhere)).toEqual([])
  })

  test('and its path are the same region', () => {
    const region = tempRegion(tempName())
    region.mutex('lock').lock()
    expect(tempRegion(region.path).mutex('lock').tryLock()).toBe(false)
    region.mutex('lock').unlock()
  })

  test('with a dot is ambiguous, and the error shows how to write a path', () => {
    for (const call of [() => Region.open('app.lock'), () => Region.remove('app.lock')]) {
      const error = thrownBy(call)
      expect([TypeError, RangeError]).toContain(error.constructor)
      expect(error.message).toMatch(/ambiguous/)
      expect(error.message).toContain('./app.lock')
    }
    expect(fs.existsSync('app.lock')).toBe(false)
  })

  test.for([
    '',
    ' ',
    '.',
    '..',
    '~',
    'my app',
    'orders\n',
    'app:orders',
    'a\0b',
    '$HOME',
    'x'.repeat(300),
    undefined,
    null,
    42,
    {},
  ])('cannot be %j', (name) => {
    for (const call of [() => Region.open(name), () => Region.remove(name)]) {
      const error = thrownBy(call)
      expect([TypeError, RangeError], String(error)).toContain(error.constructor)
      expect(error.message).toMatch(/name|path/)
    }
  })
})

describe('a path', () => {
  test.for(['app.lock', 'with space', 'données 注文 🔒', '-rf', "it's $(here) %s;", '.hidden'])(
    'may end in %s',
    async (file) => {
      const path = leaveRegion(tempPath(file))
      expect(await openIn(startWorker(), path)).toEqual({ path, count: 7 })
      expect(fs.readdirSync(dirname(path))).toEqual([file])
    },
  )

  test('that is relative is fixed when it is opened', async () => {
    const path = leaveRegion(tempPath('app.lock'))
    const peer = startProcess({ cwd: dirname(path) })
    for (const spelling of ['./app.lock', `../${basename(dirname(path))}/app.lock`, './/app.lock'])
      expect(await openIn(peer, spelling)).toEqual({ path, count: 7 })
    const handle = await peer.run(({ state }, elsewhere) => {
      process.chdir(elsewhere)
      state.region.array('large', Uint8Array, 4 << 20)
      state.region.mutex('lock').lock()
      return state.region.mutex('lock').handle
    }, tempDir())
    expect(await startWorker().run(({ Mutex }, h) => Mutex.from(h).tryLock(), handle)).toBe(false)
  })

  test('through a linked folder is the same region, to this thread too', () => {
    const region = tempRegion()
    const link = tempPath('link')
    fs.symlinkSync(dirname(region.path), link, 'junction')
    const other = tempRegion(join(link, basename(region.path)))
    region.mutex('lock').lock()
    expect(() => other.mutex('lock').lock({ timeout: 1000 })).toThrow(coded('DEADLOCK'))
    other.mutex('lock').unlock()
  })

  test('may be a file: URL, or the text of one', () => {
    const path = tempPath('données 100% #1')
    const url = pathToFileURL(path)
    leaveRegion(url)
    for (const spelling of [url, url.href]) {
      using region = Region.open(spelling)
      expect([region.path, counter(region)[0]]).toEqual([path, 7])
    }
    expect(Region.remove(url)).toBe(true)
    expect(() => Region.open(new URL('data:,orders'))).toThrow(/not a region's path.*file/)
  })

  test('with a null byte is refused, not cut short', () => {
    const path = tempPath()
    expect([TypeError, RangeError]).toContain(thrownBy(() => Region.open(`${path}\0x`)).constructor)
    expect(fs.existsSync(path)).toBe(false)
  })

  test('in a missing folder is refused by name, and no folder is made', () => {
    const dir = tempDir()
    const path = join(dir, 'missing', 'region')
    const error = thrownBy(() => Region.open(path))
    expect(error).toBeInstanceOf(RegionError)
    expect(error.code).toBe('ERR_SYNC_REGION_ACCESS')
    expect(error.message).toContain(path)
    expect(fs.readdirSync(dir)).toEqual([])
  })

  test('of a folder is refused', () => {
    const dir = tempDir()
    for (const call of ['open', 'remove']) {
      expect(() => Region[call](dir)).toThrow(RegionError)
      expect(() => Region[call](dir + sep)).toThrow(/directory/)
    }
    expect(fs.readdirSync(dir)).toEqual([])
  })

  test.skipIf(isWindows)('in a read-only folder is refused', async () => {
    const dir = tempDir()
    fs.chmodSync(dir, 0o555)
    const attempt = startProcess().run(
      ({ Region }, path) => {
        // Root may write anywhere.
        if (process.getuid() === 0) process.setuid(65534)
        Region.open(path)
      },
      join(dir, 'region'),
    )
    await expect(attempt).rejects.toEqual(coded('REGION_ACCESS'))
    expect(fs.readdirSync(dir)).toEqual([])
  })
})

test.for([
  [{ resetIfUnsued: true }, 'resetIfUnsued'],
  [{ size: 4096 }, 'size'],
  [{ resetIfUnused: 'false' }, 'resetIfUnused'],
  [{ mode: 'rw' }, 'mode'],
  [{ mode: -1 }, 'mode'],
  [{ mode: 0.5 }, 'mode'],
  [0o600, 'options'],
])('the options %j are refused, and no file is made', ([options, cause]) => {
  const path = tempPath()
  const error = thrownBy(() => Region.open(path, options))
  expect([TypeError, RangeError]).toContain(error.constructor)
  expect(error.message).toContain(cause)
  expect(fs.existsSync(path)).toBe(false)
})

describe('the file', () => {
  test('of an empty region takes at most 1 MiB', () => {
    expect(fs.statSync(tempRegion().path).size).toBeLessThanOrEqual(1 << 20)
  })

  test.skipIf(isWindows)(
    'is private, unless `mode` says otherwise, whatever the umask',
    async () => {
      const peer = startProcess()
      const modeUnder = async (umask, options) => {
        const open = ({ Region }, path, umask, options) => {
          process.umask(umask)
          return Region.open(path, options).path
        }
        return modeOf(await peer.run(open, tempPath(), umask, options))
      }
      expect(await modeUnder(0, undefined)).toBe(0o600)
      expect(await modeUnder(0o022, { mode: 0o660 })).toBe(0o660)
    },
  )

  test('may be an empty one, which stays the same file', () => {
    const path = tempPath()
    fs.writeFileSync(path, '')
    const { ino } = fs.statSync(path)
    expect(counter(tempRegion(leaveRegion(path)))[0]).toBe(7)
    expect(fs.statSync(path).ino).toBe(ino)
  })

  test.for([
    ['a pid file', '4242\n'],
    ['a large document', '{"orders":[]}\n'.repeat(100_000)],
    ['data after a run of zeros', `${'\0'.repeat(8192)}precious`],
  ])('is refused and left untouched if it is %s', ([, content]) => {
    const path = tempPath()
    fs.writeFileSync(path, content)
    const calls = [
      () => Region.open(path),
      () => Region.open(path, { resetIfUnused: true }),
      () => Region.remove(path),
    ]
    for (const call of calls) {
      const error = thrownBy(call)
      expect(error).toEqual(coded('REGION_DAMAGED'))
      expect(error.message).toContain(path)
      expect(fs.readFileSync(path, 'latin1') === content).toBe(true)
    }
  })

  test('is refused and left untouched if it was cut short', () => {
    const path = leaveRegion()
    fs.truncateSync(path, fs.statSync(path).size >> 1)
    const before = fs.readFileSync(path)
    expect(() => Region.open(path)).toThrow(coded('REGION_DAMAGED'))
    expect(fs.readFileSync(path).equals(before)).toBe(true)
  })

  test('is made by whoever comes first, who need not stay', async () => {
    const path = tempPath()
    const peers = Array.from({ length: 4 }, () => startProcess())
    await Promise.all(peers.map((peer) => peer.run(({ Region }) => typeof Region)))
    const count = ({ Region }, path) => {
      const region = Region.open(path)
      const counter = region.array('counter', Int32Array, 1)
      return region.mutex('lock').withLock(() => ++counter[0])
    }
    const counts = await Promise.all(peers.map((peer) => peer.run(count, path)))
    expect(new Set(counts)).toEqual(new Set([1, 2, 3, 4]))
    await Promise.all(peers.map((peer) => peer.kill()))
    expect(counter(tempRegion(path))[0]).toBe(4)
  })

  test('keeps no lock stuck when all that is left is its bytes, as after a reboot', () => {
    const region = tempRegion()
    const copy = tempPath()
    region.mutex('lock').withLock(() => fs.copyFileSync(region.path, copy))
    const calls = []
    const mutex = tempRegion(copy).mutex('lock', { recover: (info) => void calls.push(info) })
    mutex.withLock(() => {}, { timeout: 30_000 })
    expect(calls).toMatchObject([{ pid: process.pid }])
  })

  test.skipIf(isWindows)('cannot be made again while a deleted one is in use', async () => {
    const path = tempPath()
    const user = startProcess()
    await openIn(user, path)
    fs.rmSync(path)
    for (const options of [{}, { resetIfUnused: true }])
      expect(() => Region.open(path, options)).toThrow(coded('REGION_REMOVED'))
    expect(fs.existsSync(path)).toBe(false)
    await expect(openIn(user, path)).rejects.toEqual(coded('REGION_REMOVED'))
    expect(await user.run(({ state }) => state.region.mutex('lock').withLock(() => 1))).toBe(1)

    await user.kill()
    expect(counter(tempRegion(path))[0]).toBe(0)
  })
})

describe('resetIfUnused', () => {
  const reset = { resetIfUnused: true }

  test('makes a region that is missing', () => {
    expect(counter(tempRegion(tempPath(), reset))[0]).toBe(0)
  })

  test('keeps what another process has open, and starts afresh once it is dead', async () => {
    const path = leaveRegion()
    const user = startProcess()
    await openIn(user, path)
    await user.run(({ state }) => state.region.mutex('lock').lock())
    const joined = Region.open(path, reset)
    expect(counter(joined)[0]).toBe(7)
    joined.close()

    await user.kill()
    const fresh = tempRegion(path, reset)
    expect(counter(fresh)[0]).toBe(0)
    expect(fresh.mutex('lock').inspect().abandoned).toBe(false)
  })

  test('keeps what this thread has open', () => {
    const path = leaveRegion()
    tempRegion(path)
    expect(counter(tempRegion(path, reset))[0]).toBe(7)
  })

  test('leaves an array of the earlier region usable, and apart from the new', () => {
    const path = tempPath()
    const earlier = Region.open(path)
    const array = earlier.array('large', Uint8Array, 4 << 20)
    earlier.close()
    const fresh = tempRegion(path, reset).array('large', Uint8Array, 4 << 20)
    array.fill(1)
    expect(fresh.includes(1)).toBe(false)
  })
})

describe('remove', () => {
  test.for([
    ['name', tempName],
    ['path', tempPath],
  ])('by %s deletes the file and its contents, and may be repeated', ([, make]) => {
    const target = leaveRegion(make())
    const region = Region.open(target)
    region.close()
    Region.remove(target)
    expect(fs.existsSync(region.path)).toBe(false)
    Region.remove(target)
    expect(counter(tempRegion(target))[0]).toBe(0)
  })

  test('refuses while this thread has the region open', () => {
    const region = tempRegion()
    expect(() => Region.remove(region.path)).toThrow(coded('REGION_IN_USE'))
    expect(fs.existsSync(region.path)).toBe(true)
  })

  test.for([
    ['process', startProcess],
    ['worker', startWorker],
  ])('refuses for as long as a %s that has it open lives', async ([, start]) => {
    const path = leaveRegion()
    const user = start()
    await openIn(user, path)
    expect(() => Region.remove(path)).toThrow(coded('REGION_IN_USE'))
    await user.kill()
    Region.remove(path)
    expect(fs.existsSync(path)).toBe(false)
  })

  test('refuses while a thread that was only sent a handle lives', async () => {
    const region = tempRegion()
    const user = startWorker()
    await user.run(({ Mutex }, handle) => void Mutex.from(handle), region.mutex('lock').handle)
    region.close()
    expect(() => Region.remove(region.path)).toThrow(coded('REGION_IN_USE'))
  })
})

describe('temp', () => {
  async function tempIn(peer) {
    const path = await peer.run(({ Region, state }) => (state.region = Region.temp()).path)
    afterTest(() => fs.rmSync(path, { force: true }))
    return path
  }

  test('makes a new private region each time, removed when it is closed', () => {
    const regions = [Region.temp(), Region.temp()]
    counter(regions[0])[0] = 7
    expect(counter(regions[1])[0]).toBe(0)
    for (const region of regions) {
      expect(fs.existsSync(region.path)).toBe(true)
      if (!isWindows) expect(modeOf(region.path)).toBe(0o600)
      region.close()
      expect(fs.existsSync(region.path)).toBe(false)
    }
  })

  test('outlives its maker, until its last user has gone', async () => {
    const region = Region.temp()
    counter(region)[0] = 7
    const child = startProcess()
    expect(await openIn(child, region.path)).toMatchObject({ count: 7 })
    region.close()
    Region.temp().close()
    expect(fs.existsSync(region.path)).toBe(true)
    await child.run(({ state }) => state.region.close())
    expect(fs.existsSync(region.path)).toBe(false)
  })

  test.for([
    ['a process that runs out of work', startProcess, (peer) => peer.run(({ unref }) => unref())],
    ['a process that exits', startProcess, (peer) => peer.run(() => process.exit(1))],
    ['a worker that is terminated', startWorker, (peer) => peer.kill()],
  ])('is removed by %s without closing it', async ([, start, end]) => {
    const peer = start()
    const path = await tempIn(peer)
    void end(peer)
    await peer.exited
    expect(fs.existsSync(path)).toBe(false)
  })

  test('sweeps those whose users were all killed, and no other region', async () => {
    const named = leaveRegion(tempName('temp'))
    const peer = startProcess()
    const path = await tempIn(peer)
    await peer.kill()
    Region.temp().close()
    expect(fs.existsSync(path)).toBe(false)
    expect(counter(tempRegion(named))[0]).toBe(7)
  })
})
