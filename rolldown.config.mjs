// Joins the library into one file and the command into another, which halves the time that they
// take to load. The pprof encoder and the serialisers stay apart, to be loaded when they are needed.
import { readFileSync } from 'node:fs'

const entries = {
  'dist/index.js': 'lib/index.ts',
  'dist/cli.js': 'lib/cli/main.ts',
  'dist/pprof.js': 'lib/diagnostics/pprof.ts',
  'dist/serializers.js': 'lib/data/serializers.ts',
}

// msgpackr is bundled so that its version, which is part of the region format, is ours to choose.
const notices = {
  'dist/serializers.js': `/* This file includes msgpackr.\n\n${readFileSync('node_modules/msgpackr/LICENSE', 'utf8')}*/`,
}

export default Object.entries(entries).map(([file, input]) => ({
  input,
  platform: 'node',
  // The build that has no native addon of its own, and compiles no code from what it reads.
  resolve: { alias: { msgpackr$: 'msgpackr/index-no-eval' } },
  external: ['node-gyp-build', 'pprof-format', './pprof', './serializers'],
  output: { file, format: 'cjs', strict: true, comments: false, postBanner: notices[file] },
}))
