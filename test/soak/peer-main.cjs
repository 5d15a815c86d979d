// A process that runs a module's functions when told to. Given fork.cc's addon, it is instead the
// parent of such processes, and forks one for each byte on its standard input.
const { once } = require('node:events')
const { readSync } = require('node:fs')
const { connect, createServer } = require('node:net')
const { getPriority, setPriority } = require('node:os')
const driver = require('../support/driver.cjs')
const { portOf } = require('./socket-port.cjs')

const [socketPath, actionsPath, forkPath] = process.argv.slice(2)
const actions = require(actionsPath)

function answer(socket, functions) {
  const port = portOf(socket)
  port.send({ pid: process.pid })
  driver.serve(functions, port)
}

function serve() {
  // The driver and the forking parent serve everybody, so they go first.
  setPriority(Math.min(19, getPriority() + 10))
  const socket = connect(socketPath).on('close', () => process.kill(process.pid, 'SIGKILL'))
  // A process that is about to be stopped or killed can still write to this.
  actions.connected?.(socket._handle.fd)
  answer(socket, actions)
}

/** Children inherit the code that this has compiled. */
async function warmUp() {
  const call = JSON.stringify({ control: { id: 0, method: 'abs', args: [0] } }) + '\n'
  const server = createServer((socket) => socket.resume().end(call))
  server.listen(`${socketPath} warm-up`)
  for (let round = 0; round < 20; round++) {
    const socket = connect(server.address())
    answer(socket, Math)
    await once(socket, 'close')
  }
  server.close()
  await actions.warmUp()
}

function forkOnRequest() {
  const fork = require(forkPath)
  while (readSync(0, Buffer.alloc(1)) > 0) {
    const pid = fork()
    if (pid === 0) continue
    Object.defineProperty(process, 'pid', { value: pid })
    return serve()
  }
}

if (forkPath) void warmUp().then(() => setImmediate(forkOnRequest))
else serve()
