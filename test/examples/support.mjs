import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { afterTest, packageRoot, until } from '../support/index.mjs'

const examples = join(packageRoot, 'examples')

/** Loads a package that an example has installed. */
export function dependency(example, name) {
  return createRequire(join(examples, example, 'package.json'))(name)
}

/** Runs a program of examples/ until the test ends, and collects what it prints. */
export function start(program, args = [], env = process.env) {
  const child = spawn(process.execPath, [join(examples, program), ...args], { env })
  const lines = []
  let stderr = ''
  createInterface(child.stdout).on('line', (line) => lines.push(line))
  child.stderr.on('data', (data) => (stderr += data))
  const exited = once(child, 'close').then(([code]) => ({ code, stderr, lines }))
  const matches = (pattern) => lines.map((line) => pattern.exec(line)).filter(Boolean)
  const kill = (signal = 'SIGKILL') => (child.kill(signal), exited)
  // With SIGTERM, a program removes its temporary files.
  afterTest(() => kill('SIGTERM'), { early: true })
  return {
    pid: child.pid,
    lines,
    exited,
    kill,
    matches,
    /** Waits for `count` lines that match, and gives the matches. */
    printed: (pattern, count = 1) =>
      until(
        () => matches(pattern).length >= count && matches(pattern),
        () => `${count} of ${pattern} in:\n${lines.join('\n')}\n${stderr}`,
      ),
  }
}

/** Serves on a loopback port until the test ends, and gives the URL. */
export async function serve(listener) {
  const server = createServer(listener)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  afterTest(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

/** The whole numbers from `first` to `last`. */
export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i)

export const ascending = (numbers) => numbers.toSorted((a, b) => a - b)
