#!/usr/bin/env node
// The `shmsync` command. Each subcommand is loaded only when asked for, so that `run` starts quickly.
import { printable, quote } from '../base/text'
import type { Command } from './arguments'
import { Exit, statusOf, usageError } from './failure'

const COMMANDS: Record<string, () => Command> = {
  ls: () => (require('./ls') as typeof import('./ls')).ls,
  inspect: () => (require('./inspect') as typeof import('./inspect')).inspect,
  top: () => (require('./top') as typeof import('./top')).top,
  run: () => (require('./run') as typeof import('./run')).run,
  recover: () => (require('./recover') as typeof import('./recover')).recover,
  resize: () => (require('./objects') as typeof import('./objects')).resize,
  delete: () => (require('./objects') as typeof import('./objects')).deleteObject,
  rm: () => (require('./rm') as typeof import('./rm')).rm,
}

const HELP = `Usage: shmsync COMMAND ...

  ls [--json]               List your named regions, their sizes and their users
  inspect REGION [--json]   Show every object, its holder and its waiters
  top REGION                The same, live, longest waits first; q quits
  run REGION LOCK [OPTION...] -- PROGRAM [ARG...]
                            Hold a lock while a program runs
      --timeout MS          Give up after MS milliseconds, with status 75
      --shared              Hold an RWMutex for reading
      --key KEY             Hold one key of a KeyedMutex
      --mode OCTAL          The permissions of a region that it makes; 600 by default
      --recover             If the lock is abandoned, run the program as its repair
  recover REGION LOCK [--key KEY]
                            Declare an abandoned lock's data sound
  resize REGION NAME SETTING VALUE
                            Change permits, capacity, maxBytes or evict, for everyone
  delete REGION NAME        Delete one object that nobody holds or awaits
  rm REGION                 Delete a region that nobody has open

  -h, --help                Show this
  -v, --version             Show the version

REGION is a name, or a path if it has a separator. Only run creates anything.`

function asksForHelp(args: string[]): boolean {
  const end = args.indexOf('--')
  const own = end < 0 ? args : args.slice(0, end)
  return args[0] === 'help' || own.includes('--help') || own.includes('-h')
}

/** Node has decoded the arguments, with U+FFFD for bytes that are not UTF-8. Linux keeps the bytes. */
function refuseAltered(args: string[]): void {
  const suspect = args.find((arg) => arg.includes('\ufffd'))
  if (suspect === undefined) return
  // npx is itself a Node program, and has decoded them before.
  if (process.platform === 'linux' && process.env.npm_command !== 'exec') {
    const { readFileSync } = require('node:fs') as typeof import('node:fs')
    const given = Buffer.from(`\0${args.join('\0')}\0`)
    if (readFileSync('/proc/self/cmdline').subarray(-given.length).equals(given)) return
  }
  throw usageError(`The argument ${quote(suspect)} is not UTF-8, so it cannot be passed on intact`)
}

async function main(args: string[]): Promise<number | void> {
  refuseAltered(args)
  const [name, ...rest] = args
  if (asksForHelp(args)) return console.log(HELP)
  if (name === '--version' || name === '-v')
    return console.log((require('../../package.json') as { version: string }).version)
  if (name !== undefined && Object.hasOwn(COMMANDS, name)) return COMMANDS[name]!()(rest)
  const problem = name === undefined ? 'No command was given' : `Unknown command ${quote(name)}`
  throw usageError(`${problem}: the commands are ${Object.keys(COMMANDS).join(', ')}`)
}

main(process.argv.slice(2)).then(
  (status) => (process.exitCode = status ?? Exit.Success),
  (error: Error) => {
    console.error(`shmsync: ${printable(error.message.replaceAll('\n', ' '))}`)
    process.exitCode = statusOf(error)
  },
)
