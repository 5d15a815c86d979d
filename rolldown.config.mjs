// Joins what `require('shmsync')` loads into one file, which halves the time that it takes. The
// command and the pprof encoder stay as tsc made them, to be loaded piecemeal.
export default {
  input: 'lib/index.ts',
  platform: 'node',
  external: ['node-gyp-build', './pprof'],
  output: { file: 'dist/index.js', format: 'cjs', strict: true, comments: false },
}
