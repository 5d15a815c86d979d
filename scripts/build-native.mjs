// Builds the addon for this machine, compiling only what has changed. `--clean` compiles it all.
import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { createRequire } from 'node:module'

const nodeGyp = createRequire(import.meta.url).resolve('node-gyp/bin/node-gyp.js')
const isFresh = process.argv.includes('--clean') || !existsSync('build/config.gypi')
execFileSync(
  process.execPath,
  [nodeGyp, isFresh ? 'rebuild' : 'build', '--jobs=max', '--loglevel=warn'],
  {
    stdio: 'inherit',
  },
)
