// Issues invoices with consecutive numbers. Run several at once: on one host as it is, and on many
// with --across-hosts. Only the line that makes `locks` knows the difference.
import { parseArgs } from 'node:util'
import pg from 'pg'
import { Region } from 'shmsync'
import { AdvisoryLocks } from './advisory-locks.mjs'

const { values: options } = parseArgs({
  options: {
    'across-hosts': { type: 'boolean', default: false },
    region: { type: 'string', default: 'invoices-example' },
    customer: { type: 'string', default: 'acme' },
    count: { type: 'string', default: '10' },
  },
})

const local = Region.open(options.region).keyedMutex('locks', { recover: 'ignore' })
/** @type {{ locker(key: string): import('shmsync').AsyncLocker }} */
const locks = options['across-hosts'] ? new AdvisoryLocks(local, { allowExitOnIdle: true }) : local
const database = new pg.Pool({ allowExitOnIdle: true })

/**
 * @param {string} customer
 * @returns {Promise<number>}
 */
function issueInvoice(customer) {
  return locks.locker(`customer:${customer}`).withLockAsync(
    async () => {
      const last = 'SELECT max(number) FROM example_invoices WHERE customer = $1'
      const number = ((await database.query(last, [customer])).rows[0].max ?? 0) + 1
      await database.query('INSERT INTO example_invoices VALUES ($1, $2)', [customer, number])
      return number
    },
    { timeout: 60_000 },
  )
}

const schema = 'CREATE TABLE IF NOT EXISTS example_invoices (customer text, number integer)'
await locks.locker('schema').withLockAsync(() => database.query(schema))
for (let i = 0; i < Number(options.count); i++) console.log(await issueInvoice(options.customer))
