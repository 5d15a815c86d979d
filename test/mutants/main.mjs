// Checks that the tests fail when the lock is broken. Linux only.
//
//   npm run build && node test/mutants/main.mjs
//
// All the mutants go into one scratch build, and a variable turns on one at a time.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { globSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { packageRoot } from '../support/platform.mjs'
import { buildCopy } from '../support/scratch-build.mjs'
import { mutants } from './mutants.mjs'

const TESTS = ['test/wait/fairness.test.mjs', 'test/wait/slow-loop.test.mjs']
const scratch = join(packageRoot, 'build/mutants')

function mutatedSources() {
  const sources = new Map(
    globSync('native/**/*.{h,cc}', { cwd: packageRoot }).map((path) => [
      path,
      readFileSync(join(packageRoot, path), 'utf8'),
    ]),
  )
  for (const { name, anchor, before } of mutants) {
    const found = [...sources].flatMap(([path, text]) =>
      Array(text.split(anchor).length - 1).fill(path),
    )
    assert(
      found.length === 1,
      `The mutant "${name}" needs its anchor once in native/, and it is there ${found.length} ` +
        `times. Bring test/mutants/mutants.mjs up to date. The anchor: ${anchor}`,
    )
    const code = before.replace('$ON', `isMutant("${name}")`)
    sources.set(
      found[0],
      sources
        .get(found[0])
        .split(anchor)
        .join(code + anchor),
    )
  }
  return sources
}

/** The results of the tests that match `pattern`, up to the first failure. */
function runTests(pattern, mutant = '') {
  const report = join(scratch, 'report.json')
  rmSync(report, { force: true })
  const options = ['-t', pattern, '--bail=1', '--reporter=json', `--outputFile=${report}`]
  spawnSync(process.execPath, ['node_modules/vitest/vitest.mjs', 'run', ...TESTS, ...options], {
    cwd: scratch,
    env: { ...process.env, SHMSYNC_MUTANT: mutant },
    stdio: ['ignore', 'ignore', 'inherit'],
  })
  const files = JSON.parse(readFileSync(report, 'utf8')).testResults
  const ran = files
    .flatMap(({ assertionResults }) => assertionResults)
    .filter(({ status }) => ['passed', 'failed'].includes(status))
  assert(
    ran.length > 0,
    `No test ran for /${pattern}/. ${files.map(({ message }) => message).join(' ')}`,
  )
  return ran
}

// The compiler runs in the copy's build/.
buildCopy(scratch, '-O0 -w -include ../test/mutants/mutants.h', {
  more: ['vitest.config.mts', 'test/support', 'test/mutants', ...TESTS],
  edited: mutatedSources(),
})

for (const { fullName, failureMessages } of runTests(mutants.map(({ tests }) => tests).join('|'))) {
  assert.deepEqual(failureMessages, [], `"${fullName}" fails with no mutant turned on`)
}
for (const { name, tests } of mutants) {
  // A timeout or a crash could be the machine's doing, so only an assertion counts.
  const catcher = runTests(tests, name).find(({ failureMessages }) =>
    failureMessages[0]?.startsWith('AssertionError'),
  )
  assert(catcher, `No assertion failed for the mutant "${name}"`)
  console.log(`Caught: ${name}\n    by: ${catcher.fullName}`)
}
