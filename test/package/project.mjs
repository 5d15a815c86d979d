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

/** Resolves to what the command printed. `place` is a folder, or the options of `execFile`. */
export async function run(place, command, ...args) {
  const options = typeof place === 'string' ? { cwd: place } : place
  try {
    return (await promisify(execFile)(command, args, options)).stdout
  } catch (error) {
    throw new Error(error.message + error.stdout, { cause: error })
  }
}

const QUIET = ['--prefer-offline', '--no-audit', '--no-fund']

/** The npm that comes with Node. */
export const npm = (place, ...args) => run(place, 'npm', ...args, ...QUIET)

/** Installs npm 12, and resolves to a function like `npm`. */
export async function getNpm12() {
  const folder = newFolder()
  await npm(folder, 'install', '--prefix', folder, 'npm@12')
  const cli = join(folder, 'node_modules/npm/bin/npm-cli.js')
  return (place, ...args) => run(place, process.execPath, cli, ...args, ...QUIET)
}

export const packageIn = (project) => join(project, 'node_modules', 'shmsync')

export async function pack(checkout) {
  const folder = newFolder()
  const printed = await npm(checkout, 'pack', '--pack-destination', folder)
  return join(folder, printed.trim().split('\n').at(-1))
}

export function newProject() {
  const project = newFolder()
  writeFileSync(join(project, 'package.json'), '{ "private": true }')
  cpSync(new URL('job.cjs', import.meta.url), join(project, 'job.cjs'))
  writeFileSync(join(project, 'app.cjs'), "require('./job.cjs')(require('shmsync'))")
  writeFileSync(
    join(project, 'app.mjs'),
    "import { Region } from 'shmsync'; import job from './job.cjs'; await job({ Region })",
  )
  return project
}

export async function install(...args) {
  const project = newProject()
  await npm(project, 'install', ...args)
  return project
}

export async function expectToWork(project, programs = ['app.cjs', 'app.mjs']) {
  for (const program of programs) {
    expect(await run(project, process.execPath, program)).toBe('3000\n')
  }
}
