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

// Whether the list is known to be empty, or its front waiter to have an offer and not be overdue.
// Then a newcomer may go first and a release need wake nobody, so neither walks the list, which is
// as long as the most waiters that it has ever had. Not for the notifier's thread.
inline bool isQuiet(const WaitList& list) {
  if (list.isUnused()) return true;
  Member::QuietList& last = list.member().lastQuiet;
  if (last.usesLeft == 0 || last.listId != list.id()) return false;
  last.usesLeft--;
  return last.witness->load() == last.value;
}

// Whether the list is in normal mode. If it is quiet too, this remembers that for isQuiet().
bool isInNormalMode(const WaitList& list);

inline bool admitsNewcomers(const WaitList& list) { return isQuiet(list) || isInNormalMode(list); }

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

  // The amount that this wait must leave for overdue waiters.
  uint64_t overdueAhead() const;

 private:
  bool spinUntilFree(Nanos end);
  bool seesHog();
  Nanos grace() const;
  Nanos expectedWait() const final;

  bool hasContended_ = false;
  bool hasMetHog_ = false;
};

}  // namespace shmsync
