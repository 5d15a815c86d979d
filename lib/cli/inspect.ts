// `shmsync inspect`: one look at a region.
import { inspectRegion } from '../region/inspection'
import { parse } from './arguments'
import { print, printJson } from './output'
import { observe } from './regions'
import { nameOf, report } from './report'
import { abridge, readValues } from './values'

export function inspect(args: string[]): void {
  const { region, json } = parse(args, ['region'], { json: 'boolean' })
  const { snapshot, values } = observe(region, (member) => ({
    snapshot: inspectRegion(member),
    values: readValues(member),
  }))
  if (json) {
    const objects = snapshot.objects.map((object) => ({ ...object, ...values.get(object.name) }))
    return printJson({ ...snapshot, objects })
  }
  const lines = snapshot.objects.flatMap(({ name }) => {
    const content = values.get(name)
    return content === undefined ? [] : `${nameOf(name)} = ${abridge(content)}`
  })
  print([...report(snapshot), ...(lines.length > 0 ? ['', ...lines] : [])])
}
