import type { Trial } from '../harness/model.js'
import { Remote } from '../harness/remote.js'
import { scratchDirectory } from '../harness/scratch.js'
import { openSession } from '../harness/session.js'
import type { Home } from '../team/role.js'
import type { Host, ProbeName } from './main.js'

export function probe(
  name: ProbeName,
  options: { label?: string; home?: Home; maxRounds?: number } = {},
): Trial {
  const { label = 'shmsync', home = 'region', maxRounds } = options
  return {
    name: label,
    key: `${name}/${home}`,
    maxRounds,
    open(windowMs) {
      const directory = scratchDirectory()
      const host = new Remote<Host>('processes', new URL('main.js', import.meta.url), {
        execArgv: ['--expose-gc'],
      })
      return openSession(
        {
          directory,
          prepare: () => host.call('open', name, { directory, windowMs, home }),
          sample: () => host.call('sample'),
          kill: () => host.kill(),
        },
        windowMs,
      )
    },
  }
}
