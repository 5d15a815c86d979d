// Runs every ```js block of the manual as a program. A fragment is fenced as ```ts or ```text.

import { execFile } from 'node:child_process'
import { globSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { execPath, packageRoot, tempDir, tempName } from '../support/index.mjs'

const pages = globSync(['README.md', 'docs/**/*.md'], { cwd: packageRoot })

const programs = pages.flatMap((page) => {
  const text = readFileSync(join(packageRoot, page), 'utf8')
  return Array.from(text.matchAll(/^( *)```js\r?\n(.*?)^\1```/gms), ({ 2: source, index }) => ({
    where: `${page}:${text.slice(0, index).split('\n').length}`,
    source,
  }))
})

/** Keeps a program away from the regions that the person running the tests has. */
function withOwnRegions(source) {
  const names = new Map()
  return source.replace(/(?<=Region\.(?:open|remove)\(')[\w-]+(?=')/g, (name) => {
    if (!names.has(name)) names.set(name, tempName(name))
    return names.get(name)
  })
}

test('the manual has programs', () => {
  expect(programs.length).toBeGreaterThan(0)
})

test.for(programs)('$where runs', async ({ source }) => {
  const project = tempDir()
  mkdirSync(join(project, 'node_modules'))
  symlinkSync(packageRoot, join(project, 'node_modules', 'shmsync'), 'junction')
  for (const name of ['express', 'express-rate-limit', 'express-session', 'keyv']) {
    const installed = join(packageRoot, 'node_modules', name)
    symlinkSync(installed, join(project, 'node_modules', name), 'junction')
  }
  const isCommonJs = /\brequire\(/.test(source) && !/^\s*import\s/m.test(source)
  const program = join(project, isCommonJs ? 'example.cjs' : 'example.mjs')
  writeFileSync(program, withOwnRegions(source))

  const options = { cwd: project, timeout: 45_000, killSignal: 'SIGKILL' }
  await expect(promisify(execFile)(execPath, [program], options)).resolves.toBeDefined()
})
