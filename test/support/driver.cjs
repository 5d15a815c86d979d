// Calls functions in another thread or process. The tests, the soak, the kill-point sweep and the
// benchmarks all drive their peers with this. It knows nothing of Vitest or of shmsync.

const { fork } = require('node:child_process')
const { EventEmitter } = require('node:events')
const { parentPort, Worker } = require('node:worker_threads')

const portToParent = parentPort ?? process

/** Sends a message through a worker's port or a process's channel. */
function post(port, message) {
  if ('postMessage' in port) port.postMessage(message)
  else port.send(message)
}

/** Whether a message is a call or a reply. Any other traffic may share the port. */
const isControl = (message) => message.control !== undefined

/** The parent's end. Emits 'notice' for each message that is not a reply. */
class Peer extends EventEmitter {
  isGone = false
  /** What the peer has thrown, in calls or outside them. */
  errors = []
  #calls = new Map()
  #lastId = 0

  /** `port` is a Worker, a ChildProcess, or an emitter with the latter's `pid`, `send` and events. */
  constructor(port) {
    super()
    this.port = port
    this.pid = port.pid ?? process.pid
    this.threadId = port.threadId ?? 0
    port.on('message', (message) =>
      isControl(message) ? this.#settle(message.control) : this.emit('notice', message),
    )
    port.on('error', (error) => this.errors.push(error))
    /** Resolves to `{ code, signal }` when the peer has ended. */
    this.exited = new Promise((resolve) => {
      // Unlike 'exit', a process's 'close' comes after its last message.
      port.once(port instanceof Worker ? 'exit' : 'close', (code, signal = null) => {
        this.isGone = true
        for (const { reject } of this.#calls.values()) reject(this.endedError(signal ?? code))
        resolve({ code, signal })
      })
    })
  }

  get isBusy() {
    return this.#calls.size > 0
  }

  /**
   * Calls a function that the peer serves. The request has left by the time this returns, so the
   * caller may block. An error comes back with its `name`, `message` and `code`, but not its class.
   */
  call(method, ...args) {
    if (this.isGone) return Promise.reject(this.endedError('earlier'))
    const id = ++this.#lastId
    post(this.port, { control: { id, method, args } })
    return new Promise((resolve, reject) => this.#calls.set(id, { resolve, reject }))
  }

  /** Terminates a worker or signals a process, and waits for its end. */
  async kill(signal = 'SIGKILL') {
    if (this.port instanceof Worker) await this.port.terminate()
    else this.port.kill(signal)
    return this.exited
  }

  endedError(how) {
    return new Error(`The peer ended (${how})`, { cause: this.errors.at(-1) })
  }

  #settle({ id, value, error }) {
    const { resolve, reject } = this.#calls.get(id)
    this.#calls.delete(id)
    if (!error) return resolve(value)
    this.errors.push(Object.assign(new Error(), error))
    reject(this.errors.at(-1))
  }
}

/** Runs `script` as one of the 'threads' or 'processes', and gives the port for a Peer. */
function launch(among, script, options) {
  return among === 'threads' ? new Worker(script, options) : fork(script, options)
}

/** The peer's end: answers the parent's calls with `functions`. */
function serve(functions, port = portToParent) {
  const answer = async ({ id, method, args }) => {
    try {
      post(port, { control: { id, value: await functions[method](...args) } })
    } catch (thrown) {
      const { name, message, stack, code } = thrown instanceof Error ? thrown : new Error(thrown)
      post(port, { control: { id, error: { name, message, stack, code } } })
    }
  }
  port.on('message', (message) => {
    if (isControl(message)) void answer(message.control)
  })
}

module.exports = { isControl, launch, Peer, portToParent, post, serve }
