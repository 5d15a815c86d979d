// What depends on the system or the runtime.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Region } from 'shmsync'
import { describe, expect, test } from 'vitest'
import {
  isLinux,
  isWindows,
  startProcess,
  startWorker,
  tempDir,
  tempName,
  tempRegion,
  thrownBy,
  until,
} from '../support/index.mjs'

const { bun, deno } = process.versions
const runtime = process.env.SHMSYNC_TEST_RUNTIME

test.runIf(runtime)('the tests and their children run where they were meant to', async () => {
  function identify() {
    const { platform, arch, versions } = process
    if (versions.bun || versions.deno) return versions.bun ? 'bun' : 'deno'
    if (platform === 'win32') return 'windows'
    return arch === 'arm64' ? arch : 'node'
  }
  expect([identify(), await startProcess().run(identify)]).toEqual([runtime, runtime])
})

test.runIf(bun)("a value that needs V8's serialiser is refused where there is none", () => {
  const value = tempRegion().value('value', { initial: 'kept' })
  expect(() => value.store([/one/])).toThrow(TypeError)
  expect(value.load()).toBe('kept')
})

describe('a region array', () => {
  test.skipIf(deno)('is shared with a worker that it is posted to', async () => {
    const array = tempRegion().array('array', Int32Array, 1)
    await startWorker().run((_, posted) => void (posted[0] = 7), array)
    expect(array[0]).toBe(7)
  })

  test.runIf(deno)('is refused where it could only be copied', () => {
    const error = thrownBy(() => tempRegion().array('array', Int32Array, 1))
    expect(error.code).toBe('ERR_SYNC_REGION_UNSAFE')
    expect(error.message).toContain('cannot put a file in a SharedArrayBuffer')
  })

  test.skipIf(bun || deno)('keeps its mapping until it is collected, and no longer', async () => {
    const { path } = tempRegion()
    const peer = startProcess({ execArgv: ['--expose-gc'] })
    const collect = async () => {
      globalThis.gc()
      await new Promise((resolve) => setTimeout(resolve))
      globalThis.gc()
    }
    await peer.run(({ Region, state }, path) => {
      const region = Region.open(path)
      state.array = region.array('array', Int32Array, 1)
      region.close()
    }, path)
    await peer.run(collect)
    expect(await peer.run(({ state }) => ++state.array[0])).toBe(1)

    await peer.run(({ state }) => delete state.array)
    await peer.run(collect)
    const isMapped = () => readFileSync(`/proc/${peer.pid}/maps`, 'utf8').includes(path)
    if (isLinux) await until(() => peer.run(collect).then(() => !isMapped()))
  })

  test.skipIf(deno)('does not keep its region from being removed and made again', () => {
    const first = tempRegion()
    const array = first.array('array', Int32Array, 1).fill(7)
    first.close()
    expect(Region.remove(first.path)).toBe(true)
    expect(readdirSync(dirname(first.path))).not.toContain('region')
    expect([tempRegion(first.path).array('array', Int32Array, 1)[0], array[0]]).toEqual([0, 7])
  })
})

test('a name means one file, whatever the environment', async () => {
  const name = tempName()
  const { path } = tempRegion(name)
  const elsewhere = tempDir()
  const variables = ['HOME', 'TMPDIR', 'TEMP', 'TMP', 'USERPROFILE', 'LOCALAPPDATA']
  const peer = startProcess({ env: Object.fromEntries(variables.map((key) => [key, elsewhere])) })
  expect(await peer.run(({ Region }, name) => Region.open(name).path, name)).toBe(path)
})

// Under Wine, Node cannot resolve a path of more than 260 characters.
const depths = runtime === 'windows' ? [1] : [1, 6]

test.for(depths)('a path may be in any script, under %i long folder names', (depth) => {
  const folder = join(tempDir(), ...Array(depth).fill('блокировка-锁-'.repeat(4)))
  mkdirSync(folder, { recursive: true })
  const path = join(folder, 'région')
  tempRegion(path).close()
  expect(existsSync(path)).toBe(true)
  expect(Region.remove(path)).toBe(true)
})

test.runIf(isWindows)('Windows refuses to delete or rename a region that is in use', () => {
  const { path } = tempRegion()
  expect(() => rmSync(path)).toThrow(/EBUSY|EPERM/)
  expect(() => renameSync(path, `${path}-moved`)).toThrow(/EBUSY|EPERM/)
  expect(existsSync(path)).toBe(true)
})
