// Keyv's own tests of an adapter, which Vitest runs inside a project that has installed them.
import suite, { keyvIteratorTests } from '@keyv/test-suite'
import { Keyv } from 'keyv'
import { SharedMap } from 'shmsync'
import { KeyvStore } from 'shmsync/keyv'
import * as vitest from 'vitest'

const map = new SharedMap()
for (const tests of [suite, keyvIteratorTests]) tests(vitest, Keyv, () => new KeyvStore(map))
