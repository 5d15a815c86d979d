// A user's program, which is compiled against the installed package and never run.
import { Mutex, Region, TimeoutError, type Guard } from 'shmsync'

export async function main(signal: AbortSignal): Promise<number> {
  using region = Region.temp()
  const totals: Float64Array = region.array('totals', Float64Array, 2)
  const mutex: Mutex = region.mutex('lock', { recover: ({ pid }) => void pid.toFixed() })
  try {
    using guard: Guard = await mutex.lockAsync({ timeout: 10, signal })
    guard.unlock()
  } catch (error) {
    if (!(error instanceof TimeoutError)) throw error
  }
  // @ts-expect-error A timeout is a number, so the types are not `any`.
  mutex.lock({ timeout: 'soon' })
  // @ts-expect-error A blocking call cannot hold the lock until a promise settles.
  void mutex.withLock(async () => {})
  // @ts-expect-error Nor can it wait for a run that does.
  region.once('once').do(async () => {})
  return Mutex.from(mutex.handle).withLock(() => totals.length)
}
