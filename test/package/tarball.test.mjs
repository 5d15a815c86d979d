// The tarball with every binary in it. Run `npm run build:prebuilds` first.
import { cpSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { build } from 'esbuild'
import { beforeAll, describe, expect, test } from 'vitest'
import { targets } from '../../scripts/prebuild/targets.mjs'
import { expectToWork, install, newFolder, pack, root, run } from './project.mjs'

const tool = (name) => join(root, 'node_modules', '.bin', name)
const packageIn = (folder) => join(folder, 'node_modules', 'shmsync')

let tarball, project
beforeAll(async () => {
  tarball = await pack(root)
  project = await install(tarball, '--ignore-scripts')
})

test.for(targets)('has the cross-compiled binary for $name', ({ file }) => {
  const packed = readFileSync(join(packageIn(project), relative(root, file)))
  expect(packed.equals(readFileSync(file))).toBe(true)
})

test('has the licence', () => expect(existsSync(join(packageIn(project), 'LICENSE'))).toBe(true))

test('is under 3 MB', () => expect(statSync(tarball).size).toBeLessThan(3e6))

test('works by require and by import', () => expectToWork(project))

test('passes publint', () => run(root, tool('publint'), 'run', tarball, '--strict'))

test('passes Are The Types Wrong', () => run(root, tool('attw'), tarball))

test.for([
  { file: 'use.cts', module: 'nodenext', moduleResolution: 'nodenext' },
  { file: 'use.mts', module: 'nodenext', moduleResolution: 'nodenext' },
  { file: 'use.ts', module: 'esnext', moduleResolution: 'bundler' },
])(
  'has types that compile in a strict $file, by $moduleResolution',
  async ({ file, ...modules }) => {
    const compilerOptions = { ...modules, target: 'es2022', strict: true, noEmit: true, types: [] }
    cpSync(new URL('use.ts', import.meta.url), join(project, file))
    writeFileSync(
      join(project, 'tsconfig.json'),
      JSON.stringify({ compilerOptions, files: [file] }),
    )
    await run(project, tool('tsc'))
  },
)

describe('bundled by esbuild', () => {
  const bundle = (outfile, external) =>
    build({
      entryPoints: [join(project, 'app.cjs')],
      outfile: join(project, outfile),
      bundle: true,
      platform: 'node',
      external,
    })

  test('works with the package marked external', async () => {
    await bundle('out/external.cjs', ['shmsync'])
    await expectToWork(project, ['out/external.cjs'])
  })

  test('says to mark it external otherwise', async () => {
    await bundle('out/whole.cjs', [])
    await expect(expectToWork(project, ['out/whole.cjs'])).rejects.toThrow(
      'mark shmsync as external',
    )
  })
})

test.for([
  { state: 'missing', spoil: (file) => rmSync(file) },
  { state: 'unloadable', spoil: (file) => writeFileSync(file, 'not a binary') },
])('a binary that is $state gives the platform and the remedy', async ({ spoil }) => {
  const copy = newFolder()
  cpSync(project, copy, { recursive: true })
  for (const { file } of targets) spoil(join(packageIn(copy), relative(root, file)))
  const program = "try { require('shmsync') } catch (error) { console.log(error.message) }"
  const message = await run(copy, process.execPath, '-e', program)
  expect(message).toContain(`cannot load its binary for ${process.platform}-${process.arch}: `)
  expect(message).toContain(`run "npx node-gyp rebuild" in "${packageIn(copy)}"`)
})
