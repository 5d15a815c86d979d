// Deliberate faults in native/, and the tests of ../wait that must notice each.
//
//   anchor    a piece of one line, which must occur exactly once in native/
//   before    the code to put in front of it. `$ON` is true when this mutant is the one being run
//   tests     a pattern for the names of the tests, of which one must fail an assertion

export const mutants = [
  {
    name: 'no starvation check',
    anchor: 'isStarving(state) && isBehindAnyOf(',
    before: '!$ON && ',
    tests: 'an overdue waiter ends the barging.*threads',
  },
  {
    name: 'keys and permits have no starvation check',
    anchor: 'return front.is(Record::kOverdue) ||',
    before: 'if ($ON) return false; ',
    tests: 'an overdue waiter ends the barging.*(KeyedMutex|Semaphore), threads',
  },
  {
    name: 'every waiter is overdue',
    anchor: 'return graceLeft(*record, now) == 0;',
    before: 'if ($ON) return true; ',
    tests: 'a newcomer may barge.*(KeyedMutex|Semaphore), threads',
  },
  {
    name: 'a slow event loop is never owed a turn',
    anchor: '++missedOffers_ >= kMissesUntilOwed',
    before: '!$ON && ',
    tests: 'gets in within 8 turns',
  },
  {
    name: 'each queued caller has to earn its turn',
    anchor: 'arrival_.since <= member().owedThrough',
    before: '!$ON && ',
    tests: 'earns a turn for the callers queued behind',
  },
  {
    name: 'an offer that is owed never lapses',
    anchor: 'if (canRun && entry.is(Record::kOwed) &&',
    before: 'if ($ON && entry.is(Record::kOwed)) return true; ',
    tests: 'and then hangs costs one delay',
  },
  {
    name: 'waiters are served in random order',
    anchor: 'return std::tie(since, link) <',
    before: 'if ($ON) return scrambled(since) < scrambled(other.since); ',
    tests: 'threads are served as they arrived.*threads',
  },
  {
    name: 'a waiter is offered a turn, but not woken',
    anchor: 'return entry.is(Record::kAsync) ? member_.wakeAsync(',
    before: 'if ($ON) return true; ',
    tests: 'a waiter is woken.*threads, blocking',
  },
]
