// Calls into a child process or a worker, one at a time, over its ordinary message channel.
import { ChildProcess, fork, type ForkOptions } from 'node:child_process'
import { once } from 'node:events'
import { parentPort, Worker } from 'node:worker_threads'
import { addon } from './addon.js'

export type Among = 'threads' | 'processes'

/** One end of the channel. The message-passing peers send their own traffic over it too. */
export type Port = ChildProcess | Worker | NodeJS.Process | NonNullable<typeof parentPort>

type Service = Record<string, (...args: never[]) => unknown>
type Call = { method: string; args: never[] }
type Reply = { value: unknown } | { error: string }

export const portToParent: Port = parentPort ?? process

export function post(port: Port, message: object): void {
  if ('postMessage' in port) (port as Worker).postMessage(message)
  else port.send!(message)
}

export function isControl(message: object): message is { control: unknown } {
  return 'control' in message
}

export class Remote<S extends Service> {
  readonly port: ChildProcess | Worker
  readonly #exited: Promise<unknown[]>
  #settle: (reply: Reply) => void = () => {}

  constructor(among: Among, script: URL, options: ForkOptions = {}) {
    this.port = among === 'threads' ? new Worker(script) : fork(script, options)
    this.#exited = once(this.port, 'exit')
    this.port.on('message', (message: object) => {
      if (isControl(message)) this.#settle(message.control as Reply)
    })
  }

  /** The request has left by the time this returns, so the caller may block afterwards. */
  async call<M extends keyof S & string>(
    method: M,
    ...args: Parameters<S[M]>
  ): Promise<Awaited<ReturnType<S[M]>>> {
    const replied = new Promise<Reply>((resolve) => (this.#settle = resolve))
    post(this.port, { control: { method, args } })
    const ended = this.#exited.then((how) => ({ error: `ended early (${how.join(' ').trim()})` }))
    const reply = await Promise.race([replied, ended])
    if ('error' in reply) throw new Error(reply.error)
    return reply.value as Awaited<ReturnType<S[M]>>
  }

  async kill(): Promise<void> {
    if (this.port instanceof ChildProcess) this.port.kill('SIGKILL')
    else await this.port.terminate()
    await this.#exited
  }
}

/** Answers the parent's calls. A child process does not outlive its parent, even when blocked. */
export function serve(service: Service): void {
  if (!parentPort) addon.dieWithParent()
  const answer = async ({ method, args }: Call): Promise<Reply> => {
    try {
      return { value: await service[method]!(...args) }
    } catch (error) {
      return { error: error instanceof Error ? error.message : String(error) }
    }
  }
  portToParent.on('message', (message: object) => {
    if (!isControl(message)) return
    void answer(message.control as Call).then((control) => post(portToParent, { control }))
  })
}
