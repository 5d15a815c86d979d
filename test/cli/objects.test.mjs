// `shmsync resize` and `shmsync delete`.
import { existsSync } from 'node:fs'
import { expect, test } from 'vitest'
import { shmsync } from '../support/command.mjs'
import { tempPath, tempRegion } from '../support/index.mjs'

const failure = (status, problem) => ({
  status,
  stdout: '',
  stderr: expect.stringMatching(problem),
})

test.for([
  { method: 'semaphore', first: 1, change: ['permits', '6'], says: 'permits 6' },
  {
    method: 'channel',
    first: { maxBytes: 9 },
    change: ['capacity', '7'],
    says: 'capacity 7 and maxBytes 9',
  },
  { method: 'value', first: { initial: 1 }, change: ['maxBytes', '99'], says: 'maxBytes 99' },
  {
    method: 'map',
    first: { maxBytes: 70_000 },
    change: ['evict', 'true'],
    says: 'maxBytes 70000 and evict true',
  },
])('resize changes one setting of a $method in use', async ({ method, first, change, says }) => {
  const region = tempRegion()
  const object = region[method]('it', first)
  const { stdout } = await shmsync('resize', region.path, 'it', ...change)
  expect(stdout).toBe(`${object.inspect().kind} "it" now has ${says}\n`)
  expect(object.inspect()[change[0]]).toBe(JSON.parse(change[1]))
})

test('resize refuses what the library would, and makes nothing', async () => {
  const region = tempRegion()
  region.semaphore('it', 2)
  region.mutex('lock')
  const before = region.inspect().objects
  const cases = [
    [['it', 'permits', '0'], failure(1, /permits must be/)],
    [['it', 'permits', 'true'], failure(1, /permits must be/)],
    [['it', 'permits', '1e3'], failure(2, /VALUE must be/)],
    [['it', 'capacity', '1'], failure(1, /no setting "capacity": it has permits/)],
    [['lock', 'permits', '1'], failure(1, /it has none/)],
    [['other', 'permits', '1'], failure(1, /no object "other"/)],
  ]
  const results = await Promise.all(cases.map(([args]) => shmsync('resize', region.path, ...args)))
  expect(results).toMatchObject(cases.map(([, result]) => result))
  expect(region.inspect().objects).toEqual(before)
})

test('delete removes an object once nobody holds it, and makes no region', async () => {
  const region = tempRegion()
  const remove = (path = region.path) => shmsync('delete', path, 'it')
  const guard = region.mutex('it').guard()
  expect(await remove()).toMatchObject(failure(1, /held or awaited/))
  guard.unlock()
  expect(await remove()).toMatchObject({ status: 0, stdout: 'Deleted Mutex "it"\n' })
  expect(await remove()).toMatchObject(failure(1, /no object "it"/))
  const nowhere = tempPath()
  expect([(await remove(nowhere)).status, existsSync(nowhere)]).toEqual([1, false])
})
