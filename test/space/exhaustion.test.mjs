// Running out of disk or of descriptors is an error that can be caught, and leaves nothing half made.
import { spawnSync } from 'node:child_process'
import { describe, expect, test } from 'vitest'
import { sampleBytes } from '../samples/index.mjs'
import { execPath, isLinux, startProcess, tempDir } from '../support/index.mjs'

const FULL = 'ERR_SYNC_REGION_FULL'

function addTools({ state, require }, dir) {
  state.fs = require('node:fs')
  state.path = `${dir}/region`
  state.outcome = async (action) => {
    try {
      await action()
      return 'worked'
    } catch (error) {
      return error.code ?? error.stack
    }
  }
  state.fillDisk = () =>
    state.outcome(() => state.fs.writeFileSync(`${dir}/ballast`, Buffer.alloc(2 ** 21)))
  state.freeDisk = () => state.fs.rmSync(`${dir}/ballast`)
}

describe('on a tmpfs of 1 MiB', () => {
  /** The mount is the peer's own, and goes with it. */
  async function onSmallDisk(skip, fn, ...args) {
    const dir = tempDir()
    const script = 'mount -t tmpfs -o size=1m tmpfs "$0" && exec "$@"'
    const mount = ['--mount', 'sh', '-c', script, dir]
    skip(
      spawnSync('unshare', [...mount, 'true']).status !== 0,
      'needs Linux, and the right to mount',
    )
    const peer = startProcess({ execPath: 'unshare', execArgv: [...mount, execPath] })
    await peer.run(addTools, dir)
    return peer.run(fn, ...args)
  }

  test('a region that does not fit leaves no file, and an empty file empty', async ({ skip }) => {
    const seen = await onSmallDisk(skip, async ({ Region, state }) => {
      const { fs, path, outcome } = state
      const open = () => outcome(() => Region.open(path))
      await state.fillDisk()
      const seen = [await open(), fs.existsSync(path)]
      // Now there is room for the signature, and not for the rest.
      fs.truncateSync(path.replace(/region$/, 'ballast'), 900_000)
      seen.push(await open(), fs.existsSync(path))
      fs.writeFileSync(path, '')
      seen.push(await open(), fs.statSync(path).size)
      state.freeDisk()
      return [...seen, await open()]
    })
    expect(seen).toEqual([FULL, false, FULL, false, FULL, 0, 'worked'])
  })

  test('a sparse region larger than the free storage is refused', async ({ skip }) => {
    const seen = await onSmallDisk(skip, async ({ Region, state: { fs, path, outcome } }) => {
      Region.open(path).close()
      fs.truncateSync(path, 2 ** 24)
      return outcome(() =>
        Region.open(path)
          .array('array', Uint8Array, 2 ** 23)
          .fill(1),
      )
    })
    expect(seen).toBe(FULL)
  })

  test('an array that does not fit takes neither storage nor its name', async ({ skip }) => {
    const seen = await onSmallDisk(skip, async ({ Region, state: { fs, path, outcome } }) => {
      const region = Region.open(path)
      const before = fs.readFileSync(path)
      const make = (size) => outcome(() => region.array('array', Uint8Array, size).fill(1))
      return [await make(2 ** 20), fs.readFileSync(path).equals(before), await make(2 ** 16)]
    })
    expect(seen).toEqual([FULL, true, 'worked'])
  })

  test('contents that do not fit are refused, lose nothing, and leave room to wait', async ({
    skip,
  }) => {
    const seen = await onSmallDisk(skip, async ({ Region, state: { path, outcome } }) => {
      const region = Region.open(path)
      const value = region.value('value', { initial: 'kept' })
      const map = region.map('map').set('key', 'kept')
      const channel = region.channel('channel', { capacity: 1000 })
      const textOf = (number) => String(number).repeat(10_000 / String(number).length)
      let sent = 0
      while ((await outcome(() => channel.send(textOf(sent)))) === 'worked') sent++
      const large = 'x'.repeat(100_000)
      const writes = [
        () => channel.send(large),
        () => value.store(large),
        () => map.set('key', large),
      ]
      const whileFull = []
      for (const write of writes) whileFull.push(await outcome(write))
      const wait = await outcome(() => region.channel('idle').receiveAsync({ timeout: 1 }))
      const kept = [value.load(), map.get('key'), channel.length === sent && sent > 20]
      for (let number = 0; number < sent; number++) {
        if (channel.receive() !== textOf(number)) kept.push(`message ${number} is wrong`)
      }
      return { whileFull, wait, kept, later: await outcome(writes[1]) }
    })
    expect(seen).toEqual({
      whileFull: [FULL, FULL, FULL],
      wait: 'ERR_SYNC_TIMEOUT',
      kept: ['kept', 'kept', true],
      later: 'worked',
    })
  })

  test('a file of format 1 with no room for its copy stays whole', async ({ skip }) => {
    const convert = async ({ Region, state }, sample) => {
      const { fs, path, outcome } = state
      fs.writeFileSync(path, sample)
      await state.fillDisk()
      const seen = [await outcome(() => Region.open(path)), fs.readFileSync(path).equals(sample)]
      return [...seen, fs.readdirSync(path.slice(0, -'region'.length)).sort()]
    }
    const seen = await onSmallDisk(skip, convert, sampleBytes(1))
    expect(seen).toEqual([FULL, true, ['ballast', 'region']])
  })

  test('a full one refuses messages and values, loses none, and can be drained', async ({
    skip,
  }) => {
    const seen = await onSmallDisk(skip, async ({ Region, state }) => {
      const { outcome } = state
      const region = Region.open(state.path)
      const channel = region.channel('channel', { capacity: 100_000 })
      const value = region.value('value', { initial: 'kept' })
      const refusals = []
      let sent = 0
      for (const size of [70_000, 1000, 0]) {
        const sendAll = () => {
          for (; ; sent++) channel.send({ id: sent, text: 'x'.repeat(size) })
        }
        refusals.push(await outcome(sendAll))
        await state.fillDisk()
      }
      refusals.push(await outcome(() => value.store('x'.repeat(70_000))))
      const kept = value.load()
      let inOrder = 0
      while (channel.length > 0) inOrder += channel.withMessage(({ id }) => id === inOrder)
      const again = await outcome(() => value.store('x'.repeat(70_000)))
      return { refusals, kept, missing: sent - inOrder, again }
    })
    expect(seen).toEqual({
      refusals: Array(4).fill(FULL),
      kept: 'kept',
      missing: 0,
      again: 'worked',
    })
  })

  test('a map refuses or evicts, loses nothing else, and leaves room for locks', async ({
    skip,
  }) => {
    const seen = await onSmallDisk(skip, async ({ Region, state: { path, outcome } }) => {
      const region = Region.open(path)
      const map = region.map('map').set('count', 0)
      const text = 'x'.repeat(100)
      let count = 0
      const refusal = await outcome(() => {
        for (; ; count++) map.set(`${count}`, text)
      })
      const missing = count - map.values().reduce((whole, value) => whole + (value === text), 0)
      const uses = await outcome(() => {
        map.increment('count')
        map.expire('0', 1e6)
        map.delete('1')
        region.keyedMutex('keys').withLock('key', () => {})
      })
      region.map('map', { evict: true, resize: true })
      const evicting = await outcome(() => {
        for (let i = 0; i < 5 * count; i++) map.set(`new ${i}`, text)
      })
      const tooLarge = await outcome(() => map.set('large', Buffer.alloc(2 ** 20)))
      return {
        refusal,
        missing,
        uses,
        evicting,
        tooLarge,
        staysFull: map.size > count / 2 && count > 1000,
      }
    })
    expect(seen).toEqual({
      refusal: FULL,
      missing: 0,
      uses: 'worked',
      evicting: 'worked',
      tooLarge: FULL,
      staysFull: true,
    })
  })

  test('a region that cannot grow refuses what needs room, and serves again later', async ({
    skip,
  }) => {
    const seen = await onSmallDisk(skip, async ({ Region, state }) => {
      const { outcome } = state
      const region = Region.open(state.path)
      const makers = {
        mutex: [],
        rwMutex: [],
        waitGroup: [],
        once: [],
        cond: [region.mutex('old mutex')],
        semaphore: [1],
        value: [{ maxBytes: 8 }],
        channel: [{ capacity: 1, maxBytes: 8 }],
        keyedMutex: [],
      }
      const make = (age, kind) => region[kind](`${age} ${kind}`, ...makers[kind])
      const old = Object.fromEntries(Object.keys(makers).map((kind) => [kind, make('old', kind)]))
      // These then have the storage that small values need.
      for (let i = 0; i < 3; i++) old.value.store(old.channel.receive(old.channel.send(1)))
      const busy = region.waitGroup('busy')
      busy.add()
      const soon = { timeout: 1 }
      const nothing = () => {}
      const uses = {
        lock: () => old.mutex.withLock(nothing),
        write: () => old.rwMutex.withLock(nothing),
        once: () => old.once.do(nothing),
        store: () => old.value.store(1),
        message: () => old.channel.receive(old.channel.send(1)),
        read: () => old.rwMutex.withRLock(nothing),
        permit: () => old.semaphore.withPermitAsync(nothing),
        go: () => old.waitGroup.go(nothing),
        key: () => old.keyedMutex.withLock('key', nothing),
        wait: () => busy.wait(soon),
        receive: () => old.channel.receiveAsync(soon),
        cond: () => old.mutex.withLock(() => old.cond.wait(soon)),
      }
      const tryAll = async () => {
        const made = new Set()
        const used = {}
        for (const kind in makers) made.add(await outcome(() => make('new', kind)))
        for (const use in uses) used[use] = await outcome(uses[use])
        const names = region.inspect().objects.filter(({ name }) => name.startsWith('new '))
        return { made: [...made], listed: names.length, ...used }
      }

      await state.fillDisk()
      // Some keys need more room than others, so the first refusal may leave some.
      for (let key = 0, refusals = 0; refusals < 100; key++)
        refusals += (await outcome(() => region.keyedMutex('filler').lock(`${key}`))) !== 'worked'
      const whileFull = await tryAll()
      state.freeDisk()
      return [whileFull, await tryAll()]
    })
    const each = (names, outcome) => Object.fromEntries(names.map((name) => [name, outcome]))
    const needNoRoom = each(['lock', 'write', 'once', 'store', 'message'], 'worked')
    const [holds, waits] = [
      ['read', 'permit', 'go'],
      ['wait', 'receive', 'cond'],
    ]
    expect(seen[0]).toEqual({
      ...needNoRoom,
      ...each([...holds, ...waits, 'key'], FULL),
      made: [FULL],
      listed: 0,
    })
    expect(seen[1]).toEqual({
      ...needNoRoom,
      ...each([...holds, 'key'], 'worked'),
      ...each(waits, 'ERR_SYNC_TIMEOUT'),
      made: ['worked'],
      listed: 9,
    })
  })
})

