// `shmsync top`: the report of `inspect`, redrawn.
import { inspectRegion } from '../region/inspection'
import { printable } from '../base/text'
import { parse } from './arguments'
import { print } from './output'
import { observe } from './regions'
import { report } from './report'

const REFRESH_MS = 500
// The alternate screen, with no cursor, on which the terminal cuts long lines off.
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l'
const LEAVE = '\x1b[?7h\x1b[?25h\x1b[?1049l'
const HOME = '\x1b[H'
const CLEAR_LINE = '\x1b[2K'
const QUIT_KEYS = ['q', 'Q', '\x03', '\x04']

const { stdin, stdout } = process

// The region is open only for each look: to keep it open would defeat `resetIfUnused` and `remove`.
function look(region: string): string[] {
  return report(observe(region, inspectRegion))
}

function draw(lines: string[]): void {
  const room = Math.max(1, (stdout.rows || 24) - 1)
  const screen = Array.from({ length: room }, (_, row) => lines[row] ?? '')
  screen.push(lines.length > room ? `q quits; ${lines.length - room} more lines` : 'q quits')
  stdout.write(HOME + screen.map((line) => CLEAR_LINE + line).join('\r\n'))
}

function onQuit(quit: () => void): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT']) process.on(signal, quit)
  if (!stdin.isTTY) return
  stdin.setRawMode(true)
  stdin.on('data', (keys) => QUIT_KEYS.some((key) => keys.includes(key)) && quit())
}

export function top(args: string[]): void {
  const { region } = parse(args, ['region'], {})
  let lines = look(region)
  if (!stdout.isTTY || process.env.TERM === 'dumb') return print(lines)

  onQuit(() => process.exit())
  process.on('exit', () => stdout.write(LEAVE))
  stdout.on('resize', () => draw(lines))
  stdout.write(ENTER)
  draw(lines)
  const timer = setTimeout(() => {
    try {
      lines = look(region)
    } catch (error) {
      lines = [printable((error as Error).message)] // it may be back when its service restarts
    }
    draw(lines)
    timer.refresh()
  }, REFRESH_MS)
}
