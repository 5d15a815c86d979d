import { readFileSync, writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { Issuer } from '../../examples/token-refresh/issuer.mjs'
import { tempPath, tempRegion, until, untilWaiting } from '../support/index.mjs'
import { range, serve, start } from './support.mjs'

/** Starts five commands, and kills the one whose request has reached `onFirstRequest`. */
async function killTheRefresher(issuer, onFirstRequest) {
  let requests = 0
  const url = await serve((request, response) =>
    ++requests === 1 ? onFirstRequest(request) : issuer.handle(request, response),
  )
  const file = tempPath('credentials.json')
  writeFileSync(file, JSON.stringify({ url, refreshToken: issuer.refreshToken, expiresAt: 0 }))
  const mutex = tempRegion(`${file}.lock`).mutex('refresh')

  const commands = range(1, 5).map(() => start('token-refresh/cli.mjs', [file]))
  await untilWaiting(mutex, 4)
  await until(() => requests > 0)
  const victim = commands.find(({ pid }) => pid === mutex.inspect().owner.pid)
  await victim.kill()
  const results = await Promise.all(commands.filter((c) => c !== victim).map((c) => c.exited))
  return { results, saved: JSON.parse(readFileSync(file, 'utf8')) }
}

test('the token is refreshed once, though the first to try is killed', async () => {
  const issuer = new Issuer()
  const { results, saved } = await killTheRefresher(issuer, () => {})
  expect(issuer).toMatchObject({ refreshes: 1, refusals: 0, refreshToken: saved.refreshToken })
  expect(results).toEqual(Array(4).fill({ code: 0, stderr: '', lines: [saved.accessToken] }))
})

test('if the new token dies with its holder, the others say to log in', async () => {
  const issuer = new Issuer()
  const { results } = await killTheRefresher(issuer, (request) =>
    issuer.handle(request, { end() {} }),
  )
  expect(issuer.refreshes).toBe(1)
  const stderr = expect.stringContaining('Error: The refresh token is spent')
  expect(results).toEqual(Array(4).fill({ code: 1, stderr, lines: [] }))
})

test('the demonstration prints one token five times', async () => {
  const { lines, ...end } = await start('token-refresh/main.mjs').exited
  expect(end).toEqual({ code: 0, stderr: '' })
  expect(lines).toEqual([...Array(5).fill(lines[0]), 'Refreshes: 1, refused: 0'])
})
