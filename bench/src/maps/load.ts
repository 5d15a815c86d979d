// The keys and values that the maps are measured with.

export type Spread = 'uniform' | 'skewed'
export type Value = 'number' | 'object' | `${'text' | 'bytes'}-${number}`

export function keyOf(index: number): string {
  // Through a Buffer, so that it is one flat string, as a key from the network is.
  return Buffer.from(`user:${index + 10_000_000}`).toString()
}

export function valueOf(value: Value): unknown {
  if (value === 'number') return 0
  if (value === 'object')
    return { id: 123_456, name: 'Ada Lovelace', roles: ['admin', 'editor'], active: true }
  const [kind, bytes] = value.split('-')
  const buffer = Buffer.alloc(Number(bytes), 'shared memory ')
  return kind === 'text' ? buffer.toString() : buffer
}

/** Draws ranks below `count`. Skewed is Zipf's law: rank n is drawn 1/n as often as the first. */
export function drawing(spread: Spread, count: number): () => number {
  if (spread === 'uniform') return () => Math.floor(Math.random() * count)
  return () => Math.floor((count + 1) ** Math.random()) - 1
}
