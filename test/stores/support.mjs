import { once } from 'node:events'
import { afterTest, tempRegion } from '../support/index.mjs'

/** A map in a region of its own. */
export const tempMap = (options) => tempRegion().map('map', options)

/** Serves an Express app on a loopback port until the test ends, and gives the URL. */
export async function serve(app) {
  const server = app.listen(0, '127.0.0.1')
  await once(server, 'listening')
  afterTest(() => server.close().closeAllConnections(), { early: true })
  return `http://127.0.0.1:${server.address().port}`
}

/** Adds entries of shrinking sizes, until the map has refused a long run of the smallest. */
export function fill(map) {
  let count = 0
  for (const value of ['x'.repeat(1000), 'x'.repeat(50), 0]) {
    for (let refusals = 0; refusals < 500;) {
      try {
        map.set(String(count++), value)
        refusals = 0
      } catch (error) {
        if (error.code !== 'ERR_SYNC_REGION_FULL') throw error
        refusals++
      }
    }
  }
}

/** A map that `fill` fills quickly. */
export const SMALL = { maxBytes: 1 << 18 }
