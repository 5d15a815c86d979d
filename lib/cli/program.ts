// The program that `run` starts, and the signals that are meant for it.
import { ChildProcess } from 'node:child_process'
import type { StdioOptions } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { quote } from '../base/text'
import { inheritedDescriptors } from './descriptors'
import { Exit, Failure } from './failure'

type Signal = NodeJS.Signals

export interface Ending {
  status: number
  /** The signal that ended it, unless that was SIGPIPE or one that `run` had been sent too. */
  killedBy?: Signal | undefined
}

const isWindows = process.platform === 'win32'
const PASSED_ON: Signal[] = isWindows
  ? ['SIGINT', 'SIGBREAK']
  : ['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGUSR1', 'SIGUSR2']
/** Past 3 to 9, which shell scripts take for their own redirections. */
const LIFELINE_NUMBER = 19
/** A signal for a whole group may end the program before it has reached this process. */
const GROUP_SIGNAL_MS = 50

function statusFor(signal: Signal): number {
  const { constants } = require('node:os') as typeof import('node:os')
  return Exit.Signalled + constants.signals[signal]
}

/** Whether the program has had this signal already. Many take a second Ctrl-C as "do not clean up". */
function isFromKeyboard(signal: Signal): boolean {
  if (isWindows) return true
  if (process.platform !== 'linux' || (signal !== 'SIGINT' && signal !== 'SIGQUIT')) return false
  const { isatty } = require('node:tty') as typeof import('node:tty')
  if (!isatty(0)) return false
  const stat = readFileSync('/proc/self/stat', 'latin1')
  const [, , group, , , foregroundGroup] = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
  return group === foregroundGroup
}

function stdioWith(inherited: number[], lifeline: number): StdioOptions {
  const stdio: ('inherit' | number)[] = ['inherit', 'inherit', 'inherit']
  for (const fd of inherited) stdio[fd] = fd
  let number = LIFELINE_NUMBER
  while (number in stdio) number++
  if (lifeline >= 0) stdio[number] = lifeline
  return Array.from(stdio, (source) => source ?? 'ignore')
}

/**
 * `child_process.spawn()` passes a copy of the environment that has been decoded as UTF-8, which
 * alters other bytes. The method behind it leaves the environment as it is.
 */
function spawn(file: string, args: string[], stdio: StdioOptions): ChildProcess {
  const child = new ChildProcess() as ChildProcess & { spawn(options: object): void }
  child.spawn({ file, args: [file, ...args], stdio })
  return child
}

export class Program {
  readonly #file: string
  readonly #args: string[]
  readonly #inherited = inheritedDescriptors()
  readonly #received = new Set<Signal>()
  #child: ChildProcess | undefined

  /** From now on signals are handled between tasks, so none can fall just as the lock is taken. */
  constructor(file: string, args: string[]) {
    this.#file = file
    this.#args = args
    for (const signal of PASSED_ON) process.on(signal, () => this.#pass(signal))
  }

  /** `lifeline` is a descriptor for the program to inherit, or -1. */
  async run(lifeline: number): Promise<Ending> {
    const ending = await new Promise<number | Signal>((resolve, reject) => {
      const child = spawn(this.#file, this.#args, stdioWith(this.#inherited, lifeline))
      this.#child = child
      child.on('exit', (code, signal) => resolve(signal ?? code!))
      // Once it has started, an error is only a signal that could not be sent, and it runs on.
      child.on('error', (error) => child.pid === undefined && reject(error))
    }).catch((error: NodeJS.ErrnoException) => {
      throw error.code === 'ENOENT'
        ? new Failure(`Cannot run ${quote(this.#file)}: it was not found`, Exit.NotFound)
        : new Failure(`Cannot run ${quote(this.#file)} (${error.code})`, Exit.CannotRun)
    })
    if (typeof ending === 'number') return { status: ending }
    // Its reader has had enough, as in `yes | head -1`.
    if (ending === 'SIGPIPE') return { status: statusFor(ending) }
    if (!this.#received.has(ending))
      await new Promise((resolve) => setTimeout(() => setImmediate(resolve), GROUP_SIGNAL_MS))
    return { status: statusFor(ending), killedBy: this.#received.has(ending) ? undefined : ending }
  }

  #pass(signal: Signal): void {
    if (this.#child === undefined) process.exit(statusFor(signal))
    this.#received.add(signal)
    if (!isFromKeyboard(signal)) this.#child.kill(signal)
  }
}
