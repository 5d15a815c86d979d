import { readFileSync, writeFileSync } from 'node:fs'
import { Region } from 'shmsync'
import { expect, test } from 'vitest'
import { shmsync } from '../support/command.mjs'
import { tempPath } from '../support/index.mjs'

test("inspect shows each SharedValue's value, as text that is safe for a terminal", async () => {
  const path = tempPath()
  {
    using region = Region.open(path)
    region.value('config').store({ limit: 5, note: '\x1b[2J\u009b' })
    region.value('rich').store(new Map([[1n, new Date(0)]]))
    region.value('long').store('x'.repeat(100_000))
    region.value('damaged').store({ mark: 'here' })
  }
  const bytes = readFileSync(path)
  bytes.write('}', bytes.indexOf('{"mark"'))
  writeFileSync(path, bytes)

  const { stdout } = await shmsync('inspect', path)
  expect(stdout.split('\n').slice(-5)).toEqual([
    String.raw`config = { limit: 5, note: '\x1B[2J\x9B' }`,
    'rich = Map(1) { 1n => 1970-01-01T00:00:00.000Z }',
    `long = '${'x'.repeat(199)}…`,
    'damaged = [ERR_SYNC_REGION_DAMAGED]',
    '',
  ])
  expect(JSON.parse((await shmsync('inspect', path, '--json')).stdout).objects).toMatchObject([
    { value: { limit: 5 } },
    { valueText: expect.stringContaining('Map(1)') },
    { value: 'x'.repeat(100_000) },
    { valueText: '[ERR_SYNC_REGION_DAMAGED]' },
  ])
  expect(readFileSync(path).equals(bytes)).toBe(true)
})
