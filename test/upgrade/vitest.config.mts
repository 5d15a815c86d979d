// Upgrading from the last release that wrote region format 1, which is built from git. Linux only.
//
//   npx vitest run --config test/upgrade/vitest.config.mts
import { defineConfig } from 'vitest/config'
import base from '../../vitest.config.mts'

export default defineConfig({
  ...base,
  test: { ...base.test, include: ['test/upgrade/*.test.*'], hookTimeout: 300_000 },
})
