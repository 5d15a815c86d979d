import { fileURLToPath } from 'node:url'
import { onTestFailed } from 'vitest'
import { afterTest } from './cleanup.mjs'
import driver from './driver.cjs'
import Mailbox from './mailbox.cjs'
import { execPath } from './platform.mjs'
import { track } from './wait.mjs'

const main = fileURLToPath(new URL('peer-main.cjs', import.meta.url))

/** Another thread or process, which runs the functions that it is sent. */
class TestPeer extends driver.Peer {
  #mailbox = new Mailbox()

  constructor(among, { keep, ...options }) {
    super(driver.launch(among, main, { execArgv: [], ...options }))
    /** As `inspect()` and `recover` name this peer. */
    this.id = { pid: this.pid, threadId: this.threadId }
    void track(this.exited)
    this.on('notice', ({ note }) => this.#mailbox.put(note))
    if (keep) return
    afterTest(() => this.kill(), { early: true })
    onTestFailed(() => this.errors.forEach((error) => console.error('In a peer:', error)))
  }

  /**
   * Calls `fn(tools, ...args)` in the peer, and resolves to its result. `fn` travels as text, so it
   * sees no variable or import of the test: peer-main.cjs lists the tools. The promise has a
   * `settled` property, and may be left unawaited.
   */
  run(fn, ...args) {
    return track(super.call('run', String(fn), args))
  }

  /** Whether the peer is alive, with no call running and no note unread. */
  get idle() {
    return !this.isGone && !this.isBusy && this.#mailbox.empty
  }

  /** Gives `note` to the peer's `receive()`. */
  send(note) {
    driver.post(this.port, { note })
  }

  /** The next note from the peer's `send(note)`. */
  receive() {
    const ended = this.exited.then(({ code, signal }) => {
      throw this.endedError(signal ?? code)
    })
    return Promise.race([this.#mailbox.take(), ended])
  }
}

/**
 * Starts a worker thread, passing `options` to `Worker`. `kill()` terminates it.
 * With `keep`, it outlives the test and may be started in `beforeAll`; the caller kills it.
 */
export function startWorker(options = {}) {
  const peer = new TestPeer('threads', options)
  return Object.assign(peer, { worker: peer.port })
}

/**
 * Starts a child process, passing `options` to `fork`, with `env` added to this one's.
 * `kill()` sends SIGKILL and waits for the end. `stop()` and `resume()` do not work on Windows.
 */
export function startProcess({ env, ...options } = {}) {
  const peer = new TestPeer('processes', {
    execPath,
    serialization: 'advanced',
    env: { ...process.env, ...env },
    ...options,
  })
  return Object.assign(peer, {
    child: peer.port,
    stop: () => void peer.port.kill('SIGSTOP'),
    resume: () => void peer.port.kill('SIGCONT'),
  })
}
