// A socket as a port for ../support/driver.cjs, since fork.cc's children have no message channel.
const { EventEmitter } = require('node:events')
const { createInterface } = require('node:readline')

/** Each message is one line of JSON. */
exports.portOf = (socket) => {
  const port = new EventEmitter()
  port.send = (message) => socket.write(JSON.stringify(message) + '\n')
  // A killed process resets its socket, and 'close' follows.
  createInterface({ input: socket })
    .on('error', () => {})
    .on('line', (line) => port.emit('message', JSON.parse(line)))
  socket.on('error', () => {}).on('close', () => port.emit('close'))
  return port
}
