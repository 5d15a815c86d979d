// The program of every peer, thread or process: it runs the functions that peers.mjs sends.

const { runInThisContext } = require('node:vm')
const { parentPort } = require('node:worker_threads')
const { portToParent, post, serve } = require('./driver.cjs')
const Mailbox = require('./mailbox.cjs')

const mailbox = new Mailbox()

/** The first argument of each function. Every export of shmsync is there too, loaded on first use. */
const tools = new Proxy(
  {
    /** Resolves from this folder; 'shmsync' is the built package. */
    require,
    /** Kept from one function to the next. */
    state: {},
    /** Gives a note to the test's `peer.receive()`, even if this thread then blocks. */
    send: (note) => post(portToParent, { note }),
    /** The next note from the test's `peer.send()`. */
    receive: () => mailbox.take(),
    /** Blocks this thread and its event loop, by default until it is killed. */
    block: (ms = Infinity) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
    /** Blocks this thread and its event loop until `array[index]` is not zero. */
    blockUntil(array, index = 0) {
      while (Atomics.load(array, index) === 0) tools.block(1)
    },
    /** Opens what `space.cells()` made. */
    cells: ({ buffer, path, length }) =>
      buffer ? new Int32Array(buffer) : tools.Region.open(path).array('cells', Int32Array, length),
    /** Lets this peer end by itself once it has nothing else to do. */
    unref: () => (parentPort ?? process.channel).unref(),
  },
  { get: (own, name) => own[name] ?? require('shmsync')[name] },
)

serve({ run: (source, args) => runInThisContext(`(${String(source)})`)(tools, ...args) })
portToParent.on('message', (message) => 'note' in message && mailbox.put(message.note))

// A test run that is interrupted leaves no idle process behind.
if (!parentPort) process.on('disconnect', () => process.exit(1))
