// How a file of format 1 is converted. format.test.mjs checks what it holds afterwards, and
// test/upgrade/ meets the release that wrote it.
import * as fs from 'node:fs'
import { dirname } from 'node:path'
import { Region } from 'shmsync'
import { expect, test } from 'vitest'
import { fileWith, offsets, sampleBytes } from '../samples/index.mjs'
import { shmsync } from '../support/command.mjs'
import * as support from '../support/index.mjs'

const { isWindows, startProcess, tempPath, tempRegion } = support

const versionOf = (path) => fs.readFileSync(path).readUInt32LE(offsets.version)
const filesBeside = (path) => fs.readdirSync(dirname(path))

function expectUntouched(path) {
  expect(fs.readFileSync(path).equals(sampleBytes(1))).toBe(true)
  expect(filesBeside(path)).toEqual(['region'])
}

test('openers that race all get the one converted file', async () => {
  const peers = Array.from({ length: 4 }, () => startProcess())
  function take({ Region }, path, startAt) {
    while (Date.now() < startAt);
    const region = Region.open(path)
    const message = region.channel('channel').tryReceive()
    region.close()
    return message !== undefined
  }
  for (let round = 0; round < 10; round++) {
    const path = fileWith(sampleBytes(1))
    const startAt = Date.now() + 3
    const taken = await Promise.all(peers.map((peer) => peer.run(take, path, startAt)))
    expect(taken.filter(Boolean)).toHaveLength(3)
    expect([versionOf(path), filesBeside(path)]).toEqual([2, ['region']])
  }
})

test('the first start after it may change a setting', () => {
  const region = tempRegion(fileWith(sampleBytes(1)))
  expect(region.semaphore('semaphore', 6).available).toBe(6)
  expect(region.channel('channel', { capacity: 1 }).length).toBe(3)
  expect(region.delete('floats')).toBe(true)
})

test('a file that its maker never finished becomes an empty region', () => {
  const path = fileWith(sampleBytes(1).subarray(0, 16))
  expect(tempRegion(path).inspect().objects).toEqual([])
})

test.skipIf(isWindows)('it keeps the permissions, and a link to the file', () => {
  const path = fileWith(sampleBytes(1))
  fs.chmodSync(path, 0o660)
  if (process.getuid() === 0) fs.chownSync(path, 65534, 65533)
  const { mode, uid, gid } = fs.statSync(path)
  const link = tempPath()
  fs.symlinkSync(path, link)
  tempRegion(link)
  expect(versionOf(path)).toBe(2)
  expect(fs.statSync(link)).toMatchObject({ mode, uid, gid })
})

/** Root may do anything, so it first becomes another user. */
const openAsUser = (path) =>
  startProcess().run(({ Region }, path) => {
    Region.temp().close() // loads the addon while it can still be read
    if (process.getuid() === 0) process.setuid(65534)
    Region.open(path)
  }, path)

test.skipIf(isWindows)('in a folder that cannot be written it says why it fails', async () => {
  const path = fileWith(sampleBytes(1))
  fs.chmodSync(path, 0o666)
  fs.chmodSync(dirname(path), 0o555)
  const error = await openAsUser(path).catch((thrown) => thrown)
  fs.chmodSync(dirname(path), 0o700)
  expect(error.code).toBe('ERR_SYNC_REGION_ACCESS')
  expect(error.message).toMatch(/format 1.*in the same folder.*Permission denied/)
  expectUntouched(path)
})

test.runIf(process.getuid?.() === 0)(
  'a member of its group cannot take it from its owner',
  async () => {
    const path = fileWith(sampleBytes(1))
    fs.chmodSync(dirname(path), 0o777)
    fs.chownSync(path, 65533, process.getgid())
    fs.chmodSync(path, 0o660)
    await expect(openAsUser(path)).rejects.toThrow(/open it once as its owner/)
    expectUntouched(path)
  },
)

test.skipIf(isWindows)('a file with two hard links is not split into two regions', () => {
  const path = fileWith(sampleBytes(1))
  fs.linkSync(path, tempPath())
  expect(() => Region.open(path)).toThrow(/hard links/)
  expectUntouched(path)
})

test('the command inspects it without converting it', async () => {
  const path = fileWith(sampleBytes(1))
  const { objects } = JSON.parse((await shmsync('inspect', path, '--json')).stdout)
  expect(objects.find(({ name }) => name === 'channel')).toMatchObject({ length: 3 })
  expectUntouched(path)
})

test('it can be removed or reset as it is', () => {
  expect(Region.remove(fileWith(sampleBytes(1)))).toBe(true)
  const region = tempRegion(fileWith(sampleBytes(1)), { resetIfUnused: true })
  expect(region.inspect().objects).toEqual([])
})
