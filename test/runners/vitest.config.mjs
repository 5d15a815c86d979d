import { defineConfig } from 'vitest/config'

const project = (pool) => ({
  test: { name: pool, pool, provide: { pool }, include: ['vitest.test.mjs'], testTimeout: 60_000 },
})

export default defineConfig({ test: { projects: ['forks', 'threads', 'vmThreads'].map(project) } })
