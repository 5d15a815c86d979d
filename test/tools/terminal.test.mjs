import { execFileSync } from 'node:child_process'
import { Region } from 'shmsync'
import { expect, test } from 'vitest'
import { commandPath } from '../support/command.mjs'
import { afterTest, execPath, tempPath, tempRegion, track, until } from '../support/index.mjs'

/** A shell in a tmux server of its own, in which `$N $S` is the command. */
function openTerminal(variables) {
  const socket = tempPath('tmux')
  const env = { PATH: process.env.PATH, LANG: 'C.UTF-8', N: execPath, S: commandPath, ...variables }
  const tmux = (...args) =>
    execFileSync('tmux', ['-S', socket, '-f', '/dev/null', ...args], { env, encoding: 'utf8' })
  tmux('new-session', '-d', '-x', '100', '-y', '30', 'sh', '-i')
  afterTest(() => tmux('kill-server'), { early: true })
  const screen = (...flags) => tmux('capture-pane', '-p', ...flags)
  return {
    tmux,
    screen,
    type: (line) => tmux('send-keys', line, 'Enter'),
    shows: (pattern) => until(() => screen().match(pattern), screen),
    modes: () =>
      tmux(
        'display',
        '-p',
        'alternate=#{alternate_on} cursor=#{cursor_flag} wrap=#{wrap_flag}',
      ).trim(),
  }
}

test('top follows the region through a resize, and Ctrl-C gives the terminal back', async () => {
  const region = tempRegion()
  for (let i = 0; i < 40; i++) region.mutex(`idle-${i}-${'漢'.repeat(40)}`)
  const terminal = openTerminal({ R: region.path })
  terminal.type(
    'was=$(stty -g); $N $S top $R; echo "status=$?"; [ $was = $(stty -g) ] && echo as-$((0))',
  )
  await terminal.shows(/40 objects[^]*idle-25-.*\nq quits; 14 more lines\n$/)
  expect(terminal.modes()).toBe('alternate=1 cursor=0 wrap=0')
  expect(terminal.screen('-e')).toContain('\x1b[1mKIND')

  const group = region.waitGroup('busy')
  group.add()
  const wait = track(group.waitAsync())
  await terminal.shows(/WAITED.*\n.* async +busy\n\nKIND.*\nWaitGroup .* busy\n/)
  terminal.tmux('resize-window', '-x', '50', '-y', '10')
  await terminal.shows(/^\/.*\n\n *WAITED.*\n(.*\n){6}q quits; 38 more lines\n$/)
  terminal.tmux('resize-window', '-x', '120', '-y', '60')
  group.done()
  await wait
  await terminal.shows(/^\/.*\n\nKIND[^]*idle-39-.*\nWaitGroup +count 0 .*\n+q quits\n$/)

  terminal.tmux('send-keys', 'C-c')
  await terminal.shows(/status=0\nas-0/)
  expect(terminal.modes()).toBe('alternate=0 cursor=1 wrap=1')
  expect(terminal.screen()).not.toContain('KIND')
})

test('top heeds NO_COLOR, outlasts the removal of its region, and quits on q', async () => {
  const region = tempRegion()
  const terminal = openTerminal({ R: region.path, NO_COLOR: '1' })
  terminal.type('$N $S top $R; echo "status=$?"')
  await terminal.shows(/0 objects[^]*KIND/)
  expect(terminal.screen('-e')).not.toContain('\x1b')

  region.close()
  await until(() => {
    try {
      return Region.remove(region.path)
    } catch (error) {
      if (error.code !== 'ERR_SYNC_REGION_IN_USE') throw error // in the instant of a look
    }
  })
  await terminal.shows(/does not exist/)
  tempRegion(region.path).mutex('back')
  await terminal.shows(/1 object,[^]*back/)
  terminal.tmux('send-keys', 'q')
  await terminal.shows(/status=0/)
})

test("Ctrl-C reaches run's program once, and abandons nothing", async () => {
  const region = tempRegion()
  // SIGTERM comes by way of run, so it arrives after any SIGINT that run has passed on.
  const P = `let count = 0
    process.on('SIGINT', () => ++count === 1 && process.kill(process.ppid, 'SIGTERM'))
    process.on('SIGTERM', () => setImmediate(() => process.exit(10 + count)))
    console.log('ready'); process.stdin.resume()`
  const terminal = openTerminal({ R: region.path, P })
  terminal.type('$N $S run $R m -- $N -e "$P"; echo "status=$?"')
  await terminal.shows(/ready/)
  terminal.tmux('send-keys', 'C-c')
  expect((await terminal.shows(/status=(\d+)/))[1]).toBe('11')

  terminal.type(`$N $S run $R m -- sh -c 'echo pid=$$; exec cat'; echo "then=$?"`)
  await terminal.shows(/pid=\d/)
  terminal.tmux('send-keys', 'C-c')
  await terminal.shows(/then=130/)
  expect(region.mutex('m').inspect()).toMatchObject({ locked: false, abandoned: false })
})
