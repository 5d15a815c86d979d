// `shmsync run`: holds a lock around a program.
import { TimeoutError } from '../base/errors'
import { closeScope, openScope } from '../space/member'
import type { Lock } from '../locks/lock'
import type { DeadOwner } from '../base/options'
import { isReadLock } from '../locks/read-lock'
import { fileOf } from '../space/region-path'
import { nameThread, printable, quote } from '../base/text'
import { native } from '../space/thread'
import { parse } from './arguments'
import { Exit, Failure, usageError } from './failure'
import { lockIn } from './locks'
import { Program } from './program'
import type { Ending } from './program'

interface Choices {
  timeout: number | undefined
  recover: boolean | undefined
}

/**
 * What `run` gives as its thread id. An abandoned lock keeps the id of its dead holder, so this is
 * how a later `run` learns what kind of death it has met.
 */
const enum RunId {
  /** Its death stops no later `run`. */
  Job = -1,
  /** It may hold a lock that library code abandoned, which its own death must not hide. */
  Repairer = -2,
  /** A dead job that a later job has been told of. */
  ReportedJob = -3,
}

function timeoutOf(text: string | undefined): number | undefined {
  if (text === undefined) return undefined
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text)
  throw usageError(`--timeout takes a number of milliseconds, not ${quote(text)}`)
}

function modeOf(text = '600'): number {
  if (/^0?[67][0-7]{2}$/.test(text)) return Number.parseInt(text, 8)
  throw usageError(
    `--mode takes octal permissions that let the owner read and write, such as 660, not ${quote(text)}`,
  )
}

function wasJob({ threadId }: DeadOwner): boolean {
  return threadId === RunId.Job || threadId === RunId.ReportedJob
}

/** One run of a program under a lock. */
class Run {
  readonly #lock: Lock
  readonly #program: Program
  #ending: Ending | undefined
  #leavesAbandoned = false

  constructor(lock: Lock, program: Program) {
    this.#lock = lock
    this.#program = program
  }

  /** Gives the exit status. To leave the region with the lock still held is to abandon it. */
  async perform({ timeout, recover }: Choices): Promise<number> {
    const lock = this.#lock
    this.#appearAs(RunId.Repairer)
    const guard = await lock.lockAsync({
      timeout,
      recover: (dead) => (recover ? this.#repair(dead) : this.#goOnAfter(dead)),
    })
    try {
      const { status, killedBy } = this.#ending ?? (await this.#start(RunId.Job))
      if (killedBy === undefined) return status
      this.#leavesAbandoned = true
      // A reader's death abandons nothing.
      const result = isReadLock(lock) ? '' : `, so ${lock.label} is abandoned`
      throw new Failure(`The program was ended by ${killedBy}${result}`, status)
    } finally {
      if (!this.#leavesAbandoned) guard.unlock()
    }
  }

  #appearAs(id: RunId, pid = process.pid): void {
    native.setIdentity(this.#lock.scope.member.index, pid, id >>> 0)
  }

  // The program shares the descriptor that says this process is alive, so if this process is
  // killed, the lock is held until the program has ended too.
  async #start(id: RunId, dead?: DeadOwner): Promise<Ending> {
    this.#appearAs(id)
    if (dead === undefined) delete process.env.SHMSYNC_OWNER_DIED
    else process.env.SHMSYNC_OWNER_DIED = String(dead.pid)
    this.#ending = await this.#program.run(native.lockDescriptor(this.#lock.scope.member.index))
    return this.#ending
  }

  async #repair(dead: DeadOwner): Promise<void> {
    const { status } = await this.#start(wasJob(dead) ? RunId.Job : RunId.Repairer, dead)
    if (status !== Exit.Success)
      throw new Failure(`The program failed, so ${this.#lock.label} is still abandoned`, status)
  }

  /** Nobody has said that the program repairs anything, so the lock stays abandoned for library code. */
  async #goOnAfter(dead: DeadOwner): Promise<void> {
    const { label } = this.#lock
    if (!wasJob(dead)) {
      throw new Failure(
        `${label} was abandoned: ${nameThread(dead)} died holding it. Repair its data ` +
          'with "shmsync run --recover", or declare it sound with "shmsync recover"',
        Exit.Abandoned,
      )
    }
    // Readers of an abandoned lock go one at a time, so each is told why.
    const isReader = isReadLock(this.#lock)
    const isNews = isReader || dead.threadId === RunId.Job
    if (isNews) {
      const news = `The job of pid ${dead.pid} died holding ${label}. Going on; "shmsync recover" clears its mark`
      console.error(`shmsync: ${printable(news)}`)
    }
    const { status, killedBy } = await this.#start(RunId.Job, isNews ? dead : undefined)
    if (isReader) throw new QuietExit(status)
    if (killedBy !== undefined) return
    this.#appearAs(isNews && status !== Exit.Success ? RunId.Job : RunId.ReportedJob, dead.pid)
    this.#leavesAbandoned = true
  }
}

/** Ends a `recover` callback without recovering, when there is nothing to report. */
class QuietExit extends Failure {
  constructor(status: number) {
    super('', status)
  }
}

export async function run(args: string[]): Promise<number> {
  const end = args.indexOf('--')
  const [file, ...programArgs] = end < 0 ? [] : args.slice(end + 1)
  if (!file) throw usageError('Name the program to run, after "--"')
  const options = parse(args.slice(0, end), ['region', 'lock'], {
    timeout: 'string',
    key: 'string',
    mode: 'string',
    shared: 'boolean',
    recover: 'boolean',
  })
  const timeout = timeoutOf(options.timeout)
  const mode = modeOf(options.mode)
  if (options.shared && options.key !== undefined)
    throw usageError('--shared cannot go with --key: a key has one holder at a time')

  const program = new Program(file, programArgs)
  const region = fileOf(options.region)
  const scope = openScope({ ...region, create: !region.temporary, mode })
  try {
    const lock = lockIn(scope, options)
    return await new Run(lock, program).perform({ timeout, recover: options.recover })
  } catch (error) {
    if (error instanceof QuietExit) return error.status
    throw error instanceof TimeoutError ? new Failure(error.message, Exit.TimedOut) : error
  } finally {
    // This ends the descriptor's meaning, so a daemon that the program has left behind holds nothing.
    closeScope(scope)
  }
}
