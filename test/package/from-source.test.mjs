// From the last commit, with nothing but Node and a compiler.
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { test } from 'vitest'
import { expectToWork, install, newFolder, npm, pack, root, run } from './project.mjs'

async function clone() {
  const folder = newFolder()
  await run(folder, 'git', 'clone', '--quiet', root, 'shmsync')
  return join(folder, 'shmsync')
}

test.concurrent('a tarball packed from a new clone needs no install script', async () => {
  const checkout = await clone()
  await npm(checkout, 'ci')
  await expectToWork(await install(await pack(checkout), '--ignore-scripts'))
})

test.concurrent('an install from a git URL works', async () => {
  await expectToWork(await install(`git+${pathToFileURL(await clone()).href}`))
})
