// Writing to a terminal or a pipe.
import { printable } from '../base/text'
import { Exit } from './failure'

export const enum Style {
  Heading = 1,
  Alarm = 31,
  Warning = 33,
}

const { stdout, env } = process
const hasColors = stdout.isTTY && !env.NO_COLOR && env.TERM !== 'dumb'

// A reader such as `head` may go before the end.
stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code === 'EPIPE') process.exit(Exit.Success)
  console.error(`shmsync: Cannot write the output (${error.code})`)
  process.exit(Exit.Failure)
})

export function styled(text: string, style: Style | undefined): string {
  return hasColors && style !== undefined ? `\x1b[${style}m${text}\x1b[0m` : text
}

export function print(lines: string[]): void {
  stdout.write(`${lines.join('\n')}\n`)
}

/** JSON leaves some control characters as they are, but takes the escapes of `printable`. */
export function printJson(value: unknown): void {
  const text = JSON.stringify(value, undefined, stdout.isTTY ? 2 : 0)
  print(text.split('\n').map(printable))
}
