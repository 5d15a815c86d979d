import { defineConfig } from 'vitest/config'
import base from '../../vitest.config.mts'

// These tests need `go` and `tmux` on the PATH.
export default defineConfig({
  ...base,
  test: { ...base.test, include: ['test/tools/*.test.mjs'] },
})
