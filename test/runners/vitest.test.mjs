import { createRequire } from 'node:module'
import { dirname } from 'node:path'
import { afterEach, describe, expect, inject, test, vi } from 'vitest'

const require = createRequire(import.meta.url)
const dist = dirname(require.resolve('shmsync'))

require('./cases.cjs')({
  describe,
  test,
  expect,
  afterEach,
  async load() {
    // vi.resetModules() leaves an installed package loaded; Vitest reloads it for each test file.
    for (const file of Object.keys(require.cache)) {
      if (file.startsWith(dist)) delete require.cache[file]
    }
    return require('shmsync')
  },
  // In a vm pool, nothing can be dropped from the cache.
  reloads: inject('pool') !== 'vmThreads',
  fakeTimers: { default: () => vi.useFakeTimers() },
  realTimers: () => vi.useRealTimers(),
})
