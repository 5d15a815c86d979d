import { spawnSync } from 'node:child_process'
import { existsSync, statSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { describe, expect, test } from 'vitest'
import { commandPath, shmsync } from '../support/command.mjs'
import {
  afterTest,
  execPath,
  isLinux,
  isWindows,
  startProcess,
  tempPath,
  tempRegion,
  thrownBy,
  until,
  untilWaiting,
} from '../support/index.mjs'

const node = (source, ...args) => ['--', execPath, '-e', source, '--', ...args]
const sh = (script) => ['--', 'sh', '-c', script]
/** Says its pid, and runs until its input ends. */
const LINGER = node('console.log(process.pid); process.stdin.resume()')

async function firstNumberFrom(command) {
  await until(() => command.stdout.includes('\n') || command.settled)
  expect(command.stdout, command.stderr).toMatch(/^\d+/)
  return Number.parseInt(command.stdout)
}

function endAfterTest(pid) {
  afterTest(() => {
    try {
      process.kill(pid, 'SIGKILL')
    } catch (error) {
      if (error.code !== 'ESRCH') throw error
    }
  })
}

async function abandon(region, method, name) {
  const peer = startProcess()
  await peer.run(
    ({ Region }, path, method, name) => Region.open(path)[method](name).lock(),
    region.path,
    method,
    name,
  )
  await peer.kill()
  await until(() => region[method](name).inspect().abandoned)
  return peer
}

test('it makes the region, passes arguments untouched, and exits as the program does', async () => {
  const path = tempPath()
  const args = ['$HOME; *', '--help', '--', '']
  const program = node(
    'console.log(JSON.stringify([process.env.SHMSYNC_OWNER_DIED, ...process.argv.slice(1)])); process.exitCode = 7',
    ...args,
  )
  const result = await shmsync('run', path, 'm', ...program, { env: { SHMSYNC_OWNER_DIED: '1' } })
  expect(result).toMatchObject({ status: 7, stderr: '' })
  expect(JSON.parse(result.stdout)).toEqual([null, ...args])
  expect(tempRegion(path).mutex('m').inspect()).toMatchObject({ locked: false, abandoned: false })
})

test('it waits its turn, gives up with 75, and holds the lock while the program runs', async () => {
  const region = tempRegion()
  const mutex = region.mutex('m')
  mutex.lock()
  expect(await shmsync('run', region.path, 'm', '--timeout', '0', ...LINGER)).toMatchObject({
    status: 75,
    stdout: '',
    stderr: expect.stringContaining(`held by pid ${process.pid}`),
  })
  const command = shmsync('run', region.path, 'm', ...LINGER)
  await untilWaiting(mutex)
  expect(command.stdout).toBe('')
  mutex.unlock()
  await firstNumberFrom(command)
  expect(mutex.tryLock()).toBe(false)
  command.child.stdin.end()
  expect((await command).status).toBe(0)
  expect(mutex.tryLock()).toBe(true)
})

test('it reads or writes an RWMutex, holds a key, and refuses other kinds', async () => {
  const region = tempRegion()
  const run = (...args) => shmsync('run', region.path, ...args, ...LINGER)
  const held = [run('rw', '--shared'), run('rw', '--shared'), run('keys', '--key', 'k')]
  await Promise.all(held.map(firstNumberFrom))
  expect(region.rwMutex('rw').inspect().readers).toHaveLength(2)
  expect(region.keyedMutex('keys').tryLock('k')).toBe(false)
  expect((await run('rw', '--timeout', '0')).status).toBe(75)
  for (const { child } of held) child.stdin.end()
  await Promise.all(held)

  region.waitGroup('group')
  expect(await run('group')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('WaitGroup "group" is not a Mutex'),
  })
})

test('a program that cannot be started leaves the lock free', async () => {
  const region = tempRegion()
  expect((await shmsync('run', region.path, 'm', '--', tempPath('absent'))).status).toBe(127)
  if (!isWindows)
    expect((await shmsync('run', region.path, 'm', '--', region.path)).status).toBe(126)
  expect(region.mutex('m').inspect()).toMatchObject({ locked: false, abandoned: false })
})

