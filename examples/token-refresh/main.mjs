// Starts an issuer, and five commands at once that all find their access token expired.
import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { Issuer } from './issuer.mjs'

const issuer = new Issuer()
const server = createServer(issuer.handle).listen(0, '127.0.0.1').unref()
await once(server, 'listening')
const { port } = /** @type {import('node:net').AddressInfo} */ (server.address())

const folder = mkdtempSync(join(tmpdir(), 'token-refresh-'))
process.on('exit', () => rmSync(folder, { recursive: true }))
const file = join(folder, 'credentials.json')
const url = `http://127.0.0.1:${port}`
writeFileSync(file, JSON.stringify({ url, refreshToken: issuer.refreshToken, expiresAt: 0 }))

const cli = fileURLToPath(new URL('cli.mjs', import.meta.url))
const runs = Array.from({ length: 5 }, () => promisify(execFile)(process.execPath, [cli, file]))
for (const { stdout } of await Promise.all(runs)) process.stdout.write(stdout)
console.log(`Refreshes: ${issuer.refreshes}, refused: ${issuer.refusals}`)
