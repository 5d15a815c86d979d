// `shmsync run`: holds a lock around a program.
import { OwnerDiedError, TimeoutError } from '../base/errors'
import { closeScope, openScope } from '../space/member'
import type { BaseLocker } from '../locks/locker'
import type { DeadOwner } from '../base/options'
import { isReadLock } from '../locks/read-lock'
import { fileOf } from '../space/region-path'
import { nameThread, quote } from '../base/text'
import { native } from '../space/thread'
import { parse } from './arguments'
import { Exit, Failure, usageError } from './failure'
import { lockIn } from './locks'
import { Program } from './program'
import type { Ending } from './program'

function timeoutOf(text: string | undefined): number | undefined {
  if (text === undefined) return undefined
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text)
  throw usageError(`--timeout takes a number of milliseconds, not ${quote(text)}`)
}

// The program shares the descriptor that says this process is alive, so if this process is killed,
// the lock is held until the program has ended too.
function start(program: Program, lock: BaseLocker, dead?: DeadOwner): Promise<Ending> {
  const env = { ...process.env, SHMSYNC_OWNER_DIED: dead?.pid.toString() }
  return program.run(native.lockDescriptor(lock.scope.home.index), env)
}

async function hold(
  lock: BaseLocker,
  program: Program,
  timeout: number | undefined,
  mayRecover: boolean | undefined,
): Promise<number> {
  let hasRun = false
  const repair = async (dead: DeadOwner): Promise<void> => {
    const { status } = await start(program, lock, dead)
    hasRun = true
    if (status !== Exit.Success)
      throw new Failure(`The program failed, so ${lock.label} is still abandoned`, status)
  }
  const guard = await lock.lockAsync({ timeout, recover: mayRecover ? repair : undefined })
  let ending: Ending = { status: Exit.Success }
  try {
    if (!hasRun) ending = await start(program, lock)
  } finally {
    if (ending.killedBy === undefined) guard.unlock()
  }
  if (ending.killedBy === undefined) return ending.status
  // To leave the region holding the lock is to die holding it, which a reader does quietly.
  const result = isReadLock(lock) ? '' : `, so ${lock.label} is abandoned`
  throw new Failure(`The program was ended by ${ending.killedBy}${result}`, ending.status)
}

function explain(error: unknown, lock: BaseLocker): never {
  if (error instanceof TimeoutError) throw new Failure(error.message, Exit.TimedOut)
  if (!(error instanceof OwnerDiedError)) throw error
  throw new Failure(
    `${lock.label} was abandoned: ${nameThread(error.owner)} died holding it. Repair its data ` +
      'with "shmsync run --recover", or declare it sound with "shmsync recover"',
    Exit.Abandoned,
  )
}

export async function run(args: string[]): Promise<number> {
  const end = args.indexOf('--')
  const [file, ...programArgs] = end < 0 ? [] : args.slice(end + 1)
  if (!file) throw usageError('Name the program to run, after "--"')
  const options = parse(args.slice(0, end), ['region', 'lock'], {
    timeout: 'string',
    key: 'string',
    shared: 'boolean',
    recover: 'boolean',
  })
  const timeout = timeoutOf(options.timeout)
  if (options.shared && options.key !== undefined)
    throw usageError('--shared cannot go with --key: a key has one holder at a time')

  const program = new Program(file, programArgs)
  const region = fileOf(options.region)
  const scope = openScope({ ...region, create: !region.temporary, mode: 0o600 })
  try {
    const lock = lockIn(scope, options)
    return await hold(lock, program, timeout, options.recover).catch((error) =>
      explain(error, lock),
    )
  } finally {
    // This ends the descriptor's meaning, so a daemon that the program has left behind holds nothing.
    closeScope(scope)
  }
}
