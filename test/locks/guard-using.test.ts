// The `using` declaration, which Node 20 cannot parse and gets from a TypeScript compiler.

import { type Locker, KeyedMutex, Mutex, Region, RWMutex } from 'shmsync'
import { expect, test } from 'vitest'

const lockers: Record<string, () => Locker> = {
  Mutex: () => new Mutex(),
  RWMutex: () => new RWMutex(),
  KeyedMutex: () => new KeyedMutex().locker('key'),
}

test.for(Object.entries(lockers))('using releases a guard of %s', async ([, make]) => {
  const locker = make()
  {
    using _guard = locker.guard()
    expect(locker.tryLock()).toBe(false)
  }
  const fail = async (): Promise<void> => {
    using _guard = await locker.lockAsync({ timeout: 0 })
    expect(locker.tryLock()).toBe(false)
    throw new Error('from the block')
  }
  await expect(fail()).rejects.toThrow('from the block')
  expect(locker.tryLock()).toBe(true)
})

test('using closes a region', () => {
  let escaped: Region
  {
    using region = Region.temp()
    escaped = region
  }
  expect(() => escaped.mutex('late')).toThrow(
    expect.objectContaining({ code: 'ERR_SYNC_REGION_CLOSED' }),
  )
})
