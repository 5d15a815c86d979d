// A Redis server of the trial's own, on a Unix socket, that keeps nothing on disk.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import type { Trial } from '../harness/model.js'
import { scratchDirectory } from '../harness/scratch.js'

async function start(): Promise<{ socket: string; stop(): void }> {
  const directory = scratchDirectory()
  const socket = join(directory, 'redis')
  const server = spawn(
    'redis-server',
    ['--port', '0', '--unixsocket', socket, '--save', '', '--dir', directory],
    { stdio: ['ignore', 'pipe', 'inherit'] },
  )
  const stop = (): void => {
    process.off('exit', stop)
    server.kill('SIGKILL')
  }
  process.on('exit', stop)
  await once(server, 'spawn')
  for await (const line of createInterface(server.stdout)) {
    if (/ready to accept connections/i.test(line)) return { socket, stop }
  }
  throw new Error('redis-server ended before it was ready')
}

/** `redis-server` must be on the PATH. */
export function withRedis(trialOn: (socket: string) => Trial): Trial {
  return {
    ...trialOn(''),
    async open(windowMs) {
      const server = await start()
      const session = await trialOn(server.socket).open(windowMs)
      return { ...session, close: () => session.close().finally(() => server.stop()) }
    },
  }
}
