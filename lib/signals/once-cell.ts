// What a Once keeps in shared memory after its mutex: how far it has got, and why it failed.
import { NO_PARAMETERS, sizeOf } from '../space/local'
import type { Local } from '../space/state'
import { layout } from '../space/thread'

export const enum Progress {
  Fresh,
  Started,
  Succeeded,
  Failed,
}

const PROGRESS = layout.mutexBytes >> 2
const LENGTH = PROGRESS + 1

export function progressOf({ words, at }: Pick<Local, 'words' | 'at'>): Progress {
  return Atomics.load(words, at + PROGRESS)
}

export function setProgress({ words, at }: Local, progress: Progress): void {
  Atomics.store(words, at + PROGRESS, progress)
}

function messageArea({ words, at, kind }: Local): Buffer {
  const start = (LENGTH + 1) * 4
  return Buffer.from(
    words.buffer,
    words.byteOffset + at * 4 + start,
    sizeOf(kind, NO_PARAMETERS) - start,
  )
}

/** Keeps as much of the message as fits. */
export function setFailure(local: Local, message: string): void {
  Atomics.store(local.words, local.at + LENGTH, messageArea(local).write(message))
  setProgress(local, Progress.Failed)
}

export function failureOf(local: Local): string {
  return messageArea(local).toString('utf8', 0, Atomics.load(local.words, local.at + LENGTH))
}
