#include "cond.h"

namespace shmsync {
namespace {

constexpr uint64_t kSignal = Record::kWoken | Record::kSignalled;

bool isWaiting(const RecordSnapshot& entry) { return entry.is(Record::kCount); }

}  // namespace

void Cond::signal() {
  cell_.checkPresent();
  for (std::optional<RecordSnapshot> first; (first = waiters_.oldest(isWaiting));) {
    if (first->is(Record::kAsync)) {
      // A blocking call overtakes its own thread's async waits.
      const std::optional<RecordSnapshot> blocking =
          waiters_.oldest([&](const RecordSnapshot& entry) {
            return isWaiting(entry) && entry.owner() == first->owner() && !entry.is(Record::kAsync);
          });
      if (blocking) first = blocking;
    }
    // Checked before the signal is given: a death after that wakes all.
    if (waiters_.reapIfDead(*first)) continue;
    if (!first->change((first->state - Record::kCountOne) | kSignal)) continue;
    waiters_.wake(*first);
    return;
  }
}

template <class Filter>
void Cond::signalAll(Filter filter) {
  waiters_.forEach([&](RecordSnapshot entry) {
    if (!filter(entry)) return;
    for (const uint64_t use = entry.state; node::isSameUse(entry.state, use) && isWaiting(entry);
         entry.state = entry.record->state.load()) {
      if (!entry.change((entry.state & ~Record::kCount) | kSignal)) continue;
      waiters_.wake(entry);
      return;
    }
  });
}

// The dead are left unsignalled, or their burial would wake a later round of waiters.
void Cond::broadcast() {
  cell_.checkPresent();
  signalAll(
      [&](const RecordSnapshot& entry) { return isWaiting(entry) && !waiters_.reapIfDead(entry); });
}

void Cond::broadcastPast(const RecordSnapshot& dead) {
  Space& space = waiters_.member().space();
  signalAll([&](const RecordSnapshot& entry) {
    return dead.isCurrent() && space.isAlive(entry.owner());
  });
}

CondWait::CondWait(const Caller& caller, Ref ref, std::shared_ptr<Member> lockMember, Ref lock)
    : Wait(caller, listIdOf(ref, Role::kCond)),
      cond_(caller.member, ref),
      lockMember_(std::move(lockMember)),
      lock_(*lockMember_, lock),
      lockDeaths_(lock_.cell().deaths.load()),
      arrivalNumber_(cond_.cell_.arrivals.add(1) + 1) {}

uint64_t CondWait::signalsIn(uint64_t state) const {
  return callers_ - (state & Record::kCount) / Record::kCountOne;
}

bool CondWait::extend() {
  if (cond_.cell_.arrivals.load() != arrivalNumber_ || lock_.cell().deaths.load() != lockDeaths_ ||
      (record().state.load() & Record::kCount) == Record::kCount) {
    return false;
  }
  callers_++;
  record().state.add(Record::kCountOne);
  return true;
}

bool CondWait::withdraw() {
  for (;;) {
    const uint64_t state = record().state.load();
    if (signalsIn(state) > collected_) return false;
    if (record().state.cas(state, state - Record::kCountOne)) break;
  }
  callers_--;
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
  dispatch();
  return withdraw() ? Status::kTimedOut : poll();
}

void CondWait::repair() {
  list().reapDead([](const RecordSnapshot& entry) { return entry.is(Record::kSignalled); });
  lock_.repair();
}

// A holder of the lock that died may have changed the condition and had no time to signal.
void CondWait::dispatch() {
  if (isPublished() && lock_.cell().deaths.load() != lockDeaths_) {
    cond_.signalAll([&](const RecordSnapshot& entry) { return entry.link == link(); });
  }
}

}  // namespace shmsync
