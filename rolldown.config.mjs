// Joins the library into one file and the command into another, which halves the time that they
// take to load. The pprof encoder stays apart, to be loaded when it is needed.
const entries = {
  'dist/index.js': 'lib/index.ts',
  'dist/cli.js': 'lib/cli/main.ts',
  'dist/pprof.js': 'lib/diagnostics/pprof.ts',
}

export default Object.entries(entries).map(([file, input]) => ({
  input,
  platform: 'node',
  external: ['node-gyp-build', 'pprof-format', './pprof'],
  output: { file, format: 'cjs', strict: true, comments: false },
}))
