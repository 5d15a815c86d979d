// From the last commit, with nothing but Node and a compiler.
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { test } from 'vitest'
import {
  expectToWork,
  getNpm12,
  install,
  newFolder,
  newProject,
  npm,
  pack,
  root,
  run,
} from './project.mjs'

async function clone() {
  const folder = newFolder()
  await run(folder, 'git', 'clone', '--quiet', root, 'shmsync')
  return join(folder, 'shmsync')
}

test.concurrent('a tarball packed from a new clone needs no install script', async () => {
  const checkout = await clone()
  await npm(checkout, 'ci')
  await expectToWork(await install(await pack(checkout), '--strict-allow-scripts'))
})

test.concurrent('an install from a git URL works, with the flag that npm 12 asks for', async () => {
  const [npm12, project] = [await getNpm12(), newProject()]
  await npm12(project, 'install', '--allow-git=root', `git+${pathToFileURL(await clone()).href}`)
  await expectToWork(project)
})
