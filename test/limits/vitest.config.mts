// The limits that take seconds or gigabytes to reach. Linux only.
//
//   npx vitest run --config test/limits/vitest.config.mts
import { defineConfig } from 'vitest/config'
import base from '../../vitest.config.mts'

export default defineConfig({
  ...base,
  test: { ...base.test, include: ['test/limits/*.test.*'], testTimeout: 600_000 },
})
