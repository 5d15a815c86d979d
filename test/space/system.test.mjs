// Regions on systems that differ from the one that runs the tests.
import { execFileSync, spawnSync } from 'node:child_process'
import * as fs from 'node:fs'
import { constants, tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { Region } from 'shmsync'
import { beforeAll, describe, expect, test } from 'vitest'
import { commandPath } from '../support/command.mjs'
import {
  execPath,
  isLinux,
  startProcess,
  tempDir,
  tempPath,
  tempRegion,
  until,
} from '../support/index.mjs'
import { coded } from '../support/stage.mjs'

const countIn = ({ Region }, path) => {
  const region = Region.open(path)
  return region.mutex('lock').withLock(() => ++region.array('count', Int32Array, 1)[0])
}

/** The shim is built for this machine, and replaces functions of glibc's. */
const canPreload =
  isLinux &&
  execPath === process.execPath &&
  process.report.getReport().header.glibcVersionRuntime !== undefined

describe.runIf(canPreload)('under a shim', () => {
  let shim
  beforeAll(() => {
    const dir = fs.mkdtempSync(join(tmpdir(), 'shmsync-shim-'))
    shim = join(dir, 'shim.so')
    const source = join(import.meta.dirname, 'system-shim.cc')
    execFileSync(process.env.CXX ?? 'c++', ['-shared', '-fPIC', source, '-o', shim])
    return () => fs.rmSync(dir, { recursive: true })
  })
  const startWith = (env) => startProcess({ env: { LD_PRELOAD: shim, ...env } })

  describe('where the file system cannot allocate', () => {
    const env = { SHIM_NO_FALLOCATE: '1' }
    const interruptedBy = (signal) =>
      startWith({ ...env, SHIM_AFTER_APPEND: String(constants.signals[signal]) })
    const isHalfMade = (path) => fs.statSync(path, { throwIfNoEntry: false })?.size === 16 + 4096

    test('an opener finishes the file that a racer has half made', async () => {
      const path = tempPath()
      const slow = interruptedBy('SIGSTOP')
      const count = slow.run(countIn, path)
      await until(() => isHalfMade(path))
      expect(await startWith(env).run(countIn, path)).toBe(1)
      await until(() => /\) T /.test(fs.readFileSync(`/proc/${slow.pid}/stat`, 'latin1')))
      slow.resume()
      expect(await count).toBe(2)
    })

    test('an opener finishes the file whose maker was killed, and can grow it', async () => {
      const path = tempPath()
      const killed = interruptedBy('SIGKILL')
      killed.run(countIn, path).catch(() => {})
      await killed.exited
      expect(isHalfMade(path)).toBe(true)
      const peer = startWith(env)
      expect(await peer.run(countIn, path)).toBe(1)
      const fill = ({ Region }, path) =>
        Region.open(path)
          .array('large', Uint8Array, 3 << 20)
          .fill(7)
          .at(-1)
      expect(await peer.run(fill, path)).toBe(7)
    })
  })

  test.for([
    ["Docker Desktop's fakeowner", '0x6a656a63'],
    ['9P', '0x01021997'],
    ['NFS', '0x6969'],
  ])('%s is refused, and no file is made', async ([, magic]) => {
    const peer = startWith({ SHIM_FILE_SYSTEM: magic })
    const path = tempPath()
    await expect(peer.run(countIn, path)).rejects.toEqual(coded('REGION_UNSAFE'))
    expect(fs.existsSync(path)).toBe(false)
    await expect(peer.run(countIn, tempRegion().path)).rejects.toEqual(coded('REGION_UNSAFE'))
  })

  test('an opener gives up by the clock, however long its sleeps last', async () => {
    const { path } = tempRegion()
    fs.rmSync(path)
    const log = tempPath('sleeps')
    const open = startWith({ SHIM_LONG_SLEEPS: log }).run(countIn, path)
    await expect(open).rejects.toEqual(coded('REGION_REMOVED'))
    expect(fs.statSync(log).size).toBeLessThanOrEqual(2)
  })

  test.for([2n ** 20n - 2n, 2n ** 16n, 2n ** 32n, 2n ** 63n])(
    'a new file is not taken for the deleted one whose inode number is %s less',
    async (step) => {
      const { path } = tempRegion()
      const inode = () => fs.statSync(path, { bigint: true }).ino
      const deleted = inode()
      fs.rmSync(path)
      fs.writeFileSync(path, '')
      const peer = startWith({ SHIM_RENUMBER: `${inode()} ${deleted + step}` })
      await expect(peer.run(countIn, path)).rejects.toEqual(coded('REGION_REMOVED'))
    },
  )
})

describe('with no /dev/shm', () => {
  function withoutShm(skip) {
    const mount = ['--mount', 'sh', '-c', 'mount -t tmpfs tmpfs /dev && exec "$@"', 'sh']
    skip(
      spawnSync('unshare', [...mount, 'true']).status !== 0,
      'needs Linux, and the right to mount',
    )
    return [...mount, execPath]
  }
  const start = (skip, env) =>
    startProcess({ execPath: 'unshare', execArgv: withoutShm(skip), env })

  test('a temporary region lies in the temporary folder, until its last user goes', async ({
    skip,
  }) => {
    const dir = tempDir()
    const link = tempPath('link')
    fs.symlinkSync(dir, link)
    const makeTemp = ({ Region, state }) => (state.region = Region.temp()).path
    const killed = start(skip, { TMPDIR: link })
    await killed.run(makeTemp)
    await killed.kill()

    const maker = start(skip, { TMPDIR: link })
    const path = await maker.run(makeTemp)
    expect(dirname(path)).toBe(dir)
    const child = Region.open(path)
    await maker.run(({ state }) => state.region.close())
    expect(fs.existsSync(path)).toBe(true)
    child.close()
    expect(fs.readdirSync(dir)).toEqual([])
    expect(() => Region.open(path)).toThrow(coded('REGION_REMOVED'))
  })

  test('a name is refused with advice, and the command lists none', async ({ skip }) => {
    await expect(start(skip).run(countIn, 'orders')).rejects.toMatchObject({
      code: 'ERR_SYNC_REGION_ACCESS',
      message: expect.stringMatching(/use a path .*\/tmp\/orders/),
    })
    const listed = execFileSync('unshare', [...withoutShm(skip), commandPath, 'ls', '--json'])
    expect(JSON.parse(listed)).toEqual([])
  })
})
