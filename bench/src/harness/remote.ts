// Calls into a child process or a worker, through the driver that the tests use.
import type { ForkOptions } from 'node:child_process'
import { isMainThread } from 'node:worker_threads'
import driver, { type Among, type Service } from '../../../test/support/driver.cjs'
import { addon } from './addon.js'

export type { Among, Port } from '../../../test/support/driver.cjs'
export const { isControl, portToParent, post } = driver

export class Remote<S extends Service> extends driver.Peer<S> {
  /** `options` are for a process. */
  constructor(among: Among, script: URL, options: ForkOptions = {}) {
    super(driver.launch(among, script, among === 'threads' ? {} : options))
  }

  override async kill(): Promise<void> {
    await super.kill()
  }
}

/** Answers the parent's calls. A child process does not outlive its parent, even when blocked. */
export function serve(service: Service): void {
  if (isMainThread) addon.dieWithParent()
  driver.serve(service)
}
