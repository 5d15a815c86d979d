import { rmSync } from 'node:fs'
import type { Metrics, Session } from './model.js'

const HANG_MS = 60_000

export interface SessionParts {
  /** The trial's scratch directory. */
  directory: string
  prepare(): Promise<unknown>
  sample(): Promise<Metrics>
  /** Ends the trial's processes. */
  kill(): Promise<void>
}

/** Makes a session that fails rather than hangs, and leaves nothing running after a failure. */
export async function openSession(parts: SessionParts, windowMs: number): Promise<Session> {
  const close = async (): Promise<void> => {
    await parts.kill()
    rmSync(parts.directory, { recursive: true, force: true, maxRetries: 3 })
  }
  const watched = async <T>(work: Promise<T>): Promise<T> => {
    let timer: NodeJS.Timeout | undefined
    const hang = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error('hung')), HANG_MS + 10 * windowMs)
    })
    try {
      return await Promise.race([work, hang])
    } catch (error) {
      await close()
      throw error
    } finally {
      clearTimeout(timer)
    }
  }
  await watched(parts.prepare())
  return { sample: () => watched(parts.sample()), close }
}
