import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Region } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { commandPath, shmsync } from '../support/command.mjs'
import {
  isWindows,
  packageRoot,
  startProcess,
  tempName,
  tempPath,
  tempRegion,
  track,
  until,
} from '../support/index.mjs'

const oneLine = (pattern) => expect.stringMatching(new RegExp(`^shmsync: .*${pattern}.*\\n$`))

/** Leaves a Mutex "m" and key "k" of "keys" held by a process, which is the region's only user. */
async function startHolder(path) {
  const peer = startProcess()
  await peer.run(({ Region }, path) => {
    Region.open(path).mutex('m').lock()
    Region.open(path).keyedMutex('keys').lock('k')
  }, path)
  return peer
}

test('it is the bin of the package, with a help and a version', async () => {
  const { bin, version } = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'))
  expect(join(packageRoot, bin.shmsync)).toBe(commandPath)
  expect(readFileSync(commandPath, 'utf8')).toMatch(/^#!\/usr\/bin\/env node\r?\n/)
  expect(await shmsync('--version')).toMatchObject({ status: 0, stdout: `${version}\n` })
  const help = await shmsync('run', '--help')
  expect(help.status).toBe(0)
  for (const name of ['ls', 'inspect', 'top', 'run', 'recover', 'rm'])
    expect(help.stdout).toContain(`\n  ${name} `)
})

test('a bad command line is one line of error and status 2, and makes nothing', async () => {
  const path = tempPath()
  const cases = [
    { args: ['constructor'], problem: 'Unknown command "constructor"' },
    { args: ['inspect'], problem: 'REGION is missing' },
    { args: ['inspect', path, '--jsno'], problem: 'Unknown option .--jsno' },
    { args: ['rm', path, 'more'], problem: 'Unexpected argument "more"' },
    { args: ['run', path, 'm', 'true'], problem: 'after "--"' },
    {
      args: ['run', path, 'm', '--timeout', '5s', '--', 'true'],
      problem: 'milliseconds, not "5s"',
    },
  ]
  for (const { args, problem } of cases)
    expect(await shmsync(...args)).toMatchObject({
      status: 2,
      stdout: '',
      stderr: oneLine(problem),
    })
  expect(existsSync(path)).toBe(false)
})

test('a mistyped region is not made, and the error lists those that exist', async () => {
  // The list is cut short, so this name sorts first.
  const [real, typo] = [tempName('0'), tempName()]
  tempRegion(real)
  for (const args of [['inspect'], ['top'], ['rm'], ['recover', 'm']]) {
    expect(await shmsync(args[0], typo, ...args.slice(1))).toMatchObject({
      status: 1,
      stderr: oneLine(`${typo}.*Your named regions: .*${real}`),
    })
  }
  expect(Region.remove(typo)).toBe(false)
})

test('a file that is not a region is refused and left as it was', async () => {
  const path = tempPath()
  writeFileSync(path, 'notes')
  for (const command of ['inspect', 'rm'])
    expect(await shmsync(command, path)).toMatchObject({ status: 1, stderr: oneLine('not a shm') })
  expect(readFileSync(path, 'utf8')).toBe('notes')
})

test('ls shows sizes and users, and rm removes a region only once it has none', async () => {
  const name = tempName()
  const region = tempRegion(name)
  const { path } = region
  const users = [{ pid: process.pid, threadId: 0 }]
  const listed = JSON.parse((await shmsync('ls', '--json')).stdout)
  expect(listed).toContainEqual({ name, path, bytes: statSync(path).size, users })
  expect((await shmsync('ls')).stdout).toMatch(
    new RegExp(`^NAME +SIZE  USERS\\n[^]*?^${name} +\\d+ KiB  pid ${process.pid}$`, 'm'),
  )
  expect(await shmsync('rm', name)).toMatchObject({
    status: 1,
    stderr: oneLine(`open.*pid ${process.pid}`),
  })
  region.close()
  expect(await shmsync('rm', name)).toMatchObject({ status: 0, stdout: '', stderr: '' })
  expect(existsSync(path)).toBe(false)
})

describe('inspect', () => {
  test('--json is region.inspect(), and the table has a row for every kind', async () => {
    const region = tempRegion()
    region.cond('cond', region.mutex('mutex'))
    region.rwMutex('rw').rlock()
    region.waitGroup('group').add(4)
    region.once('once').do(() => {})
    region.semaphore('permits', 3).acquire()
    region.value('value').store(1)
    region.channel('channel', { capacity: 8 }).send(1)
    region.keyedMutex('keys').lock('k')
    region.array('array', Int32Array, 2)
    const { stdout } = await shmsync('inspect', region.path, '--json')
    const snapshot = region.inspect()
    snapshot.objects.find(({ kind }) => kind === 'SharedValue').value = 1
    expect(JSON.parse(stdout)).toEqual(snapshot)

    const lines = (await shmsync('inspect', region.path)).stdout.trimEnd().split('\n').slice(2)
    expect(lines.splice(-2)).toEqual(['', 'value = 1'])
    const self = `pid ${process.pid} thread 0`
    expect(lines.map((line) => line.split(/ {2,}/))).toEqual([
      ['KIND', 'STATE', 'HELD BY', 'WAITING', 'NAME'],
      ['RWMutex', '1 reader', self, '0', 'rw'],
      ['Semaphore', '2 of 3 free', self, '0', 'permits'],
      ['KeyedMutex', 'locked', self, '0', 'keys["k"]'],
      ['Mutex', 'free', '-', '0', 'mutex'],
      ['Cond', '-', '-', '0', 'cond'],
      ['WaitGroup', 'count 4', '-', '0', 'group'],
      ['Once', 'done', '-', '0', 'once'],
      ['SharedValue', 'version 1', '-', '0', 'value'],
      ['Channel', '1 of 8 queued', '-', '0', 'channel'],
      ['KeyedMutex', '1 key', '-', '0', 'keys'],
      ['array', 'Int32Array(2)', '-', '0', 'array'],
    ])
    expect(new Set(lines.map((line) => line.lastIndexOf(' '))).size).toBe(1)
  })

  test('the longest waits come first, and top into a pipe is one plain report', async () => {
    const region = tempRegion()
    const groups = ['idle', 'young', 'old'].map((name) => region.waitGroup(name))
    for (const group of groups.slice(1).reverse()) {
      group.add()
      void track(group.waitAsync())
    }
    const { status, stdout } = await shmsync('top', region.path)
    expect(status).toBe(0)
    expect(stdout.match(/\w+$/gm).slice(1)).toEqual('FOR old young NAME old young idle'.split(' '))
    expect(stdout).not.toContain('\x1b')
  })

  test('names and keys cannot put control characters on the terminal', async () => {
    const region = tempRegion()
    const hostile = 'a\x1b[2J\r\n\x07\x9b\x7f\u202eb'
    const keys = region.keyedMutex(hostile)
    keys.lock(hostile)
    void track(keys.lockAsync(hostile))
    const outputs = await Promise.all([
      shmsync('inspect', region.path, '--json'),
      shmsync('inspect', region.path),
      shmsync('recover', region.path, hostile, '--key', hostile),
      shmsync('inspect', region.path, `--${hostile}`),
    ])
    for (const { stdout, stderr } of outputs) {
      expect(stdout + stderr).toContain('\\u001b[2J')
      expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u)
    }
    expect(JSON.parse(outputs[0].stdout).objects[0].keys[0].key).toBe(hostile)
  })

  test('it reads a region whose users are all dead, and changes nothing', async () => {
    const path = tempPath()
    const holder = await startHolder(path)
    const bytes = readFileSync(path)
    await holder.kill()
    expect((await shmsync('inspect', path)).stdout).toMatch(
      new RegExp(`not in use[^]*abandoned by pid ${holder.pid} thread 0 .* m\\n`),
    )
    expect(readFileSync(path).equals(bytes)).toBe(true)
  })

  test.skipIf(isWindows)('it ends quietly when its reader has gone', async () => {
    const command = shmsync('inspect', tempRegion().path)
    command.child.stdout.destroy()
    expect(await command).toMatchObject({ status: 0, stderr: '' })
  })
})

test("recover clears a dead holder's mark, and neither robs the living nor makes a lock", async () => {
  const region = tempRegion()
  const holder = await startHolder(region.path)
  const recover = (...args) => shmsync('recover', region.path, ...args)
  expect(await recover('m')).toMatchObject({ status: 1, stderr: oneLine(`${holder.pid}.* holds`) })
  expect(await recover('typo')).toMatchObject({ status: 1, stderr: oneLine('no lock "typo"') })
  expect(await recover('keys')).toMatchObject({ status: 1, stderr: oneLine('--key') })
  expect(region.inspect().objects).toMatchObject([{ owner: holder.id }, { name: 'keys' }])

  await holder.kill()
  await until(() => region.inspect().users.length === 1)
  const recovered = { status: 0, stdout: expect.stringMatching(`^Recovered .*pid ${holder.pid}`) }
  expect(await recover('m')).toMatchObject(recovered)
  expect(await recover('keys', '--key', 'k')).toMatchObject(recovered)
  expect(region.inspect().objects).toMatchObject([{ abandoned: false, owner: null }, { keys: [] }])
  expect(await recover('m')).toMatchObject({ status: 0, stdout: expect.stringMatching('^Nothing') })
})
