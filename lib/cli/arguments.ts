// Reading a subcommand's arguments.
import { parseArgs } from 'node:util'
import { quote } from '../base/text'
import { usageError } from './failure'

/** Gives the exit status, or nothing for success. */
export type Command = (args: string[]) => number | void | Promise<number | void>

type Flags = Record<string, 'boolean' | 'string'>
type Parsed<Operand extends string, F extends Flags> = Record<Operand, string> & {
  [Name in keyof F]?: F[Name] extends 'string' ? string : boolean
}

function split(args: string[], flags: Flags): { values: object; positionals: string[] } {
  const options = Object.fromEntries(Object.entries(flags).map(([name, type]) => [name, { type }]))
  try {
    return parseArgs({ args, options, allowPositionals: true })
  } catch (error) {
    // The rest of Node's message advises "--", which means something else to `run`.
    throw usageError((error as Error).message.split(/\.\s/)[0]!)
  }
}

/** The operands, all of which are required, and the flags, by name. */
export function parse<Operand extends string, const F extends Flags>(
  args: string[],
  operands: Operand[],
  flags: F,
): Parsed<Operand, F> {
  const { values, positionals } = split(args, flags)
  const missing = operands[positionals.length]
  if (missing !== undefined) throw usageError(`${missing.toUpperCase()} is missing`)
  const extra = positionals[operands.length]
  if (extra !== undefined) throw usageError(`Unexpected argument ${quote(extra)}`)
  const named = Object.fromEntries(operands.map((name, index) => [name, positionals[index]]))
  return { ...values, ...named } as Parsed<Operand, F>
}
