// The program that hosts a probe.
import { serve } from '../harness/remote.js'
import * as commands from './commands.js'
import * as maps from './maps.js'
import * as memory from './memory.js'
import type { Probe, Sampler, Setting } from './probe.js'
import * as waiting from './waiting.js'

const PROBES = { ...commands, ...maps, ...memory, ...waiting } satisfies Record<string, Probe>

export type ProbeName = keyof typeof PROBES
export type Host = typeof service

let sampler: Sampler

const service = {
  async open(name: ProbeName, setting: Setting): Promise<void> {
    sampler = await PROBES[name](setting)
  },
  sample: () => sampler(),
}

serve(service)
