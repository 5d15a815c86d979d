// A stand-in for the slow API that the service protects.
import { createServer } from 'node:http'
import { setTimeout } from 'node:timers/promises'

createServer(async ({ url }, response) => {
  console.log(`The upstream was asked for ${url}`)
  await setTimeout(200)
  response.end(JSON.stringify({ url, price: 42 }))
}).listen(4000, '127.0.0.1')
