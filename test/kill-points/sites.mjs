// From the addresses in a point to the source, with binutils.
import { execFileSync } from 'node:child_process'

const run = (...command) =>
  execFileSync(command[0], command.slice(1), { encoding: 'utf8', maxBuffer: 2 ** 28 })

function sourceOf(binary, addresses) {
  const frames = run('addr2line', '-Cfips', '-e', binary, ...addresses).split('\n')
  return frames.filter((frame) => frame && !/std::|Napi::|binding::|Shared</.test(frame))
}

export function describeHit(binary, { point, write }) {
  const addresses = point.match(/0x\w+/g)
  return `after write ${write}, at\n${addresses ? sourceOf(binary, addresses).join('\n') : point}`
}

/** How many calls of afterWrite() the binary has, and where those are that no point was at. */
export function coverage(binary, points) {
  const reached = new Set(points.map((point) => Number(point.split(' ')[0])))
  const code = run('objdump', '-d', '--no-show-raw-insn', binary)
  // A point names the last byte of the call, which is one before the next instruction.
  const calls = code.matchAll(/\t(?:call|bl)\s.*afterWrite.*\n\s*(\w+):/g)
  const sites = Array.from(calls, ([, next]) => parseInt(next, 16) - 1)
  const missed = sites.filter((site) => !reached.has(site))
  return {
    sites: sites.length,
    missed: missed.length,
    listMissed: () =>
      missed.map((site) =>
        sourceOf(binary, [site.toString(16)])
          .slice(0, 2)
          .join(''),
      ),
  }
}
