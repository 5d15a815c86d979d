// Joins the library into one file and the command into another, which halves the time that they
// take to load. tsc only writes the type declarations.
import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'

// Each of these becomes dist/NAME.js: the package's exports, and the parts that the library loads
// with `require` when they are first needed. Code that two of them use goes in a file of its own.
const parts = {
  index: 'lib/index.ts',
  'express-rate-limit': 'lib/stores/express-rate-limit.ts',
  'express-session': 'lib/stores/express-session.ts',
  keyv: 'lib/stores/keyv.ts',
  pprof: 'lib/diagnostics/pprof.ts',
  serializers: 'lib/data/serializers.ts',
}

/**
 * Makes an import of one part by another load that part's file, and not copy its code.
 * @type {import('rolldown').Plugin}
 */
const keepPartsApart = {
  name: 'keep-parts-apart',
  async resolveId(specifier, importer) {
    if (!importer) return null
    const found = await this.resolve(specifier, importer)
    const name = Object.keys(parts).find((name) => resolve(parts[name]) === found?.id)
    return name ? { id: `./${name}.js`, external: true } : null
  },
}

const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'))
const common = {
  platform: 'node',
  external: Object.keys({ ...dependencies, ...peerDependencies }),
  output: {
    dir: 'dist',
    chunkFileNames: 'shared-[name].js',
    format: 'cjs',
    strict: true,
    comments: false,
  },
}

// msgpackr is bundled so that its version, which is part of the region format, is ours to choose.
const notice = `/* This file includes msgpackr.\n\n${readFileSync('node_modules/msgpackr/LICENSE', 'utf8')}*/`

export default [
  {
    ...common,
    input: parts,
    plugins: [keepPartsApart],
    // The build that has no native addon of its own, and compiles no code from what it reads.
    resolve: { alias: { msgpackr$: 'msgpackr/index-no-eval' } },
    output: { ...common.output, postBanner: ({ name }) => (name === 'serializers' ? notice : '') },
  },
  { ...common, input: { cli: 'lib/cli/main.ts' }, plugins: [keepPartsApart] },
]
