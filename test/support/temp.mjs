import { randomUUID } from 'node:crypto'
import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Region } from 'shmsync'
import { afterTest } from './cleanup.mjs'
import { isWindows } from './platform.mjs'

export function removeDir(dir) {
  try {
    rmSync(dir, { recursive: true, force: true })
  } catch (error) {
    // Windows keeps a file that is still mapped.
    if (!isWindows) throw error
  }
}

/** An empty folder. */
export function tempDir() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'shmsync-test-')))
  afterTest(() => removeDir(dir))
  return dir
}

/** A path at which nothing exists yet. */
export function tempPath(name = 'region') {
  return join(tempDir(), name)
}

/** An unused region name. The test must close what it opens under it. */
export function tempName(prefix = 'test') {
  const name = `${prefix}-${randomUUID()}`
  afterTest(() => Region.remove(name))
  return name
}

/** An open region: a new one, unless `nameOrPath` is given. */
export function tempRegion(nameOrPath = tempPath(), options = {}) {
  const region = Region.open(nameOrPath, options)
  afterTest(() => {
    try {
      region.close()
    } catch (error) {
      // A test may end with a lock held.
      if (error.code !== 'ERR_SYNC_REGION_IN_USE') throw error
    }
  })
  return region
}
