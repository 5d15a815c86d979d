export function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>()
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item])
  return groups
}

/** Whether any of the regular expressions finds something in the id. With none, all ids match. */
export function matches(id: string, filters: string[]): boolean {
  return filters.length === 0 || filters.some((filter) => new RegExp(filter).test(id))
}
