// The commands that error messages offer to an operator, who cannot edit the program.
import { printable } from './text'

const PLAIN = /^[\w./:=-]+$/
/** What neither cmd nor PowerShell gives a meaning to, between double quotes. */
const SAFE_ON_WINDOWS = /^[^"%!$`\u201c-\u201e]*[^"%!$`\u201c-\u201e\\]$/

/** Undefined if no shell's quotes can be relied on to keep the word as text. */
function forShell(word: string): string | undefined {
  if (PLAIN.test(word)) return word
  if (printable(word) !== word) return undefined
  if (process.platform === 'win32') return SAFE_ON_WINDOWS.test(word) ? `"${word}"` : undefined
  // fish reads a backslash between single quotes as an escape.
  return `'${word.replace(/['\\]/g, "'\\$&'")}'`
}

/** A `shmsync` command that can be pasted, or else the way to its help. */
export function remedy(command: string, operands: string[], flags: string[] = []): string {
  const end = operands.some((operand) => operand.startsWith('-')) ? ['--'] : []
  const words = [...flags, ...end, ...operands].map(forShell)
  return words.includes(undefined)
    ? `npx shmsync ${command} (see its --help)`
    : `npx shmsync ${command} ${words.join(' ')}`
}
