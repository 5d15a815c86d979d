import { spawn } from 'node:child_process'
import { join } from 'node:path'
import { afterTest } from './cleanup.mjs'
import { execPath, packageRoot } from './platform.mjs'
import { track } from './wait.mjs'

export const commandPath = join(packageRoot, 'dist/cli.js')

/**
 * Starts the `shmsync` command. The promise is of its `{ status, signal, stdout, stderr }`. Until
 * then, it has the `child`, and the `stdout` so far.
 */
export function shmsync(...args) {
  const { env, ...options } = typeof args.at(-1) === 'object' ? args.pop() : {}
  const child = spawn(execPath, [commandPath, ...args], {
    env: { ...process.env, ...env },
    ...options,
  })
  const command = new Promise((resolve) =>
    child.on('close', (status, signal) =>
      resolve({ status, signal, stdout: command.stdout, stderr: command.stderr }),
    ),
  )
  for (const name of ['stdout', 'stderr']) {
    command[name] = ''
    child[name]?.setEncoding('utf8').on('data', (text) => (command[name] += text))
  }
  afterTest(() => child.kill('SIGKILL'), { early: true })
  return Object.assign(track(command), { child })
}
