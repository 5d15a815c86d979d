import { buildFlags } from '../harness/builds.js'
import type { Trial } from '../harness/model.js'
import { Remote } from '../harness/remote.js'
import { scratchDirectory } from '../harness/scratch.js'
import { openSession } from '../harness/session.js'
import type { Space } from '../team/role.js'
import type { Host, ProbeName } from './main.js'

export function probe(
  name: ProbeName,
  options: { label?: string; space?: Space; maxRounds?: number } = {},
): Trial {
  const { label = 'shmsync', space = 'region', maxRounds } = options
  return {
    name: label,
    key: `${name}/${space}`,
    maxRounds,
    open(windowMs, build) {
      const directory = scratchDirectory()
      const host = new Remote<Host>('processes', new URL('main.js', import.meta.url), {
        execArgv: ['--expose-gc', ...buildFlags(build)],
      })
      return openSession(
        {
          directory,
          prepare: () => host.call('open', name, { directory, windowMs, space }),
          sample: () => host.call('sample'),
          kill: () => host.kill(),
        },
        windowMs,
      )
    },
  }
}
