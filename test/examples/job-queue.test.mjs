import { expect, test } from 'vitest'
import { tempPath } from '../support/index.mjs'
import { ascending, range, start } from './support.mjs'

const DONE = /^(urgent|routine)-(\d+) done on attempt (\d+)$/
const run = (queue, ...options) => start('job-queue/main.mjs', ['--queue', queue, ...options])
const numbersDone = (program) => program.matches(DONE).map(([, , number]) => Number(number))

test('each job is done once, urgent ones first, though a worker is killed, twice in a row', async () => {
  const queue = tempPath('queue')
  for (const workers of ['1', '3']) {
    const program = run(queue, '--jobs', '12', '--workers', workers)
    const { lines, ...end } = await program.exited
    expect(end).toEqual({ code: 0, stderr: '' })
    expect(ascending(numbersDone(program))).toEqual(range(1, 12))
    expect(lines.filter((line) => !line.endsWith('on attempt 1'))).toEqual(
      expect.arrayContaining(['A worker died of SIGKILL', 'routine-5 done on attempt 2']),
    )
    expect(lines.at(-1)).toBe('Left for the next run: 0')
    if (workers === '1') expect(numbersDone(program).slice(0, 4)).toEqual([4, 8, 12, 1])
  }
})

test('a run that is stopped finishes the job in hand, and the next does the rest', async () => {
  const queue = tempPath('queue')
  const first = run(queue, '--jobs', '100', '--workers', '1')
  await first.printed(DONE)
  const { lines, ...end } = await first.kill('SIGTERM')
  expect(end).toEqual({ code: 0, stderr: '' })
  const left = 100 - numbersDone(first).length
  expect(left).toBeGreaterThan(0)
  expect(lines.at(-1)).toBe(`Left for the next run: ${left}`)

  const second = run(queue, '--jobs', '0', '--workers', '6')
  expect((await second.exited).lines[0]).toBe(`Left by the last run: ${left}`)
  expect(ascending([...numbersDone(first), ...numbersDone(second)])).toEqual(range(1, 100))
  const retried = second.matches(DONE).filter(([, , , attempt]) => attempt !== '1')
  expect(retried.filter(([, , number]) => number !== '5')).toEqual([])
})
