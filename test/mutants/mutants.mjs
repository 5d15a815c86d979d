// Deliberate faults in native/, and the tests of ../wait/fairness.test.mjs that must notice each.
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
