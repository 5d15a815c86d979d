#include "barging.h"

#include <climits>

namespace shmsync {
namespace {

// The graces of a list's waiters add up to a round, unless that makes each too short to pay for
// the hand-off that ends it.
constexpr Nanos kRoundTime = 8 * kMillisecond;
constexpr Nanos kShortestGrace = 250 * kMicrosecond;
// This bounds how much later a waiter deep in a crowd notices a death.
constexpr Nanos kLongestExpectedWait = 16 * kMillisecond;

// How long a caller spins for a held lock: about what a sleep and a wake-up would cost.
constexpr Nanos kSpinTime = 25 * kMicrosecond;
// Spinning is wasted on locks that are held across I/O. After so many vain spins in a row, only one
// caller in that many spins for long.
constexpr unsigned kVainSpins = 8;
constexpr Nanos kShortSpinTime = 3 * kMicrosecond;
constexpr int kPausesPerLook = 4;

// A hog is a thread that takes the lock again as soon as it has released it. Two of them spend
// their time passing a cache line to and fro, and get several times more done by turns. A caller
// looks for one after two clashes in a row, each this soon after the last.
constexpr Nanos kHogClashGap = 3 * kMicrosecond;
constexpr unsigned kHogClashes = 2;
// It has found one if, for all the time that it watches, the lock is never free or held for long.
constexpr Nanos kHogWatchTime = 16 * kMicrosecond;
constexpr Nanos kLongestHogPause = 3 * kMicrosecond;
constexpr Nanos kLongestHogHold = 6 * kMicrosecond;
constexpr int kPausesPerHogLook = 16;

// An older waiter that was skipped may come back, so an awake one is not trusted for ever.
constexpr unsigned kUsesOfAwakeWaiter = 64;

void pause(int times) {
  while (times-- > 0) os::pause();
}

}  // namespace

bool isInNormalMode(const WaitList& list) {
  Member::QuietList& last = list.member().lastQuiet;
  const uint64_t joins = list.joins().load();
  bool isEmpty = true;
  const std::optional<RecordSnapshot> front = list.oldest([&](const RecordSnapshot& waiter) {
    isEmpty = false;
    return !waiter.is(Record::kSkipped);
  });
  if (isEmpty) last = {list.id(), &list.joins(), joins, UINT_MAX};
  if (!front) return true;
  if (isOverdue(*front)) return false;
  if (front->is(Record::kWoken))
    last = {list.id(), &front->record->state, front->state, kUsesOfAwakeWaiter};
  return true;
}

uint64_t BargingWait::overdueAhead() const {
  const auto isAhead = [&](const RecordSnapshot& other) {
    return other.isBefore(arrival()) && competesWith(other);
  };
  const std::optional<RecordSnapshot> front = list().oldest(isAhead);
  if (!front || !isOverdue(*front)) return 0;
  uint64_t amount = front->share();
  list().forEach([&](const RecordSnapshot& other) {
    if (other.is(Record::kOwed) && other.link != front->link && isAhead(other))
      amount += other.share();
  });
  return amount;
}

Nanos BargingWait::grace() const {
  Nanos waiters = 0;
  list().forEach([&](const RecordSnapshot&) { waiters++; });
  return std::clamp(kRoundTime / std::max<Nanos>(waiters, 1), kShortestGrace, kStarvationTime);
}

// Patrols by a whole crowd would preempt the holder again and again.
Nanos BargingWait::expectedWait() const {
  Nanos ahead = 0;
  list().forEach([&](const RecordSnapshot& other) {
    ahead += other.isBefore(arrival()) && !other.is(Record::kSkipped);
  });
  return std::min(ahead * kShortestGrace, kLongestExpectedWait);
}

bool BargingWait::spinUntilFree(Nanos end) {
  for (MemberId holder; (holder = obstacle()) != 0; pause(kPausesPerLook)) {
    if (holder == member().id() || os::now() >= end) return false;
  }
  return true;
}

bool BargingWait::seesHog() {
  const Nanos start = os::now();
  Nanos heldAt = start;
  Nanos freeAt = start;
  for (Nanos now = start; now - start < kHogWatchTime; now = os::now()) {
    (obstacle() != 0 ? heldAt : freeAt) = now;
    if (now - heldAt > kLongestHogPause || now - freeAt > kLongestHogHold) return false;
    pause(kPausesPerHogLook);
  }
  return true;
}

Status BargingWait::start() {
  if (isTry() || !os::isMultiprocessor()) return Wait::start();
  hasContended_ = true;
  const Nanos now = os::now();
  hasMetHog_ = member().spinner().noteClash(now, kHogClashGap, kHogClashes) && seesHog();
  if (hasMetHog_) {
    // An attempt now would probably succeed, and the clashes would go on. Queue without one.
    publish();
    dispatch();
    return Status::kPending;
  }
  unsigned& vainSpins = member().vainSpins;
  const bool isWorthSpinning = vainSpins < kVainSpins || vainSpins % kVainSpins == 0;
  const Nanos end = now + (isWorthSpinning ? kSpinTime : kShortSpinTime);
  while (spinUntilFree(end)) {
    const Status status = poll();
    if (status != Status::kPending) {
      vainSpins = 0;
      return status;
    }
    if (os::now() > end || overdueAhead() > 0) break;
  }
  vainSpins++;
  return Wait::start();
}

Status BargingWait::answer(Nanos deadline) {
  if (!os::isMultiprocessor()) return poll();
  if (hasMetHog_ && !isAsync()) {
    // Leave the hog most of the grace. While the offer stands unanswered, it stays on its fast
    // path.
    const Nanos now = os::now();
    const Nanos end = std::min(deadline, now + graceLeft(record(), now) - grace() / 4);
    if (end > now && seesHog())
      member().sleep(Slot::kBlocking, std::max<Nanos>(end - os::now(), 0));
  }
  spinUntilFree(os::now() + kSpinTime);
  return poll();
}

void BargingWait::leave() {
  const bool wasPublished = isPublished();
  if (wasPublished) {
    const std::optional<RecordSnapshot> next = list().oldest([&](const RecordSnapshot& other) {
      return other.link != link() && !other.is(Record::kSkipped);
    });
    if (next && arrival().isBefore(*next)) startGrace(*next->record, os::now(), grace());
  }
  Wait::leave();
  if (hasContended_ && !wasPublished) member().spinner().clashEnded();
}

}  // namespace shmsync
