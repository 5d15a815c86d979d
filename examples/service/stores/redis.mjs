// Many hosts: each library's Redis store.
import KeyvRedis from '@keyv/redis'
import { RedisStore as RedisSessions } from 'connect-redis'
import { RedisStore as RedisLimits } from 'rate-limit-redis'
import { createClient } from 'redis'

const url = process.env.REDIS_URL
if (!url) throw new Error('Set REDIS_URL')
const client = await createClient({ url }).on('error', console.error).connect()

export const limits = new RedisLimits({ sendCommand: (...args) => client.sendCommand(args) })
export const sessions = new RedisSessions({ client })
export const cache = new KeyvRedis(url)
