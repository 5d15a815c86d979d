import * as fc from 'fast-check'

/** Any value that JSON leaves unchanged, lone surrogates among them. */
export const jsonValue = fc
  .jsonValue({ stringUnit: fc.nat(0xffff).map((unit) => String.fromCharCode(unit)) })
  .map((value) => JSON.parse(JSON.stringify(value)))
