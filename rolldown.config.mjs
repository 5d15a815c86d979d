// Joins what `require('shmsync')` loads into one file, which halves the time that it takes, and does
// the same for the command. The pprof encoder stays as tsc made it, to be loaded when it is needed.
const output = { format: 'cjs', strict: true, comments: false }

export default [
  {
    input: 'lib/index.ts',
    platform: 'node',
    external: ['node-gyp-build', './pprof'],
    output: { ...output, file: 'dist/index.js' },
  },
  {
    input: 'lib/cli/main.ts',
    platform: 'node',
    external: ['node-gyp-build', '../../package.json'],
    makeAbsoluteExternalsRelative: false,
    output: {
      ...output,
      file: 'dist/cli/main.js',
      // The library finds its binary from dist/, which is one folder up.
      intro: "__dirname = require('node:path').dirname(__dirname)",
    },
  },
]
