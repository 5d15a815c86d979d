#include "cond.h"

namespace shmsync {
namespace {

constexpr uint64_t kSignal = Record::kWoken | Record::kSignalled;

bool isWaiting(const Entry& entry) { return entry.is(Record::kCount); }

}  // namespace

void Cond::signal() {
  for (std::optional<Entry> first; (first = waiters_.oldest(isWaiting));) {
    if (first->is(Record::kAsync)) {
      // A blocking call overtakes its own thread's async waits.
      const std::optional<Entry> blocking = waiters_.oldest([&](const Entry& entry) {
        return isWaiting(entry) && entry.owner() == first->owner() && !entry.is(Record::kAsync);
      });
      if (blocking) first = blocking;
    }
    // Checked before the signal is given: a death after that wakes all.
    if (waiters_.buryIfDead(*first)) continue;
    if (!first->change((first->state - Record::kCountOne) | kSignal)) continue;
    waiters_.notify(*first);
    return;
  }
}

template <class Filter>
void Cond::signalAll(Filter filter) {
  waiters_.forEach([&](Entry entry) {
    if (!filter(entry)) return;
    for (const uint64_t use = entry.state; node::isSameUse(entry.state, use) && isWaiting(entry);
         entry.state = entry.record->state.load()) {
      if (!entry.change((entry.state & ~Record::kCount) | kSignal)) continue;
      waiters_.notify(entry);
      return;
    }
  });
}

// The dead are left unsignalled, or their burial would wake a later round of waiters.
void Cond::broadcast() {
  signalAll([&](const Entry& entry) { return isWaiting(entry) && !waiters_.buryIfDead(entry); });
}

void Cond::broadcastPast(const Entry& dead) {
  Space& space = waiters_.thread().space();
  signalAll([&](const Entry& entry) { return dead.isCurrent() && space.isAlive(entry.owner()); });
}

CondWait::CondWait(const Caller& caller, Ref ref, std::shared_ptr<Thread> lockUser, Ref lock)
    : Wait(caller, keyOf(ref, Lane::kCond)),
      cond_(caller.thread, ref),
      lockUser_(std::move(lockUser)),
      lock_(*lockUser_, lock),
      lockDeaths_(lock_.cell().deaths.load()),
      arrival_(cond_.cell_.arrivals.add(1) + 1) {}

uint64_t CondWait::signalsIn(uint64_t state) const {
  return members_ - (state & Record::kCount) / Record::kCountOne;
}

bool CondWait::extend() {
  if (cond_.cell_.arrivals.load() != arrival_ || lock_.cell().deaths.load() != lockDeaths_ ||
      (record().state.load() & Record::kCount) == Record::kCount) {
    return false;
  }
  members_++;
  record().state.add(Record::kCountOne);
  return true;
}

bool CondWait::withdraw() {
  for (;;) {
    const uint64_t state = record().state.load();
    if (signalsIn(state) > collected_) return false;
    if (record().state.cas(state, state - Record::kCountOne)) break;
  }
  members_--;
  return true;
}

void CondWait::finishSignal() {
  finished_++;
  uint64_t state;
  do state = record().state.load();
  while (signalsIn(state) == finished_ && !record().state.cas(state, state & ~Record::kSignalled));
}

Status CondWait::attempt() {
  if (signalsIn(record().state.load()) == collected_) return Status::kPending;
  collected_++;
  return Status::kDone;
}

Status CondWait::lastTry() {
  repair();
  return withdraw() ? Status::kTimedOut : poll();
}

void CondWait::repair() {
  line().buryDead([](const Entry& entry) { return entry.is(Record::kSignalled); });
  lock_.repair();
  if (lock_.cell().deaths.load() != lockDeaths_) {
    cond_.signalAll([&](const Entry& entry) { return entry.link == link(); });
  }
}

}  // namespace shmsync
