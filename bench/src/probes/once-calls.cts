// Counts the Atomics and native calls in `Once.do` when done, by wrapping them before the package loads.
import assert = require('node:assert/strict')

type Method = (...args: unknown[]) => unknown

const calls = { atomicCalls: 0, nativeCalls: 0 }

function countCalls(object: object, kind: keyof typeof calls): void {
  for (const name of Object.getOwnPropertyNames(object)) {
    const value: unknown = Reflect.get(object, name)
    if (typeof value !== 'function') continue
    const counted = new Proxy(value as Method, {
      apply: (target, self, args) => (calls[kind]++, Reflect.apply(target, self, args)),
    })
    assert.ok(Reflect.set(object, name, counted), `cannot count calls of ${name}`)
  }
}

const loader = process as unknown as {
  dlopen(module: { exports: object }, ...rest: unknown[]): void
}
const dlopen = loader.dlopen.bind(process)
loader.dlopen = (module, ...rest) => {
  dlopen(module, ...rest)
  countCalls(module.exports, 'nativeCalls')
}
countCalls(Atomics, 'atomicCalls')

const { Once } = require(process.argv[2]!) as typeof import('../../../dist/index.js')
const once = new Once()
once.do(() => {})
assert.ok(calls.nativeCalls > 0 && calls.atomicCalls > 0, 'the counting does not see the package')

calls.atomicCalls = calls.nativeCalls = 0
once.do(() => assert.fail('a Once ran twice'))
console.log(JSON.stringify(calls))
