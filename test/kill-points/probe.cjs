// Loads probe.cc ahead of the package, and counts the writes of the TypeScript fast paths with it.
const { constants } = require('node:os')
const { basename } = require('node:path')
require('../soak/witness.cjs') // it keeps the original Atomics

const addon = { exports: {} }
const { RTLD_GLOBAL, RTLD_NOW } = constants.dlopen
process.dlopen(addon, process.env.SHMSYNC_PROBE, RTLD_GLOBAL | RTLD_NOW)
const { arm, wrote } = addon.exports

let isArmed = false

/** The callers that lie in the package, or '' if it is the test that is writing. */
function packageStack() {
  const { prepareStackTrace } = Error
  Error.prepareStackTrace = (_, sites) => sites
  const sites = new Error().stack.slice(2)
  Error.prepareStackTrace = prepareStackTrace
  const end = sites.findIndex(
    (site) => !site.getFileName()?.startsWith(process.env.SHMSYNC_PACKAGE),
  )
  return (end < 0 ? sites : sites.slice(0, end))
    .map((site) => `${basename(site.getFileName())}:${site.getLineNumber()} `)
    .join('')
}

for (const name of ['add', 'and', 'compareExchange', 'exchange', 'or', 'store', 'sub', 'xor']) {
  const original = Atomics[name]
  Atomics[name] = (...args) => {
    const result = original(...args)
    const stack = isArmed && packageStack()
    if (stack) wrote(stack)
    return result
  }
}

module.exports = {
  arm(signal, socket, life, paused, tried) {
    isArmed = signal !== null
    arm(isArmed ? constants.signals[signal] : 0, socket, life, paused, tried.join('\n'))
  },
  /** A point in the test's own code, such as half-way through a critical section. */
  point: (name) => wrote(`${name.replaceAll(' ', '-')} `),
}
