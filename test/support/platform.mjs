import { fileURLToPath } from 'node:url'

export const isLinux = process.platform === 'linux'
export const isWindows = process.platform === 'win32'

/** The Node that child processes run. Under an emulator, name a wrapper script in the variable. */
export const execPath = process.env.SHMSYNC_TEST_NODE ?? process.execPath

export const packageRoot = fileURLToPath(new URL('../..', import.meta.url))
