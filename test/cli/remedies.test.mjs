// The command at the end of an error's message works when it is pasted into a shell.
import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { Mutex } from 'shmsync'
import { describe, expect, test } from 'vitest'
import { commandPath } from '../support/command.mjs'
import {
  execPath,
  isWindows,
  startProcess,
  startWorker,
  tempDir,
  tempPath,
  tempRegion,
  thrownBy,
} from '../support/index.mjs'

const ODD = `-é it's "$(touch made)" \\ *`

function paste({ message }) {
  const cwd = tempDir()
  const command = message.slice(message.indexOf(': npx shmsync ') + 2)
  const script = `npx() { shift; "$NODE" "$COMMAND" "$@"; }; ${command}`
  const env = { ...process.env, NODE: execPath, COMMAND: commandPath }
  const { status, stderr } = spawnSync('sh', ['-c', script], { cwd, env, encoding: 'utf8' })
  expect([status, stderr, readdirSync(cwd)]).toEqual([0, '', []])
}

async function dieAfter(action, ...args) {
  const peer = startProcess()
  await peer.run(action, ...args)
  await peer.kill()
}

describe.skipIf(isWindows)('an operator can', () => {
  test('recover a lock and a key, whatever they are called', async () => {
    const region = tempRegion(tempPath(ODD))
    function hold({ Region }, path, odd) {
      const region = Region.open(path)
      region.rwMutex(odd).lock()
      region.keyedMutex('keys').lock(odd)
    }
    await dieAfter(hold, region.path, ODD)
    for (const lock of [region.rwMutex(ODD).rlocker(), region.keyedMutex('keys').locker(ODD)]) {
      paste(thrownBy(() => lock.lock()))
      expect(lock.tryLock()).toBe(true)
    }
  })

  test('reset a WaitGroup', async () => {
    const region = tempRegion()
    const join = ({ Region }, path) => {
      const group = Region.open(path).waitGroup('group')
      void group.go(() => new Promise(() => {}))
    }
    await dieAfter(join, region.path)
    const group = region.waitGroup('group')
    paste(thrownBy(() => group.wait()))
    expect(group.inspect()).toMatchObject({ abandoned: false, count: 0 })
  })

  test('change a setting that others are using', () => {
    const region = tempRegion()
    region.semaphore(ODD, 2).acquire()
    paste(thrownBy(() => region.semaphore(ODD, 5)))
    expect(region.semaphore(ODD, 5).available).toBe(4)
  })

  test('change two settings of a map, and keep its entries', () => {
    const region = tempRegion()
    region.map('cache').set('kept', 1)
    const wanted = { maxBytes: 2 ** 20, evict: true }
    paste(thrownBy(() => region.map('cache', wanted)))
    expect(region.map('cache', wanted).get('kept')).toBe(1)
  })

  test('free a name that has another kind, and keep the rest', () => {
    const region = tempRegion()
    region.mutex(ODD)
    region.value('kept').store(1)
    paste(thrownBy(() => region.semaphore(ODD, 2)))
    expect([region.semaphore(ODD, 2).available, region.value('kept').load()]).toEqual([2, 1])
  })
})

test('no command is offered with a name that cannot be shown, or for process memory', async () => {
  const region = tempRegion()
  region.mutex('a\nb')
  expect(thrownBy(() => region.once('a\nb')).message).toMatch(/shmsync delete \(see its --help\)$/)

  const mutex = new Mutex()
  const worker = startWorker()
  await worker.run(({ Mutex }, handle) => Mutex.from(handle).lock(), mutex.handle)
  await worker.kill()
  expect(thrownBy(() => mutex.lock()).message).not.toContain('npx')
})
