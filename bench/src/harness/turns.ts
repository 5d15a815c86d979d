import type { Session, Timing, Trial, TrialResult } from './model.js'

/**
 * Samples each trial once a round, so that a change in the machine's speed touches all alike.
 * The results are by key. One trial's failure does not stop the others.
 */
export async function takeTurns(
  trials: Trial[],
  timing: Timing,
): Promise<Map<string, TrialResult>> {
  const results = new Map<string, TrialResult>()
  const turns: { trial: Trial; session: Session; result: TrialResult }[] = []

  for (const trial of trials) {
    if (results.has(trial.key)) continue
    const result: TrialResult = { name: trial.name, samples: [] }
    results.set(trial.key, result)
    await attempt(result, async () => {
      turns.push({ trial, result, session: await trial.open(timing.windowMs) })
    })
  }

  for (let round = 0; round < timing.rounds; round++) {
    for (const { trial, session, result } of turns) {
      if (round >= (trial.maxRounds ?? Infinity)) continue
      await attempt(result, async () => result.samples.push(await session.sample()))
    }
    turns.reverse()
  }

  await Promise.all(turns.map(({ session }) => session.close()))
  return results
}

async function attempt(result: TrialResult, action: () => Promise<unknown>): Promise<void> {
  if (result.failed) return
  try {
    await action()
  } catch (error) {
    result.failed = error instanceof Error ? error.message : String(error)
  }
}
