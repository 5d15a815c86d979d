import { onTestFinished } from 'vitest'

let pending

/** Runs `step` when this test ends. Steps run last to first, the `early` ones before the rest. */
export function afterTest(step, { early = false } = {}) {
  if (!pending) {
    onTestFinished(cleanUp)
    pending = { early: [], late: [] }
  }
  pending[early ? 'early' : 'late'].unshift(step)
}

async function cleanUp() {
  const { early, late } = pending
  pending = undefined
  for (const step of [...early, ...late]) await step()
}
