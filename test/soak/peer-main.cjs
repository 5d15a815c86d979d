// A process that runs a module's functions when told to. Given fork.cc's addon, it is instead the
// parent of such processes, and forks one for each byte on its standard input.
const { once } = require('node:events')
const { readSync } = require('node:fs')
const { connect, createServer } = require('node:net')
const { getPriority, setPriority } = require('node:os')
const { createInterface } = require('node:readline')

const [socketPath, actionsPath, forkPath] = process.argv.slice(2)
const actions = require(actionsPath)

function answer(socket, functions) {
  const send = (message) => socket.write(JSON.stringify(message) + '\n')
  send({ pid: process.pid })
  createInterface({ input: socket }).on('line', async (line) => {
    const { id, action, args } = JSON.parse(line)
    try {
      send({ id, result: await functions[action](...args) })
    } catch (error) {
      send({ id, error: error.stack })
    }
  })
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
  const call = JSON.stringify({ id: 0, action: 'abs', args: [0] }) + '\n'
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
