// The tarball with its binaries in it: those in SHMSYNC_TEST_TARGETS, or all. Run
// `npm run build:prebuilds` first.
import { cpSync, existsSync, globSync, readFileSync, rmSync, statSync } from 'node:fs'
import { symlinkSync, writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { build } from 'esbuild'
import { beforeAll, describe, expect, test } from 'vitest'
import { targets } from '../../scripts/prebuild/targets.mjs'
import {
  expectToWork,
  getNpm12,
  install,
  newFolder,
  newProject,
  npm,
  pack,
  packageIn,
  root,
  run,
} from './project.mjs'

const tool = (name) => join(root, 'node_modules', '.bin', name)
const platform = `${process.platform}-${process.arch}`

let tarball, project
beforeAll(async () => {
  tarball = await pack(root)
  project = await install(tarball, '--ignore-scripts')
})

const named = process.env.SHMSYNC_TEST_TARGETS?.match(/\S+/g)
const built = targets.filter(({ name }) => named?.includes(name) ?? true)

test.for(built)('has the cross-compiled binary for $name', ({ file }) => {
  const packed = readFileSync(join(packageIn(project), relative(root, file)))
  expect(packed.equals(readFileSync(file))).toBe(true)
})

test('has the licence', () => expect(existsSync(join(packageIn(project), 'LICENSE'))).toBe(true))

test('is under 3 MB', () => expect(statSync(tarball).size).toBeLessThan(3e6))

test('works by require and by import', () => expectToWork(project))

describe.for([
  { name: "Node's own npm", getNpm: () => npm },
  { name: 'npm 12', getNpm: getNpm12 },
])('by $name, with no compiler', ({ getNpm }) => {
  let client, env
  beforeAll(async () => {
    client = await getNpm()
    env = { ...process.env, PATH: newFolder() }
    for (const name of ['node', 'npm', 'sh']) {
      const program = await run(root, 'sh', '-c', `command -v ${name}`)
      symlinkSync(program.trim(), join(env.PATH, name))
    }
  })

  test.for([{ flags: [] }, { flags: ['--strict-allow-scripts'] }])(
    'installs, and again from the lockfile, given $flags',
    async ({ flags }) => {
      const cwd = newProject()
      await client({ cwd, env }, 'install', tarball, ...flags)
      await client({ cwd, env }, 'ci', ...flags)
      await expectToWork(cwd)
    },
  )
})

test('has no JavaScript that its exports and its command do not load', async () => {
  const folder = packageIn(project)
  const { exports, bin } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const entryPoints = [...Object.values(exports).flatMap((it) => it.default ?? []), bin.shmsync]
  const { metafile } = await build({
    absWorkingDir: folder,
    entryPoints,
    outdir: newFolder(),
    bundle: true,
    platform: 'node',
    packages: 'external',
    metafile: true,
  })
  const shipped = globSync('**/*.{js,cjs,mjs}', { cwd: folder })
  expect(shipped.sort()).toEqual(Object.keys(metafile.inputs).sort())
})

test('passes publint', () => run(root, tool('publint'), 'run', tarball, '--strict'))

// The profile leaves out `node10` resolution, which predates `exports` and is gone from TypeScript 7.
test('passes Are The Types Wrong', () => run(root, tool('attw'), tarball, '--profile=node16'))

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

describe('the stores', () => {
  const EXPRESS = ['express', 'express-rate-limit', 'express-session', '@types/express-session']

  test('bring none of their libraries, and say which is missing', async () => {
    const load = (name) => run(project, process.execPath, '-e', `require('shmsync/${name}')`)
    for (const name of ['express-session', 'keyv']) {
      await expect(load(name)).rejects.toThrow(`Cannot find module '${name}'`)
    }
  })

  test('compile in strict TypeScript, and work by require and by import', async () => {
    const cwd = await install(tarball, ...EXPRESS, 'keyv@6', '--ignore-scripts')
    const files = ['use.cts', 'use.mts']
    for (const file of files) cpSync(new URL('use-stores.ts', import.meta.url), join(cwd, file))
    const compilerOptions = { module: 'nodenext', strict: true, types: ['node'] }
    writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }))
    await run(cwd, tool('tsc'))
    for (const program of ['use.cjs', 'use.mjs']) {
      expect(JSON.parse(await run(cwd, process.execPath, program))).toEqual([200, 429, 2, 3])
    }
  })

  // Its latest release is for Keyv 5, so two of its tests are of what Keyv itself has since changed.
  // It brings a Vitest of its own.
  test("pass Keyv's adapter suite", async () => {
    const flags = ['--ignore-scripts', '--legacy-peer-deps']
    const fitting = '^(?!.*(deleteMany.* nonexistent keys|using other serializer))'
    const cwd = await install(tarball, '@keyv/test-suite@2', 'keyv@6', ...flags)
    cpSync(new URL('keyv-suite.mjs', import.meta.url), join(cwd, 'keyv.test.mjs'))
    const vitest = join(cwd, 'node_modules/.bin/vitest')
    const report = JSON.parse(await run(cwd, vitest, 'run', '-t', fitting, '--reporter=json'))
    expect(report.numPassedTests).toBe(report.numTotalTests - 2)
    expect(report.numPassedTests).toBeGreaterThan(30)
  })
})

