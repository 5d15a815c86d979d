// Builds the prebuilt binary of every target, or of those named, on Linux with zig and MinGW.
import { availableParallelism } from 'node:os'
import { compile } from './prebuild/compile.mjs'
import { dropStalePrebuilds } from './prebuild/store.mjs'
import { targets } from './prebuild/targets.mjs'

const known = targets.map(({ name }) => name)
const names = process.argv.length > 2 ? process.argv.slice(2) : known
for (const name of names) {
  if (!known.includes(name)) throw new Error(`${name} is not one of ${known.join(', ')}`)
}

dropStalePrebuilds()
const queue = targets.filter(({ name }) => names.includes(name))

/** @returns {Promise<void>} */
async function work() {
  for (let target; (target = queue.shift());) {
    await compile(target)
    console.log(`built ${target.name}`)
  }
}
await Promise.all(Array.from({ length: availableParallelism() }, work))
