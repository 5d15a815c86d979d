import { createRequire } from 'node:module'

/** A mutex and its condition variable. */
export interface Monitor {
  lock(): void
  unlock(): void
  wait(): void
  signal(): void
}

/** See native/addon.cc. */
interface Addon {
  map(descriptor: number): ArrayBuffer
  cpuFor(contender: number): number
  pin(cpu: number): void
  spin: (turns: number) => void
  dieWithParent(): void
  futexWait(word: Int32Array, expected: number): void
  futexWakeAll(word: Int32Array): void
  initMonitor(memory: Uint8Array): void
  monitor(memory: Uint8Array): Monitor
}

export const addon = createRequire(import.meta.url)('../../build/addon.node') as Addon