test.for([
  { method: 'mutex', flags: [] },
  { method: 'rwMutex', flags: ['--shared'] },
])('an abandoned $method fails it, until a program repairs it', async ({ method, flags }) => {
  const region = tempRegion()
  const dead = await abandon(region, method, 'm')
  const run = (...args) => shmsync('run', region.path, 'm', ...flags, ...args)
  const repair = (status) =>
    node(`console.log(process.env.SHMSYNC_OWNER_DIED); process.exitCode = ${status}`)

  expect(await run(...repair(0))).toMatchObject({
    status: 65,
    stdout: '',
    stderr: expect.stringMatching(`pid ${dead.pid} .*--recover`),
  })
  expect((await run('--recover', ...repair(3))).status).toBe(3)
  expect(region[method]('m').inspect()).toMatchObject({ abandoned: true, deadOwner: dead.id })
  expect(await run('--recover', ...repair(0))).toMatchObject({ status: 0, stdout: `${dead.pid}\n` })
  expect(region[method]('m').inspect()).toMatchObject({ abandoned: false, locked: false })
})

describe.skipIf(isWindows)('signals', () => {
  test.for([
    ['SIGTERM', 143],
    ['SIGINT', 130],
    ['SIGHUP', 129],
  ])('%s is passed on, and the lock released', async ([signal, status]) => {
    const region = tempRegion()
    const command = shmsync('run', region.path, 'm', ...sh('echo $$; exec cat'))
    await firstNumberFrom(command)
    command.child.kill(signal)
    expect(await command).toMatchObject({ status, stderr: '' })
    expect(region.mutex('m').tryLock()).toBe(true)
  })

  test('a program that handles a signal keeps the lock while it cleans up', async () => {
    const region = tempRegion()
    const script = 'process.on("SIGTERM", () => console.log("cleaning")); ' + LINGER[3]
    const command = shmsync('run', region.path, 'm', ...node(script))
    await firstNumberFrom(command)
    command.child.kill('SIGTERM')
    await until(() => command.stdout.includes('cleaning'))
    expect(region.mutex('m').tryLock()).toBe(false)
    command.child.stdin.end()
    expect((await command).status).toBe(0)
  })

  test('a signal during the wait ends it, and nothing is run', async () => {
    const region = tempRegion()
    const mutex = region.mutex('m')
    mutex.lock()
    const command = shmsync('run', region.path, 'm', ...LINGER)
    await untilWaiting(mutex)
    command.child.kill('SIGTERM')
    expect(await command).toMatchObject({ status: 143, stdout: '' })
    mutex.unlock()
    expect(mutex.tryLock()).toBe(true)
  })

  test("a program that is ended by somebody else's signal abandons the lock", async () => {
    const region = tempRegion()
    const command = shmsync('run', region.path, 'm', ...sh('kill -TERM $$'))
    expect(await command).toMatchObject({
      status: 143,
      stderr: expect.stringContaining('SIGTERM, so Mutex "m" is abandoned'),
    })
    expect(thrownBy(() => region.mutex('m').lock()).owner.pid).toBe(command.child.pid)
  })

  test('if it is killed, nobody gets the lock while its program lives', async () => {
    const region = tempRegion()
    const script = 'exec 3>/dev/null 9>/dev/null; echo $$; exec sleep 600'
    const command = shmsync('run', region.path, 'm', ...sh(script))
    const pid = await firstNumberFrom(command)
    endAfterTest(pid)
    command.child.kill('SIGKILL')
    await until(() => command.child.signalCode)
    const mutex = region.mutex('m', { recover: 'ignore' })
    expect(mutex.tryLock()).toBe(false)

    process.kill(pid, 'SIGKILL')
    const deaths = []
    mutex.lock({ recover: (owner) => deaths.push(owner.pid) })
    expect(deaths).toEqual([command.child.pid])
  })

  test('once it is killed, messages do not name it as the holder', async () => {
    const region = tempRegion()
    const command = shmsync('run', region.path, 'm', ...sh('echo $$; exec sleep 600'))
    endAfterTest(await firstNumberFrom(command))
    const { pid } = command.child
    const timeout = () => thrownBy(() => region.mutex('m').lock({ timeout: 0 })).message
    expect(timeout()).toContain(`held by the job of pid ${pid} (shmsync run)`)
    command.child.kill('SIGKILL')
    await until(() => command.child.signalCode)
    expect(timeout()).toContain(`the job of pid ${pid} (shmsync run, which has ended`)
    const { stdout } = await shmsync('inspect', region.path)
    expect(stdout).toContain(`${pid} (ended, leaving its job)`)
    expect(stdout).toContain(`${pid} (shmsync run, which has ended`)
  })

  test.runIf(isLinux)(
    "a file that another thread has open for a moment is not the program's",
    async () => {
      // As glibc does when a thread first allocates memory.
      const preload = tempPath('preload.cjs')
      writeFileSync(
        preload,
        `const begun = new Int32Array(new SharedArrayBuffer(4))
      const source = \`const fs = require('node:fs'), begun = require('node:worker_threads').workerData
        Atomics.store(begun, 0, 1)
        Atomics.notify(begun, 0)
        const open = () => fs.openSync('/sys/devices/system/cpu/online')
        for (;;) Array.from({ length: 8 }, open).forEach((fd) => fs.closeSync(fd))\`
      const options = { eval: true, env: {}, execArgv: [], workerData: begun, stdout: true, stderr: true }
      new (require('node:worker_threads').Worker)(source, options).unref()
      Atomics.wait(begun, 0, 0)`,
      )
      const env = { NODE_OPTIONS: `--require ${JSON.stringify(preload)}` }
      for (let runs = 0; runs < 6; runs++) {
        const ended = await shmsync('run', tempPath(), 'm', ...sh('ls -l /proc/$$/fd'), { env })
        expect(ended).toMatchObject({ status: 0, stderr: '' })
        expect(ended.stdout).not.toContain('cpu/online')
      }
    },
  )

  test('SIGPIPE is an ordinary end', async () => {
    const region = tempRegion()
    const command = shmsync('run', region.path, 'm', ...sh('kill -PIPE $$'))
    expect(await command).toMatchObject({ status: 141, stderr: '' })
    expect(region.mutex('m').tryLock()).toBe(true)
  })

  test('a daemon that the program leaves behind holds neither the lock nor the region', async () => {
    const path = tempPath()
    const command = shmsync('run', path, 'm', ...sh('sleep 600 >/dev/null 2>&1 & echo $!'))
    const pid = await firstNumberFrom(command)
    endAfterTest(pid)
    expect((await command).status).toBe(0)
    expect((await shmsync('run', path, 'm', '--timeout', '0', ...sh('true'))).status).toBe(0)
    expect((await shmsync('rm', path)).status).toBe(0)
    expect(process.kill(pid, 0)).toBe(true)
  })
})

