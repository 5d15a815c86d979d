// Measuring another build of the package beside this one.
import { resolve } from 'node:path'
import type { Row } from './model.js'

/** What "no slower" is taken to mean. */
const NO_SLOWER = 0.95

/** Node's flags for a process, and all that it starts, to load the build at that root. */
export function buildFlags(build: string | undefined): string[] {
  if (build === undefined) return []
  const hook = new URL('other-build.js', import.meta.url)
  hook.searchParams.set('root', resolve(build))
  return ['--import', hook.href]
}

/** The same measurement as `row`, with the other build as the peer. */
export function againstBuild({ id, metric, ours }: Row, build: string): Row {
  const other = {
    ...ours,
    name: 'other build',
    key: `${ours.key} ${build}`,
    open: (windowMs: number) => ours.open(windowMs, build),
  }
  const target = { kind: 'ratio', bound: NO_SLOWER } as const
  return { id: `${id}@other`, metric, ours, peers: [other], target }
}
