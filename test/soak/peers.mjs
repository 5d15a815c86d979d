// Starts, drives, stops and kills the processes of the soak and of the kill-point sweep. Linux only.
import { execFileSync, spawn } from 'node:child_process'
import { EventEmitter, once } from 'node:events'
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { createServer } from 'node:net'
import { basename, join } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import headers from 'node-api-headers'

const here = (name) => fileURLToPath(new URL(name, import.meta.url))

// Most of what a forked process costs is in the pages that it touches, and in compiling.
const FORK_FLAGS = [
  '--single-threaded',
  '--expose-gc',
  '--max-semi-space-size=1',
  '--no-flush-bytecode',
  '--no-opt',
]

/** A folder in memory that goes when this process does. */
export function scratchFolder() {
  const folder = mkdtempSync('/dev/shm/shmsync-test-')
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }))
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))
  return folder
}

/** Compiles a one-file addon into build/, since /dev/shm may forbid running code. */
export function compileAddon(source) {
  const output = here(`../../build/${basename(source, '.cc')}.node`)
  const flags = ['-std=c++20', '-shared', '-fPIC', '-O1', '-I', headers.include_dir]
  execFileSync(process.env.CXX ?? 'c++', [...flags, source, '-o', output], { stdio: 'inherit' })
  return output
}

/** Emits 'notice' for a message that answers no call. */
class Peer extends EventEmitter {
  #socket
  #calls = new Map()
  #lastId = 0
  #closed
  isGone = false

  constructor(socket, lines, pid) {
    super()
    this.#socket = socket
    this.pid = pid
    this.#closed = new Promise((resolve) => socket.on('close', resolve)).then(() => {
      this.isGone = true
      if (!this.mayDie) throw new Error(`process ${pid} has crashed`)
    })
    lines.on('line', (line) => {
      const message = JSON.parse(line)
      if (!('id' in message)) return this.emit('notice', message)
      this.#calls.get(message.id)(message)
      this.#calls.delete(message.id)
    })
  }

  /** Never settles if the process dies first. */
  call(action, ...args) {
    const id = ++this.#lastId
    this.#socket.write(JSON.stringify({ id, action, args }) + '\n')
    return new Promise((resolve, reject) => {
      this.#calls.set(id, ({ result, error }) =>
        error ? reject(new Error(`${action} in process ${this.pid}: ${error}`)) : resolve(result),
      )
    })
  }

  signal(name) {
    try {
      if (!this.isGone) process.kill(this.pid, name)
    } catch (error) {
      if (error.code !== 'ESRCH') throw error // it has died, and its socket is about to say so
    }
  }

  /** Waits for a stop that is on its way, which would otherwise outlast the SIGCONT. */
  async resume() {
    while (!/\) T /.test(readFileSync(`/proc/${this.pid}/stat`, 'latin1'))) await sleep(1)
    this.signal('SIGCONT')
  }

  async kill() {
    this.mayDie = true
    this.signal('SIGKILL')
    await this.gone()
  }

  /** Resolves when the system has released all that the process had. */
  async gone() {
    await this.#closed
    while (existsSync(`/proc/${this.pid}`)) await sleep(1)
  }
}

/** Gives `fork()` for a cheap process, and `spawn()` for one that can have workers. */
export function startPeers(folder, actionsPath) {
  const socketPath = join(folder, 'socket')
  const waiting = new Map()
  const awaitingFork = []
  createServer(async (socket) => {
    socket.on('error', () => {}) // a killed peer resets it, and 'close' follows
    const lines = createInterface({ input: socket }).on('error', () => {})
    const { pid } = JSON.parse((await once(lines, 'line'))[0])
    ;(waiting.get(pid) ?? awaitingFork.shift())(new Peer(socket, lines, pid))
    waiting.delete(pid)
  }).listen(socketPath)

  function start(flags, ...args) {
    const child = spawn(
      process.execPath,
      [...flags, here('peer-main.cjs'), socketPath, actionsPath, ...args],
      { stdio: ['pipe', 'inherit', 'inherit'], env: { ...process.env, UV_USE_IO_URING: '0' } },
    )
    process.on('exit', () => child.kill('SIGKILL'))
    return child.on('exit', (code, signal) => {
      throw new Error(`process ${child.pid} has ended with ${signal ?? code}`)
    })
  }

  const parent = start(FORK_FLAGS, compileAddon(here('fork.cc')))
  return {
    fork() {
      parent.stdin.write('.')
      return new Promise((resolve) => awaitingFork.push(resolve))
    },
    spawn: () => new Promise((resolve) => waiting.set(start(['--expose-gc']).pid, resolve)),
  }
}
