import { monitorEventLoopDelay } from 'node:perf_hooks'
import type { Report } from './summary.js'

type Play = (stride: number) => Promise<Report>

/** Adds the event loop's delay to what `play` reports. */
export function watchingLoop(play: Play): Play {
  return async (stride) => {
    const delay = monitorEventLoopDelay({ resolution: 1 })
    delay.enable()
    const report = await play(stride)
    delay.disable()
    return { ...report, worst: { ...report.worst, loopDelayP99: delay.percentile(99) / 1e6 } }
  }
}
