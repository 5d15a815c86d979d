// Member 0 sends numbered messages to member 1, as a stream or each awaiting its echo.
import { setImmediate as nextTurn } from 'node:timers/promises'
import { isControl, post } from '../harness/remote.js'
import { Channel } from '../shmsync.js'
import { type Place, type Player, primitive } from '../team/role.js'

export interface Exchange {
  role: 'exchange'
  /** `port` is `child.send` among processes, and `postMessage` among threads. */
  via: 'blocking' | 'async' | 'port'
  payload: 'json' | 'bytes'
  bytes: number
  echo: boolean
}

type Message = Uint8Array | { number: number; text: string }
/** Gives the next message to send, or nothing when there are no more. */
type Source = () => Message | undefined
/** Takes a message, and returns whether more will come. */
type Sink = (message: Message) => boolean

interface Transport {
  send(source: Source): void | Promise<void>
  receive(sink: Sink): void | Promise<void>
  /** Sends each message once the one before has come back. */
  ask(source: Source, sink: Sink): void | Promise<void>
  answer(sink: Sink): void | Promise<void>
}

/** Messages in flight: the channel's capacity, and the same limit for the peers, which have none. */
const CAPACITY = 256
const LAST = -1
const JSON_OVERHEAD = JSON.stringify({ number: 100_000, text: '' }).length

function codec({ payload, bytes }: Exchange): {
  make: (number: number) => Message
  read: (message: Message) => number
} {
  if (payload === 'json') {
    const text = 'x'.repeat(bytes - JSON_OVERHEAD)
    return {
      make: (number) => ({ number, text }),
      read: (message) => (message as { number: number }).number,
    }
  }
  // Every transport copies a message as it is sent, so one buffer serves for all.
  const buffer = new Uint8Array(bytes)
  const view = new DataView(buffer.buffer)
  return {
    make: (number) => (view.setInt32(0, number), buffer),
    read(message) {
      const got = message as Uint8Array
      return (got[0]! << 24) | (got[1]! << 16) | (got[2]! << 8) | got[3]!
    },
  }
}

function openChannels(role: Exchange, place: Place): [Channel<Message>, Channel<Message>] {
  const options = { capacity: CAPACITY, maxBytes: role.bytes + JSON_OVERHEAD }
  const open = (name: string): Channel<Message> =>
    primitive(place, {
      open: (region) => region.channel<Message>(name, options),
      create: () => new Channel<Message>(options),
      from: (handle) => Channel.from<Message>(handle),
    })
  return [open('out'), open('back')]
}

function blocking(role: Exchange, place: Place): Transport {
  const [out, back] = openChannels(role, place)
  return {
    send(source) {
      for (let message; (message = source());) out.send(message)
    },
    receive(sink) {
      while (sink(out.receive()!));
    },
    ask(source, sink) {
      do out.send(source()!)
      while (sink(back.receive()!))
    },
    answer(sink) {
      let message
      do back.send((message = out.receive()!))
      while (sink(message))
    },
  }
}

function awaiting(role: Exchange, place: Place): Transport {
  const [out, back] = openChannels(role, place)
  return {
    async send(source) {
      for (let message; (message = source());) await out.sendAsync(message)
    },
    async receive(sink) {
      while (sink((await out.receiveAsync())!));
    },
    async ask(source, sink) {
      do await out.sendAsync(source()!)
      while (sink((await back.receiveAsync())!))
    },
    async answer(sink) {
      let message
      do await back.sendAsync((message = (await out.receiveAsync())!))
      while (sink(message))
    },
  }
}

function port(_: Exchange, place: Place): Transport {
  const partner = place.partner()
  const events: Record<
    'on' | 'off',
    (event: 'message', listener: (message: Message) => void) => unknown
  > = partner
  const received = place.arena.counter()
  const receive = (sink: Sink): Promise<void> =>
    new Promise((resolve) => {
      events.on('message', function listener(message: Message) {
        if (isControl(message) || sink(message)) return
        events.off('message', listener)
        resolve()
      })
    })
  return {
    receive,
    async send(source) {
      let sent = received[1]!
      for (let message; (message = source()); sent++) {
        while (sent - received[1]! >= CAPACITY) await nextTurn()
        post(partner, message)
      }
    },
    ask(source, sink) {
      post(partner, source()!)
      return receive((message) => sink(message) && (post(partner, source()!), true))
    },
    answer: (sink) => receive((message) => (post(partner, message), sink(message))),
  }
}

export default function exchange(role: Exchange, place: Place): Player {
  const transport = { blocking, async: awaiting, port }[role.via](role, place)
  const { make, read } = codec(role)
  const { stop } = place.arena
  const counter = place.arena.counter()
  const sends = place.index === 0
  let sent = 0
  let ended = false
  let received = 0
  let inWindow = 0

  const source: Source = () => {
    if (stop[0] === 0) return make(sent++)
    if (ended) return undefined
    ended = true
    return make(LAST)
  }
  const sink: Sink = (message) => {
    const number = read(message)
    if (number === LAST) return false
    if (number !== received++) throw new Error(`message ${number} came in place ${received - 1}`)
    if (sends) return true
    counter[1]!++
    if (stop[0] === 0) inWindow++
    return true
  }

  return {
    async play() {
      sent = received = inWindow = 0
      ended = false
      if (sends) await (role.echo ? transport.ask(source, sink) : transport.send(source))
      else await (role.echo ? transport.answer(sink) : transport.receive(sink))
      return { operations: sends ? undefined : inWindow, writes: sent, waits: [] }
    },
  }
}
