import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'

const dist = fileURLToPath(new URL('dist/', import.meta.url))

export default defineConfig({
  resolve: {
    alias: [
      { find: /^shmsync$/, replacement: `${dist}index.js` },
      { find: /^shmsync\/(.+)$/, replacement: `${dist}$1.js` },
    ],
  },
  test: {
    // The other folders of test/ are slow, or need more than Node and a compiler. Each has its own command.
    include: ['test/{space,diagnostics,wait,locks,signals,data,cli,stores,rules,manual}/*.test.*'],
    // Node itself loads the built package, as it does for users.
    server: { deps: { external: [/\/dist\//] } },
    pool: 'forks',
    // The default leaves one core idle, and these tests spend much of their time waiting.
    maxWorkers: '100%',
    // Only a hang should reach these, even on a loaded machine or under an emulator.
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
})
