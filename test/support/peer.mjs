import { fork } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { Worker } from 'node:worker_threads'
import { onTestFailed } from 'vitest'
import { afterTest } from './cleanup.mjs'
import Mailbox from './mailbox.cjs'
import { execPath } from './platform.mjs'
import { track } from './wait.mjs'

const main = fileURLToPath(new URL('peer-main.cjs', import.meta.url))

/** Another thread or process, which runs the functions that it is sent. */
class Peer {
  #calls = new Map()
  #nextCall = 0
  #mailbox = new Mailbox()
  #errors = []
  #post

  constructor(target, post, { pid, threadId, keep }) {
    this.pid = pid
    this.threadId = threadId
    /** As `inspect()` and `recover` name this peer. */
    this.id = { pid, threadId }
    this.#post = post
    target.on('message', (message) => this.#deliver(message))
    target.on('error', (error) => this.#errors.push(error))
    /** Resolves to `{ code, signal }` when the peer has ended. */
    this.exited = track(
      new Promise((resolve) => {
        // Unlike 'exit', a process's 'close' comes after its last message.
        target.once(target instanceof Worker ? 'exit' : 'close', (code, signal = null) => {
          for (const { reject } of this.#calls.values()) reject(this.#gone(signal ?? code))
          resolve({ code, signal })
        })
      }),
    )
    if (keep) return
    afterTest(() => this.kill(), { early: true })
    onTestFailed(() => this.#errors.forEach((error) => console.error('In a peer:', error)))
  }

  /**
   * Calls `fn(tools, ...args)` in the peer, and resolves to its result. `fn` travels as text, so it
   * sees no variable or import of the test: peer-main.cjs lists the tools. An error comes back with
   * its `name`, `message` and `code`, but not its class. The promise has a `settled` property, and
   * may be left unawaited.
   */
  run(fn, ...args) {
    if (this.exited.settled) return track(Promise.reject(this.#gone('earlier')))
    const call = this.#nextCall++
    this.#post({ call, source: String(fn), args })
    return track(new Promise((resolve, reject) => this.#calls.set(call, { resolve, reject })))
  }

  /** Whether the peer is alive, with no call running and no note unread. */
  get idle() {
    return !this.exited.settled && this.#calls.size === 0 && this.#mailbox.empty
  }

  /** Gives `note` to the peer's `receive()`. */
  send(note) {
    this.#post({ note })
  }

  /** The next note from the peer's `send(note)`. */
  receive() {
    const ended = this.exited.then(({ code, signal }) => Promise.reject(this.#gone(signal ?? code)))
    return Promise.race([this.#mailbox.take(), ended])
  }

  #deliver(message) {
    if (!('call' in message)) return this.#mailbox.put(message.note)
    const { resolve, reject } = this.#calls.get(message.call)
    this.#calls.delete(message.call)
    if (!message.error) return resolve(message.value)
    const error = Object.assign(new Error(), message.error)
    this.#errors.push(error)
    reject(error)
  }

  #gone(how) {
    return new Error(`The peer ended (${how})`, { cause: this.#errors.at(-1) })
  }
}

/**
 * Starts a worker thread, passing `options` to `Worker`. `kill()` terminates it.
 * With `keep`, it outlives the test and may be started in `beforeAll`; the caller kills it.
 */
export function startWorker({ keep, ...options } = {}) {
  const worker = new Worker(main, { execArgv: [], ...options })
  const identity = { pid: process.pid, threadId: worker.threadId, keep }
  const peer = new Peer(worker, (message) => worker.postMessage(message), identity)
  return Object.assign(peer, {
    worker,
    kill: () => worker.terminate().then(() => peer.exited),
  })
}

/**
 * Starts a child process, passing `options` to `fork`, with `env` added to this one's.
 * `kill()` sends SIGKILL and waits for the end. `stop()` and `resume()` do not work on Windows.
 */
export function startProcess({ keep, env, ...options } = {}) {
  const child = fork(main, {
    execPath,
    execArgv: [],
    serialization: 'advanced',
    env: { ...process.env, ...env },
    ...options,
  })
  const peer = new Peer(child, (message) => child.send(message), {
    pid: child.pid,
    threadId: 0,
    keep,
  })
  return Object.assign(peer, {
    child,
    kill(signal = 'SIGKILL') {
      child.kill(signal)
      return peer.exited
    },
    stop: () => void child.kill('SIGSTOP'),
    resume: () => void child.kill('SIGCONT'),
  })
}
