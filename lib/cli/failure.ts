// How the command fails: with one line, and a status that a script can act on.

/** 65 and 75 are those of sysexits.h, and the last three are the shell's. */
export const enum Exit {
  Success = 0,
  Failure = 1,
  Usage = 2,
  Abandoned = 65,
  TimedOut = 75,
  CannotRun = 126,
  NotFound = 127,
  Signalled = 128,
}

export class Failure extends Error {
  readonly status: number

  constructor(message: string, status: number = Exit.Failure) {
    super(message)
    this.status = status
  }
}

export function usageError(problem: string): Failure {
  return new Failure(`${problem} (see shmsync --help)`, Exit.Usage)
}

export function statusOf(error: Error): number {
  return error instanceof Failure ? error.status : Exit.Failure
}
