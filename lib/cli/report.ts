// A region's snapshot as lines of text, with what needs attention first.
import type { LockState, ThreadInfo, WaiterInfo } from '../base/snapshots'
import { nameThread, printable, quote } from '../base/text'
import { ownerOf } from '../diagnostics/inspection'
import type { RegionSnapshot } from '../region/inspection'
import { kindNamed } from '../region/kinds'
import type { ObjectSnapshot } from '../region/kinds'
import type { SuspectedCycle } from '../region/suspects'
import { counted, formatBytes, formatDuration, listSome, nameProcesses } from './format'
import { Style, styled } from './output'
import { table } from './table'
import type { Row } from './table'

const HOLDERS_LISTED = 2

/** An object, or one key of a KeyedMutex. */
interface Item {
  kind: string
  name: string
  state: string
  isAbandoned: boolean
  holders: ThreadInfo[]
  waiters: (WaiterInfo & { mode?: string; permits?: number })[]
}

export function nameOf(name: string, key?: string): string {
  const shown = /^[\w.:/-]+$/.test(name) ? name : quote(name)
  return key === undefined ? shown : `${shown}[${quote(key)}]`
}

function lockState({ locked, deadOwner }: LockState, free = 'free'): string {
  if (deadOwner === null) return locked ? 'locked' : free
  return `${locked ? 'recovering from' : 'abandoned by'} ${nameThread(deadOwner)}`
}

function stateOf(object: ObjectSnapshot): string {
  switch (object.kind) {
    case 'Mutex':
      return lockState(object) + (object.starving ? ', starving' : '')
    case 'RWMutex': {
      const reads = object.readers.reduce((sum, { count }) => sum + count, 0)
      const state = lockState(object, reads > 0 ? counted(reads, 'reader') : 'free')
      return state + (object.starving ? ', starving' : '')
    }
    case 'WaitGroup':
      return object.deadOwner === null
        ? `count ${object.count}`
        : `abandoned by ${nameThread(object.deadOwner)}`
    case 'Once':
      if (object.done) return object.failed ? 'failed' : 'done'
      return object.owner === null ? 'not run' : 'running'
    case 'Cond':
      return '-'
    case 'Semaphore':
      return `${object.available} of ${object.permits} free`
    case 'SharedValue':
      return `version ${object.version}`
    case 'Channel':
      return `${object.length} of ${object.capacity} queued${object.closed ? ', closed' : ''}`
    case 'KeyedMutex':
      return counted(object.keys.length, 'key')
    case 'SharedMap': {
      const { entries, bytes, maxBytes, evict, evictions } = object
      const count = `${entries} ${entries === 1 ? 'entry' : 'entries'}`
      const state = `${count}, ${formatBytes(bytes)} of ${formatBytes(maxBytes)}`
      return evict || evictions > 0 ? `${state}, ${evictions} evicted` : state
    }
    case 'array':
      return `${object.type}(${object.length})`
  }
}

function itemsOf(object: ObjectSnapshot): Item[] {
  const { kind, name } = object
  const item: Item = {
    kind,
    name: nameOf(name),
    state: stateOf(object),
    isAbandoned: 'abandoned' in object && object.abandoned,
    holders: kind === 'KeyedMutex' ? [] : kindNamed(kind).holders(object),
    waiters: object.kind === 'array' || object.kind === 'KeyedMutex' ? [] : object.waiters,
  }
  if (object.kind !== 'KeyedMutex') return [item]
  const keys = object.keys.map((lock) => ({
    kind,
    name: nameOf(name, lock.key),
    state: lockState(lock),
    isAbandoned: lock.abandoned,
    holders: ownerOf(lock),
    waiters: lock.waiters,
  }))
  return [item, ...keys]
}

function longestWait({ waiters }: Item): number {
  return waiters[0]?.waitingMs ?? -1
}

function busiestFirst(a: Item, b: Item): number {
  return (
    Number(b.isAbandoned) - Number(a.isAbandoned) ||
    longestWait(b) - longestWait(a) ||
    b.holders.length - a.holders.length
  )
}

function nameHolders({ holders }: Item): string {
  return holders.length === 0 ? '-' : listSome(holders.map(nameThread), HOLDERS_LISTED)
}

function objectRow(item: Item): Row {
  const callers = item.waiters.reduce((sum, { queued }) => sum + 1 + queued, 0)
  return {
    cells: [item.kind, item.state, nameHolders(item), String(callers), item.name],
    style: item.isAbandoned ? Style.Alarm : callers > 0 ? Style.Warning : undefined,
  }
}

function mannerOf({ async, mode, permits, queued }: Item['waiters'][number]): string {
  const what = mode ?? (permits === undefined ? undefined : counted(permits, 'permit'))
  const parts = [async ? 'async' : 'blocking', what, queued > 0 ? `${queued} behind` : undefined]
  return parts.filter((part) => part !== undefined).join(', ')
}

function waitRows(items: Item[]): Row[] {
  return items
    .flatMap((item) => item.waiters.map((waiter) => ({ item, waiter })))
    .sort((a, b) => b.waiter.waitingMs - a.waiter.waitingMs)
    .map(({ item, waiter }) => ({
      cells: [formatDuration(waiter.waitingMs), nameThread(waiter), mannerOf(waiter), item.name],
    }))
}

function cycleLines({ waits }: SuspectedCycle): string[] {
  const steps = waits.map(
    (wait) =>
      `  ${nameThread(wait)} has waited ${formatDuration(wait.waitingMs)} for ` +
      `${nameOf(wait.name, wait.key)}, behind ${nameThread(wait.behind)}`,
  )
  return ['', styled('Suspected deadlock:', Style.Alarm), ...steps]
}

export function report({ path, users, objects, suspects }: RegionSnapshot): string[] {
  const items = objects.flatMap(itemsOf).sort(busiestFirst)
  const waits = waitRows(items)
  const openIn = users.length === 0 ? 'not in use' : `open in ${nameProcesses(users)}`
  return [
    `${printable(path)}: ${counted(objects.length, 'object')}, ${openIn}`,
    ...suspects.flatMap(cycleLines),
    ...(waits.length > 0 ? ['', ...table(['>WAITED', 'WAITER', 'HOW', 'FOR'], waits)] : []),
    '',
    ...table(['KIND', 'STATE', 'HELD BY', '>WAITING', 'NAME'], items.map(objectRow)),
  ]
}