describe('bundled by esbuild', () => {
  const bundle = (outfile, options) =>
    build({
      entryPoints: [join(project, 'app.cjs')],
      outfile: join(project, outfile),
      bundle: true,
      platform: 'node',
      ...options,
    })

  test('works with the package marked external', async () => {
    await bundle('out/external.cjs', { external: ['shmsync'] })
    await expectToWork(project, ['out/external.cjs'])
  })

  test.for([
    { format: 'cjs', outfile: 'out/whole.cjs' },
    {
      format: 'esm',
      outfile: 'out/whole.mjs',
      banner: {
        js: "const require = (await import('node:module')).createRequire(import.meta.url)",
      },
    },
  ])('otherwise says first to mark it external, in $format', async ({ outfile, ...options }) => {
    await bundle(outfile, options)
    await expect(expectToWork(project, [outfile])).rejects.toThrow(
      `for ${platform}. If a bundler has copied its code, mark shmsync as external.`,
    )
  })
})

describe('under the permission model', () => {
  const node = (...args) =>
    run(project, process.execPath, '--permission', `--allow-fs-read=${project}`, ...args)

  test('works with read access to the project alone', async () => {
    const program = `
      const { Mutex, Region } = require('shmsync')
      for (const mutex of [new Mutex(), Region.open('./region').mutex('lock')]) {
        mutex.withLock(() => console.log('inside'))
      }`
    expect(await node('--allow-addons', '-e', program)).toBe('inside\n'.repeat(2))
  })

  test('shares a temporary region with children, given the flags that the manual names', async () => {
    const flags = ['--allow-addons', '--allow-fs-read=/dev/shm', '--allow-child-process']
    expect(await node(...flags, 'app.cjs')).toBe('3000\n')
  })

  test('names the flag that allows addons', async () => {
    await expect(node('-e', "require('shmsync')")).rejects.toThrow('Start Node with --allow-addons')
  })
})

describe('with no binary that fits', () => {
  function spoiltCopy(spoil) {
    const copy = newFolder()
    cpSync(project, copy, { recursive: true })
    for (const { file } of built) spoil(join(packageIn(copy), relative(root, file)))
    return copy
  }
  const program = "try { require('shmsync') } catch (error) { console.log(error.message) }"
  const messageIn = (copy) => run(copy, process.execPath, '-e', program)

  test('gives the platform, the remedy and the reason', async () => {
    const message = await messageIn(spoiltCopy((file) => writeFileSync(file, 'not a binary')))
    expect(message).toContain(`cannot load its binary for ${platform}. To build it from source`)
    expect(message).toContain('file too short')
  })

  test('works after the build from source that its error advises', async () => {
    const copy = spoiltCopy((file) => rmSync(file))
    const [, folder] = /run "npx node-gyp rebuild" in "(.*?)"/.exec(await messageIn(copy))
    await run(folder, tool('node-gyp'), 'rebuild', '--jobs=max')
    await expectToWork(copy)
  })
})