test.runIf(isLinux)(
  'without descriptors, opening fails cleanly and an open region works',
  async () => {
    const limited = ['-c', 'ulimit -n 64 && exec "$0" "$@"', execPath]
    const peer = startProcess({ execPath: 'sh', execArgv: limited })
    await peer.run(addTools, tempDir())
    const { opens, uses } = await peer.run(async ({ Region, state: { fs, path, outcome } }) => {
      const region = Region.open(`${path}-open`)
      const taken = []
      while ((await outcome(() => taken.push(fs.openSync(path + '-open')))) === 'worked');
      const uses = [
        await outcome(() => region.array('array', Uint8Array, 2 ** 20).fill(1)),
        await outcome(() => region.channel('channel').receiveAsync({ timeout: 1 })),
      ]
      const opens = []
      do {
        const opened = await outcome(() => Region.open(path))
        opens.push([opened, fs.statSync(path, { throwIfNoEntry: false })?.size > 0])
        fs.closeSync(taken.pop())
      } while (opens.at(-1)[0] !== 'worked')
      return { opens, uses }
    })
    expect(uses).toEqual(['worked', 'ERR_SYNC_TIMEOUT'])
    // The file takes two descriptors, and each folder on its path takes one.
    expect(opens.length).toBeGreaterThan(3)
    const refusals = Array(opens.length - 1).fill(['ERR_SYNC_REGION_ACCESS', false])
    expect(opens).toEqual([...refusals, ['worked', true]])
  },
)
