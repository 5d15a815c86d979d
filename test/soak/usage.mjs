// Whether the soak's long-lived processes and its file have stopped growing.
import assert from 'node:assert/strict'

const MIB = 2 ** 20

/** How to read each measure from a sample, and by how much it may wander. */
const MEASURES = {
  // A rare moment with many large values in flight can still take the file one step further.
  'file KiB': [({ fileSize }) => fileSize / 1024, 256],
  'host MiB': [({ host }) => host.rss / MIB, 32],
  'host heap KiB': [({ host }) => host.heapUsed / 1024, 1024],
  'host descriptors': [({ host }) => host.descriptors, 0],
  // Each of its workers starts two notifiers, when it first needs them.
  'host threads': [({ host }) => host.threads, 6],
  'veteran MiB': [({ veteran }) => veteran.rss / MIB, 16],
  'veteran heap KiB': [({ veteran }) => veteran.heapUsed / 1024, 1024],
  'veteran descriptors': [({ veteran }) => veteran.descriptors, 0],
}

export function describeUsage(samples) {
  const row = (name, read) =>
    name.padEnd(20) + samples.map((sample) => read(sample).toFixed(0).padStart(7)).join('')
  const rows = Object.entries(MEASURES).map(([name, [read]]) => row(name, read))
  return [row('deaths', ({ deaths }) => deaths), ...rows].join('\n')
}

/** The last sample must be no higher than the first half, in which everything warms up. */
export function assertFlat(samples) {
  const early = samples.slice(0, Math.ceil(samples.length / 2))
  for (const [name, [read, slack]] of Object.entries(MEASURES)) {
    const [before, after] = [Math.max(...early.map(read)), read(samples.at(-1))]
    assert(after <= before + slack, `${name} grew from ${before} to ${after}`)
  }
}
