// The two modes in which a Mutex, a key and a Semaphore serve their waiters.
//
// In normal mode a release wakes the front waiter, which then competes with newcomers. They usually
// win, being on a CPU already, and that is what makes a lock fast. The front waiter gets a grace
// period of this. Then it is overdue, and in starvation mode newcomers queue behind it.
//
// Go's grace is 1 ms from a waiter's arrival. Threads wake far more slowly than goroutines, so with
// a few dozen of them one round of hand-offs takes longer than that: every waiter is always
// overdue, and the lock runs at the speed of waking threads. So here the grace starts again when a
// waiter reaches the front. It is shorter in a long list, which keeps a whole round short.
//
// The mode is kept in the front waiter's record, so it ends with that waiter if it dies.
#pragma once

#include "wait.h"

namespace shmsync {

// Whether newcomers must queue behind this front waiter. One that was offered a turn within its
// grace is not overdue until it has tried and lost: the lock would stand idle while it woke.
inline bool isOverdue(const RecordSnapshot& front) {
  return front.is(Record::kOverdue) || (!front.is(Record::kWoken) && front.isDue(os::now()));
}

// Whether the front waiter is known to have an offer, and not to be overdue. Then a newcomer may go
// first and a release need wake nobody, so neither reads the list. Not for the notifier's thread.
inline bool isFrontAwake(const WaitList& list) {
  auto& [waiter, usesLeft] = list.member().lastAwake;
  // An older waiter may have come back meanwhile, so what is remembered must not last for ever.
  if (usesLeft == 0 || waiter.listId != list.id()) return false;
  usesLeft--;
  return waiter.record->state.load() == waiter.state;
}

// Whether the list is in normal mode. It remembers the front waiter for isFrontAwake().
bool admitsNewcomers(const WaitList& list);

// A wait for a lock that has the two modes. It decides when to spin and when to sleep.
class BargingWait : public Wait {
 public:
  Status start() final;
  Status answer(Nanos deadline) final;
  void leave() final;

 protected:
  using Wait::Wait;

  // A member that is in the way, or 0 if an attempt looks worth making. It must write nothing.
  virtual MemberId obstacle() { return holder(); }
  bool spinsBeforeSleep() override { return hasMetHog_; }

  // The amount that this wait must leave for overdue waiters, counting 1 for each that names none.
  uint64_t overdueAhead() const;

 private:
  bool spinUntilFree(Nanos end);
  bool seesHog();
  Nanos grace() const;

  bool hasContended_ = false;
  bool hasMetHog_ = false;
};

}  // namespace shmsync
