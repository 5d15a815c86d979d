// A path that is in use never gets a second region, whatever is done to the folders on it.
import { spawnSync } from 'node:child_process'
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { Region } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { execPath, isWindows, startProcess, tempDir, tempRegion } from '../support/index.mjs'
import { coded } from '../support/stage.mjs'

const tryLock = ({ Region }, path) => Region.open(path).mutex('lock').tryLock()
const remove = (folder) => fs.rmSync(folder, { recursive: true })
const rename = (folder) => fs.renameSync(folder, `${folder}.old`)

function makeTree() {
  const root = tempDir()
  const path = join(root, 'app/var/cache/.lock')
  const makeFolders = () => fs.mkdirSync(dirname(path), { recursive: true })
  makeFolders()
  return { root, path, makeFolders }
}

// Windows refuses to delete or rename any of these folders.
describe.skipIf(isWindows)('a folder on the path', () => {
  const cases = ['app/var/cache', 'app/var', 'app'].flatMap((folder) => [
    { folder, how: 'deleted', change: remove },
    { folder, how: 'renamed', change: rename },
  ])

  test.for(cases)('$folder, $how and made again, admits nobody', async ({ folder, change }) => {
    const { root, path, makeFolders } = makeTree()
    const holder = startProcess()
    expect(await holder.run(tryLock, path)).toBe(true)
    change(join(root, folder))
    makeFolders()
    expect(() => Region.open(path)).toThrow(coded('REGION_REMOVED'))
    expect(fs.existsSync(path)).toBe(false)
    tempRegion(`${path}-of-another`)

    fs.writeFileSync(path, '')
    expect(() => Region.open(path, { resetIfUnused: true })).toThrow(coded('REGION_REMOVED'))
    await holder.kill()
    expect(tempRegion(path).mutex('lock').tryLock()).toBe(true)
  })

  test('that is replaced by a copy of itself admits nobody', () => {
    const { root, path } = makeTree()
    const region = tempRegion(path)
    rename(join(root, 'app'))
    fs.cpSync(join(root, 'app.old'), join(root, 'app'), { recursive: true })
    expect(() => Region.open(path)).toThrow(coded('REGION_REMOVED'))
    region.close()
    tempRegion(path)
  })

  test('may be renamed or replaced while the file stays the same', async () => {
    const { root, path, makeFolders } = makeTree()
    tempRegion(path).mutex('lock').lock()
    rename(join(root, 'app'))
    const moved = join(root, 'app.old/var/cache/.lock')
    expect(await startProcess().run(tryLock, moved)).toBe(false)
    makeFolders()
    fs.renameSync(moved, path)
    expect(await startProcess().run(tryLock, path)).toBe(false)
  })
})

describe('with a mount on the path', () => {
  /** The mount is the peer's own, and goes with it. */
  function startWithBind(skip, source, target) {
    const script = 'mount --bind "$0" "$1" && shift && exec "$@"'
    const mount = ['--mount', 'sh', '-c', script, source, target]
    skip(
      spawnSync('unshare', [...mount, 'true']).status !== 0,
      'needs Linux, and the right to mount',
    )
    return startProcess({ execPath: 'unshare', execArgv: [...mount, execPath] })
  }

  test('one path may be a different region for each process, as under PrivateTmp', async ({
    skip,
  }) => {
    const { path } = makeTree()
    const peers = [0, 1].map(() => startWithBind(skip, tempDir(), dirname(path)))
    expect(tempRegion(path).mutex('lock').tryLock()).toBe(true)
    for (const peer of peers) expect(await peer.run(tryLock, path)).toBe(true)
  })

  test("a folder that is bound onto itself, as systemd's are, is guarded", async ({ skip }) => {
    const { path, makeFolders } = makeTree()
    const start = () => startWithBind(skip, dirname(path), dirname(path))
    expect(await start().run(tryLock, path)).toBe(true)
    remove(dirname(path))
    makeFolders()
    expect(() => Region.open(path)).toThrow(coded('REGION_REMOVED'))
    await expect(start().run(tryLock, path)).rejects.toEqual(coded('REGION_REMOVED'))
  })

  test('a folder above the mount is guarded', async ({ skip }) => {
    const { root, path, makeFolders } = makeTree()
    const start = () => startWithBind(skip, tempDir(), dirname(path))
    expect(await start().run(tryLock, path)).toBe(true)
    rename(join(root, 'app'))
    makeFolders()
    await expect(start().run(tryLock, path)).rejects.toEqual(coded('REGION_REMOVED'))
  })
})
