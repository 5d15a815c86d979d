import { execFileSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { execPath, packageRoot } from '../support/index.mjs'

test('the Prometheus example counts its waits and its recovery', () => {
  const options = { cwd: packageRoot, encoding: 'utf8' }
  const lines = execFileSync(execPath, ['examples/prometheus/main.mjs'], options).split('\n')
  expect(lines).toContain(
    'shmsync_wait_seconds_count{kind="Mutex",lock="ledger",outcome="acquired"} 4',
  )
  expect(lines).toContain('shmsync_recoveries_total{kind="Mutex",lock="ledger"} 1')
})
