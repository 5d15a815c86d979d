// A stand-in for an OAuth server that rotates its refresh token on every use.
import { randomUUID } from 'node:crypto'
import { text } from 'node:stream/consumers'

export class Issuer {
  refreshToken = randomUUID()
  refreshes = 0
  refusals = 0

  /** @type {import('node:http').RequestListener} */
  handle = async (request, response) => {
    if ((await text(request)) !== this.refreshToken) {
      this.refusals++
      return response.writeHead(401).end()
    }
    this.refreshes++
    const refreshToken = (this.refreshToken = randomUUID())
    const expiresAt = Date.now() + 3_600_000
    response.end(JSON.stringify({ accessToken: randomUUID(), refreshToken, expiresAt }))
  }
}
