import { mergeConfig } from 'vitest/config'
import base from '../../vitest.config.mts'

// Vitest starts its test processes with this, so only they need to be emulated.
process.execPath = process.env.SHMSYNC_TEST_NODE ?? process.execPath

export default mergeConfig(base, {
  test: {
    include: ['test/platforms/*.test.mjs'],
    // An emulated process is many times slower to start.
    ...(process.env.SHMSYNC_TEST_NODE && { testTimeout: 300_000 }),
  },
})
