import { defineConfig } from 'vitest/config'

// These tests install packages and compile the addon.
export default defineConfig({
  test: {
    include: ['test/package/*.test.mjs'],
    // Optimising would double the time of each compilation.
    env: { CXXFLAGS: '-O0' },
    maxWorkers: '100%',
    testTimeout: 1_200_000,
    hookTimeout: 1_200_000,
  },
})
