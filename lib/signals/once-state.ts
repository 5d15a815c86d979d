// What a Once keeps in shared memory after its mutex: how far it has got, and why it failed.
import type { Cell } from '../space/local'
import { layout } from '../space/thread'

export const enum Progress {
  Fresh,
  Started,
  Succeeded,
  Failed,
}

const PROGRESS = layout.mutexBytes >> 2
const LENGTH = PROGRESS + 1

export function progressOf({ words, at }: Pick<Cell, 'words' | 'at'>): Progress {
  return Atomics.load(words, at + PROGRESS)
}

export function setProgress({ words, at }: Cell, progress: Progress): void {
  Atomics.store(words, at + PROGRESS, progress)
}

function messageArea({ words, at, kind, parameters }: Cell): Buffer {
  const start = (LENGTH + 1) * 4
  return Buffer.from(words.buffer, words.byteOffset + at * 4 + start, kind.size(parameters) - start)
}

/** Keeps as much of the message as fits. */
export function setFailure(cell: Cell, message: string): void {
  Atomics.store(cell.words, cell.at + LENGTH, messageArea(cell).write(message))
  setProgress(cell, Progress.Failed)
}

export function failureOf(cell: Cell): string {
  return messageArea(cell).toString('utf8', 0, Atomics.load(cell.words, cell.at + LENGTH))
}
