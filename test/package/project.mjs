// An application outside the checkout, which depends on shmsync.
import { execFile } from 'node:child_process'
import { cpSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { afterAll, expect } from 'vitest'

export const root = fileURLToPath(new URL('../..', import.meta.url))

const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'shmsync-package-')))
afterAll(() => rmSync(scratch, { recursive: true }))

export const newFolder = () => mkdtempSync(join(scratch, 'folder-'))

/** Resolves to what the command printed. */
export async function run(cwd, command, ...args) {
  try {
    return (await promisify(execFile)(command, args, { cwd })).stdout
  } catch (error) {
    throw new Error(error.message + error.stdout, { cause: error })
  }
}

export const npm = (cwd, ...args) =>
  run(cwd, 'npm', ...args, '--prefer-offline', '--no-audit', '--no-fund')

export async function pack(checkout) {
  const folder = newFolder()
  const printed = await npm(checkout, 'pack', '--pack-destination', folder)
  return join(folder, printed.trim().split('\n').at(-1))
}

export async function install(...args) {
  const project = newFolder()
  writeFileSync(join(project, 'package.json'), '{ "private": true }')
  cpSync(new URL('job.cjs', import.meta.url), join(project, 'job.cjs'))
  writeFileSync(join(project, 'app.cjs'), "require('./job.cjs')(require('shmsync'))")
  writeFileSync(
    join(project, 'app.mjs'),
    "import { Region } from 'shmsync'; import job from './job.cjs'; await job({ Region })",
  )
  await npm(project, 'install', ...args)
  return project
}

export async function expectToWork(project, programs = ['app.cjs', 'app.mjs']) {
  for (const program of programs) {
    expect(await run(project, process.execPath, program)).toBe('3000\n')
  }
}