describe.skipIf(isWindows)('after a job has died', () => {
  const KILLED = sh('kill -KILL $$')
  const report = (status = 0) => sh(`echo "$SHMSYNC_OWNER_DIED"; exit ${status}`)

  test.for([
    { flags: [], lockIn: (region) => region.mutex('m') },
    { flags: ['--key', 'k'], lockIn: (region) => region.keyedMutex('m').locker('k') },
  ])('jobs go on, and library code still learns of it: $flags', async ({ flags, lockIn }) => {
    const region = tempRegion()
    const run = (...args) => shmsync('run', region.path, 'm', ...flags, ...args)
    const killed = run(...KILLED)
    await killed
    const { pid } = killed.child
    const told = { stdout: `${pid}\n`, stderr: expect.stringContaining(`pid ${pid} died`) }
    expect(await run(...report(3))).toMatchObject({ status: 3, ...told })
    expect(await run(...report())).toMatchObject({ status: 0, ...told })
    expect(await run(...report())).toMatchObject({ status: 0, stdout: '\n', stderr: '' })
    expect(thrownBy(() => lockIn(region).lock())).toMatchObject({
      code: 'ERR_SYNC_OWNER_DIED',
      owner: { pid },
    })
    expect(await run('--recover', ...report())).toMatchObject({ status: 0, stdout: `${pid}\n` })
    expect(lockIn(region).tryLock()).toBe(true)
  })

  test('a reader goes on too, and a second death is news again', async () => {
    const region = tempRegion()
    const lock = region.rwMutex('m')
    const run = (...args) => shmsync('run', region.path, 'm', ...args)
    await run(...KILLED)
    await run(...report())
    const second = run(...KILLED)
    await second
    const stdout = `${second.child.pid}\n`
    expect(await run('--shared', ...report(4))).toMatchObject({ status: 4, stdout })
    expect(lock.inspect()).toMatchObject({ abandoned: true, locked: false, readers: [] })
    expect(await run(...report())).toMatchObject({ status: 0, stdout })
  })

  test("in the repair of library code's death, jobs still stop", async () => {
    const region = tempRegion()
    await abandon(region, 'mutex', 'm')
    await shmsync('run', region.path, 'm', '--recover', ...sh('kill -KILL $PPID'))
    expect((await shmsync('run', region.path, 'm', ...report())).status).toBe(65)
  })
})

