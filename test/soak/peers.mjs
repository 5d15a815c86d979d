// Starts, drives, stops and kills the processes of the soak and of the kill-point sweep. Linux only.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { compileAddon } from '../support/compile.mjs'
import { Peer } from '../support/driver.cjs'
import { portOf } from './socket-port.cjs'

const here = (name) => fileURLToPath(new URL(name, import.meta.url))

// Most of what a forked process costs is in the pages that it touches, and in compiling.
const FORK_FLAGS = [
  '--single-threaded',
  '--v8-pool-size=1',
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

/** A process whose death fails the run, unless `mayDie` has been set. */
class Mortal extends Peer {
  mayDie = false

  constructor(port) {
    super(port)
    void this.exited.then(() => {
      if (!this.mayDie) throw new Error(`process ${this.pid} has crashed`)
    })
  }

  /** Never settles if the process dies first. */
  call(action, ...args) {
    return super.call(action, ...args).catch((error) => {
      if (this.isGone) return new Promise(() => {})
      throw new Error(`${action} in process ${this.pid}: ${error.stack}`)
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
    await this.exited
    while (existsSync(`/proc/${this.pid}`)) await sleep(1)
  }
}

/** Gives `fork()` for a cheap process, and `spawn()` for one that can have workers. */
export function startPeers(folder, actionsPath) {
  const socketPath = join(folder, 'socket')
  const waiting = new Map()
  const awaitingFork = []
  createServer(async (socket) => {
    const port = portOf(socket)
    const [{ pid }] = await once(port, 'message')
    ;(waiting.get(pid) ?? awaitingFork.shift())(new Mortal(Object.assign(port, { pid })))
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
