// Prints a good access token. Run any number at once: the refresh token works only once, so one
// of them refreshes it and the others use the result.
import { readFile, rename, writeFile } from 'node:fs/promises'
import { resolve } from 'node:path'
import { Region } from 'shmsync'

/** @typedef {{ url: string, accessToken: string, refreshToken: string, expiresAt: number }} Credentials */

if (process.argv.length !== 3) throw new Error('Usage: node cli.mjs CREDENTIALS_FILE')
const file = resolve(process.argv[2])

/** @returns {Promise<Credentials>} */
const read = async () => JSON.parse(await readFile(file, 'utf8'))

/** @returns {Promise<Credentials>} */
async function refresh() {
  const old = await read() // again: another process may have refreshed while this one waited
  if (old.expiresAt > Date.now()) return old

  const signal = AbortSignal.timeout(30_000)
  const response = await fetch(old.url, { method: 'POST', body: old.refreshToken, signal })
  // A process killed between the server's answer and the rename takes the new token with it.
  // No lock can prevent that.
  if (response.status === 401) throw new Error('The refresh token is spent: log in again')
  if (!response.ok) throw new Error(`The refresh failed with status ${response.status}`)

  const fresh = { ...old, .../** @type {object} */ (await response.json()) }
  await writeFile(`${file}.new`, JSON.stringify(fresh), { mode: 0o600 })
  await rename(`${file}.new`, file)
  return fresh
}

let credentials = await read()
if (credentials.expiresAt <= Date.now()) {
  // The file is replaced in one step, so a killed holder leaves nothing to repair.
  const mutex = Region.open(`${file}.lock`).mutex('refresh', { recover: 'ignore' })
  credentials = await mutex.withLockAsync(refresh, { timeout: 60_000 })
}
console.log(credentials.accessToken)
