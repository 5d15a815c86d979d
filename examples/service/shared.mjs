// What every instance opens. Whoever comes first makes it, and it outlasts them all.
import { Region } from 'shmsync'

export const region = Region.open(process.env.REGION ?? 'shop')

export const config = region.value('config', {
  initial: { limit: 100, cacheMs: 60_000, keepAliveMs: 5000 },
})
