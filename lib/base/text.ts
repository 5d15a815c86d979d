// Putting users' values and other threads into messages.
import { sep } from 'node:path'
import { inspect } from 'node:util'
import type { ThreadInfo } from './snapshots'

// As a literal it would cost every program a millisecond, to look up the properties as it loads.
const UNPRINTABLE = String.raw`[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]`

/** Escapes whatever could move the cursor of a terminal, or reorder its text. */
export function printable(text: string): string {
  return text.replace(new RegExp(UNPRINTABLE, 'gu'), (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
  })
}

export function quote(text: string): string {
  return printable(JSON.stringify(text))
}

/** Leaves the backslashes of a Windows path single, so that it can be pasted. */
export function quotePath(path: string): string {
  return sep === '\\' ? `"${printable(path)}"` : quote(path)
}

/** Shows a bad argument, briefly. */
export function show(value: unknown): string {
  const options = { depth: 0, maxArrayLength: 4, maxStringLength: 60, breakLength: Infinity }
  return printable(inspect(value, options))
}

/** Whether it is a `shmsync run` whose program may have outlived it, keeping its holds. */
export function isEndedRun({ pid, threadId }: ThreadInfo): boolean {
  if (threadId >= 0) return false
  try {
    return !process.kill(pid, 0)
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH'
  }
}

export function nameThread(thread: ThreadInfo): string {
  const { pid, threadId } = thread
  if (threadId >= 0) return `pid ${pid} thread ${threadId}`
  const state = isEndedRun(thread) ? ', which has ended or is in another container' : ''
  return `the job of pid ${pid} (shmsync run${state})`
}
