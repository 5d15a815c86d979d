// What must be true of a world when no thread is in a move.
const assert = require('node:assert/strict')

/** The live threads that a snapshot shows as holding something. */
function holdersIn({ owner, readers = [], holders = [], members = [], keys = [] }) {
  return [owner, ...readers, ...holders, ...members, ...keys.map((key) => key.owner)].filter(
    Boolean,
  )
}

function assertIdle(snapshot) {
  const users = [...holdersIn(snapshot), ...(snapshot.waiters ?? [])]
  assert(users.length === 0, `still in use at rest: ${JSON.stringify(snapshot)}`)
}

/** Calls that a death cut short may or may not have taken effect, and no others are in doubt. */
function checkTallies(world) {
  const tally = (call) => [world.count(`${call}Done`), world.count(`${call}Begun`)]
  const assertWithin = (what, actual, least, most) =>
    assert(actual >= least && actual <= most, `${what} is ${actual}, not ${least} to ${most}`)
  const { length } = world.part('channel')
  const { count } = world.part('value').load()
  const [sent, received] = [tally('send'), tally('receive')]
  assertWithin("the channel's length", length, sent[0] - received[1], sent[1] - received[0])
  assertWithin("the value's count", count, ...tally('update'))
  const increment = world.part('map').get('count') ?? 0
  assertWithin("the map's count", increment, ...tally('increment'))
  const cache = world.part('cache')
  assert.equal(cache.size, cache.keys().toArray().length, "the cache's size is wrong")
  const waiting = world.part('urgentJobs').length + world.part('routineJobs').length
  const owed = world.count('jobsSent') - world.count('jobsHandled')
  assert(owed <= waiting, `${owed - waiting} jobs have been lost`)
  world.count('jobsSent', waiting - owed)

  // The doubt is settled now, and must not excuse a later loss.
  for (const [call, actual] of Object.entries({
    send: length,
    receive: 0,
    update: count,
    increment,
  })) {
    for (const name of [`${call}Done`, `${call}Begun`])
      world.count(name, actual - world.count(name))
  }
}

module.exports = { assertIdle, checkTallies, holdersIn }
