import { expect, test } from 'vitest'
import { tempRegion, until, untilWaiting } from '../support/index.mjs'
import { ascending, range, start } from './support.mjs'

async function election(size) {
  const region = tempRegion()
  const mutex = region.mutex('leader')
  const candidates = range(1, size).map(() => start('leader/candidate.mjs', [region.path]))
  const leaderOf = async (term) => {
    const leader = await until(() => candidates.find((c) => c.matches(RegExp(`term ${term}$`))[0]))
    await leader.printed(/runs job/)
    return leader
  }
  const first = await leaderOf(1)
  await untilWaiting(mutex, size - 1)
  return { mutex, candidates, first, leaderOf }
}

test('each killed leader is followed by one other, and no job runs twice', async () => {
  const { mutex, candidates, first, leaderOf } = await election(4)
  const leaders = [first]
  for (const term of [2, 3]) {
    const old = leaders.at(-1)
    await old.kill()
    const leader = await leaderOf(term)
    expect(leader.lines).toContain(`${leader.pid} found leader ${old.pid} dead`)
    expect(mutex.inspect().owner.pid).toBe(leader.pid)
    leaders.push(leader)
  }

  const [standby] = candidates.filter((candidate) => !leaders.includes(candidate))
  expect(await standby.kill('SIGTERM')).toMatchObject({
    code: 0,
    lines: [`${standby.pid} stands by`],
  })
  await leaders.at(-1).kill()
  const jobs = leaders.flatMap((leader) => leader.matches(/job (\d+)/).map(([, n]) => Number(n)))
  expect(jobs).toEqual(ascending([...new Set(jobs)]))
})

test('a leader that is asked to stop hands over, and is not taken for dead', async () => {
  const { first, leaderOf } = await election(2)
  expect(await first.kill('SIGTERM')).toMatchObject({ code: 0, stderr: '' })
  expect((await leaderOf(2)).matches(/dead/)).toEqual([])
})