describe.skipIf(isWindows)('from a shell', () => {
  /** `run` in the script stands for the command, up to the program. */
  function shell(script) {
    const path = tempPath()
    const define = 'run() { "$NODE" "$COMMAND" run "$REGION" m -- "$@"; }'
    const env = { ...process.env, NODE: execPath, COMMAND: commandPath, REGION: path }
    delete env.npm_command
    const options = { env, cwd: dirname(path), encoding: 'latin1' }
    return spawnSync('bash', ['-c', `${define}; ${script}`], options)
  }

  test('the program gets the descriptors that it was given, 19 too', () => {
    const numbers = [3, 7, 19, 200]
    const write = numbers.map((fd) => `echo ${fd} >&${fd}`).join(' && ')
    const open = numbers.map((fd) => `${fd}>file${fd}`).join(' ')
    const script = `run bash -c '${write} && cat <&4' ${open} 4< <(echo piped); cat file{${numbers.join()}}`
    expect(shell(script)).toMatchObject({ stdout: 'piped\n3\n7\n19\n200\n', stderr: '' })
  })

  test.runIf(isLinux)("the program gets none of Node's own descriptors", () => {
    const list = `sh -c 'ls /proc/$$/fd; :'`
    const { stdout } = shell(`${list}; echo; run ${list}`)
    const [direct, through] = stdout.split('\n\n').map((text) => text.trim().split('\n'))
    expect(through.filter((fd) => !direct.includes(fd))).toEqual(['19'])
  })

  test.runIf(isLinux)('make keeps its jobserver', () => {
    const makefile = tempPath('Makefile')
    const inner = `$(MAKE) -s -f ${makefile} inner`
    writeFileSync(
      makefile,
      `outer:\n\t"$$NODE" "$$COMMAND" run "$$REGION" m -- ${inner}\ninner:\n\techo $(MAKEFLAGS)\n`,
    )
    expect(shell(`make -s -j2 -f ${makefile}`)).toMatchObject({
      stdout: expect.stringContaining('--jobserver-auth'),
      stderr: '',
    })
  })

  test('bytes that are not UTF-8 are refused in an argument, and intact in a variable', () => {
    expect(shell(String.raw`run echo $'caf\xe9'`)).toMatchObject({
      status: 2,
      stdout: '',
      stderr: expect.stringContaining('not UTF-8'),
    })
    expect(shell(String.raw`NAME=$'caf\xe9' run printenv NAME`).stdout).toBe('caf\xe9\n')
    if (isLinux) expect(shell(String.raw`run echo $'\xef\xbf\xbd'`).stdout).toBe('\xef\xbf\xbd\n')
  })

  test('--mode gives a new region its permissions', async () => {
    const path = tempPath()
    for (const mode of ['rw', '668', '060', '4666']) {
      expect((await shmsync('run', path, 'm', '--mode', mode, ...sh('true'))).status).toBe(2)
    }
    expect(existsSync(path)).toBe(false)
    await shmsync('run', path, 'm', '--mode', '0666', ...sh('true'))
    expect(statSync(path).mode & 0o777).toBe(0o666)
  })
})
