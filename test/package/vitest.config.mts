import { defineConfig } from 'vitest/config'

// These tests install packages and compile the addon.
export default defineConfig({
  test: {
    include: ['test/package/*.test.mjs'],
    maxWorkers: '100%',
    testTimeout: 1_200_000,
    hookTimeout: 1_200_000,
  },
})
