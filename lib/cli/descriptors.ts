// The file descriptors that `run` was started with, which its program must get too.
//
// Node marks them close-on-exec as it starts, like those that it opens for itself. So they are
// found by listing every descriptor and leaving out Node's. Where that is in doubt, a descriptor
// counts as inherited: a spare one does the program no harm, and a missing one does.
import { constants, existsSync, fstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs'

interface Opening {
  fd: number
  /** Such as `/dev/null`, `pipe:[123]` or `anon_inode:[eventfd]`. */
  target: string
  flags: number
}

/** Linux's `O_CLOEXEC`, which Node does not export. */
const CLOSE_ON_EXEC = 0o2000000
const ACCESS_MODE = 3
const EVENT_LOOP_PARTS = /^anon_inode:\[(eventpoll|eventfd|io_uring)\]$/
/** The C library's allocator reads these, in any thread and at any time. */
const PASSING_FILES = /^\/(sys\/devices\/system\/cpu\/|proc\/sys\/vm\/|proc\/stat$)/

/** Leaves out the descriptor that the listing itself used. */
function listOpen(folder: string): number[] {
  if (!existsSync(folder)) return []
  return readdirSync(folder)
    .filter((entry) => Number(entry) > 2 && existsSync(`${folder}/${entry}`))
    .map(Number)
}

/** Nothing for a file that another thread has open for a moment. */
function describe(fd: number): Opening | [] {
  try {
    const [, flags] = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, 'latin1'))!
    const target = readlinkSync(`/proc/self/fd/${fd}`)
    return PASSING_FILES.test(target) ? [] : { fd, target, flags: Number.parseInt(flags!, 8) }
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return []
    throw error
  }
}

function inheritedOnLinux(): number[] {
  const all = listOpen('/proc/self/fd').flatMap(describe)
  const doubtful = all.filter(({ flags }) => flags & CLOSE_ON_EXEC)
  const pipes = Map.groupBy(doubtful, ({ target }) => target)
    .values()
    .filter((ends) => ends.length === 2 && ends[0]!.target.startsWith('pipe:'))
    .filter(([one, other]) => (one!.flags & ACCESS_MODE) !== (other!.flags & ACCESS_MODE))
    .toArray()
  const isNonBlocking = ({ flags }: Opening): boolean => (flags & constants.O_NONBLOCK) !== 0
  const loopPipes = pipes.filter((ends) => ends.every(isNonBlocking))
  const loops = doubtful.filter(({ target }) => target === 'anon_inode:[eventpoll]')
  const blockingPipes = pipes.filter((ends) => !ends.some(isNonBlocking))
  const nulls = doubtful.filter(
    ({ target, flags }) => target === '/dev/null' && (flags & ACCESS_MODE) === constants.O_RDONLY,
  )
  // libuv has a non-blocking pipe for each event loop, one blocking pipe and one /dev/null. If
  // there are more of a sort, as with the pipe of make's jobserver, any may be the inherited one.
  const nodes = new Set([
    ...doubtful.filter(({ target }) => EVENT_LOOP_PARTS.test(target)),
    ...(loopPipes.length <= loops.length ? loopPipes.flat() : []),
    ...(blockingPipes.length === 1 ? blockingPipes.flat() : []),
    ...(nulls.length === 1 ? nulls : []),
  ])
  return all.filter((opening) => !nodes.has(opening)).map(({ fd }) => fd)
}

/** Only a kqueue can be told to be Node's there. It shows as a pipe with no permissions. */
function inheritedOnMacOS(): number[] {
  return listOpen('/dev/fd').filter((fd) => fstatSync(fd).mode !== constants.S_IFIFO)
}

/** Those above 2. Call it before opening anything, `process.stdout` included. */
export function inheritedDescriptors(): number[] {
  if (process.platform === 'win32') return []
  return process.platform === 'linux' ? inheritedOnLinux() : inheritedOnMacOS()
}
