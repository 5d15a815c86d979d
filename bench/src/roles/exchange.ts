// Member 0 sends numbered messages to member 1, as a stream or each awaiting its echo.
import assert from 'node:assert/strict'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { isControl, post } from '../harness/remote.js'
import { Channel, SharedValue } from '../shmsync.js'
import { type Place, type Player, primitive } from '../team/role.js'

export interface Exchange {
  role: 'exchange'
  /** `port` is `child.send` among processes, and `postMessage` among threads. */
  via: 'blocking' | 'async' | 'watch' | 'port'
  /** `rich` is an object with a Date, a Map and a Buffer. */
  payload: 'json' | 'text' | 'bytes' | 'rich'
  bytes: number
  echo: boolean
  /** Whether the receiver uses `withMessage` in place of `receive`. */
  holds?: boolean
}

type Message = Uint8Array | string | { number: number; [field: string]: unknown }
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
function capacityFor({ bytes }: Exchange): number {
  return Math.min(256, 2 ** 24 / bytes)
}

const LAST = -1
const DIGITS = 10

function job(number: number, path: string): Message {
  return { number, type: 'resize', path, width: 640, height: 480, crop: true }
}

function richJob(number: number, data: Buffer): Message {
  return {
    number,
    at: new Date(),
    tags: new Map([
      ['size', 2],
      ['owner', 7],
    ]),
    data,
  }
}

function codec({ payload, bytes }: Exchange): {
  make: (number: number) => Message
  read: (message: Message) => number
} {
  if (payload === 'json' || payload === 'rich') {
    const path = 'x'.repeat(Math.max(0, bytes - JSON.stringify(job(100_000, '')).length))
    const data = Buffer.alloc(bytes)
    return {
      make: (number) => (payload === 'json' ? job(number, path) : richJob(number, data)),
      read: (message) => (message as { number: number }).number,
    }
  }
  if (payload === 'text') {
    const rest = 'x'.repeat(bytes - DIGITS)
    return {
      make: (number) => String(number).padEnd(DIGITS) + rest,
      read: (message) => Number((message as string).slice(0, DIGITS)),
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
  const options = { capacity: capacityFor(role) }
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
      if (role.holds) while (out.withMessage(sink));
      else while (sink(out.receive()!));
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
      if (role.holds) while (await out.withMessageAsync(sink));
      else while (sink((await out.receiveAsync())!));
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

/** Only for echoes, since a watcher skips what it is too slow for. */
function watching(_role: Exchange, place: Place): Transport {
  const open = (name: string): SharedValue<Message> =>
    primitive(place, {
      open: (region) => region.value<Message>(name, { initial: '' }),
      create: () => new SharedValue<Message>({ initial: '' }),
      from: (handle) => SharedValue.from<Message>(handle),
    })
  const [out, back] = [open('out'), open('back')]
  const watcher = (place.index === 0 ? back : out).watch()
  const next = async (): Promise<Message> => (await watcher.next()).value || next()
  const cannotStream = (): never => assert.fail('a SharedValue cannot carry a stream')
  return {
    send: cannotStream,
    receive: cannotStream,
    async ask(source, sink) {
      do out.store(source()!)
      while (sink(await next()))
    },
    async answer(sink) {
      let message
      do back.store((message = await next()))
      while (sink(message))
    },
  }
}

function port(role: Exchange, place: Place): Transport {
  const capacity = capacityFor(role)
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
        while (sent - received[1]! >= capacity) await nextTurn()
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
  const transport = { blocking, async: awaiting, watch: watching, port }[role.via](role, place)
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
