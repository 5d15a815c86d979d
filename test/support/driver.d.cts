// The part of driver.cjs that the benchmarks use.
/// <reference types="node" />
import type { ChildProcess, ForkOptions } from 'node:child_process'
import type { MessagePort, Worker } from 'node:worker_threads'

export type Among = 'threads' | 'processes'
export type Port = ChildProcess | Worker | NodeJS.Process | MessagePort
export type Service = Record<string, (...args: never[]) => unknown>

export class Peer<S extends Service> {
  constructor(port: ChildProcess | Worker)
  readonly port: ChildProcess | Worker
  readonly pid: number
  call<M extends keyof S & string>(
    method: M,
    ...args: Parameters<S[M]>
  ): Promise<Awaited<ReturnType<S[M]>>>
  kill(): Promise<unknown>
}

export const portToParent: Port
export function post(port: Port, message: object | string): void
export function isControl(message: object | string): boolean
export function launch(among: Among, script: URL, options?: ForkOptions): ChildProcess | Worker
export function serve(functions: Service): void
