// `shmsync inspect`: one look at a region.
import { inspectRegion } from '../region/inspection'
import { parse } from './arguments'
import { print, printJson } from './output'
import { observe } from './regions'
import { report } from './report'

export function inspect(args: string[]): void {
  const { region, json } = parse(args, ['region'], { json: 'boolean' })
  const snapshot = observe(region, inspectRegion)
  if (json) printJson(snapshot)
  else print(report(snapshot))
}
