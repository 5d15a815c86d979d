#include "wait.h"

#include <algorithm>

#include "deadlock.h"

namespace shmsync {

constexpr uint64_t kOwedFlags = Record::kOwed | Record::kOverdue;

Status Wait::start() {
  checkPresent();
  Status status = attemptAndKeep();
  if (status != Status::kPending) return status;
  if (isTry()) return lastTry();
  const Nanos gap = arrival_.since == kJustArrived ? clashGap() : 0;
  hasClashed_ = gap > 0;
  if (hasClashed_ && mayBusyWait() && member().spinner().standAside(gap)) status = attemptAndKeep();
  if (status != Status::kPending) return status;
  publish();
  // Whoever frees the primitive after this second try will see the record.
  const Status second = poll();
  // This thread is about to block, so its event loop cannot take a turn already offered to it.
  // Offer the turn to the next waiter.
  if (second == Status::kPending && mode_ != Mode::kAsync && member().slot().wokenBits.load() != 0)
    dispatch();
  return second;
}

void Wait::publish() {
  const uint64_t owed = arrival_.since <= member().owedThrough ? kOwedFlags : 0;
  if (arrival_.since == kJustArrived) arrival_.since = os::now();
  const uint64_t manner = mode_ == Mode::kAsync     ? Record::kAsync | owed
                          : mode_ == Mode::kUntimed ? Record::kUntimed
                                                    : 0;
  const RecordSnapshot entry = list_.join(manner | recordFlags(), arrival_.since, amount_);
  record_ = entry.record;
  arrival_.link = entry.link;
  nextPatrol_ = os::now() + kAlertInterval + expectedWait();
  if (mode_ != Mode::kAsync) member().slot().blockedOn.store(entry.link);
  keepPresent();
}

Status Wait::poll() {
  if (hasFailed_) std::rethrow_exception(failure_);
  wasWoken_ = isPublished() && isWoken();
  if (wasWoken_) answerOffer();
  checkPresent();
  return attemptAndKeep();
}

Status Wait::attemptAndKeep() {
  const Status status = attempt();
  if (status != Status::kPending) keepPresent();
  return status;
}

// Takes the offer off the record, and counts it as missed if it had lapsed. See wait_list.h.
void Wait::answerOffer() {
  const uint64_t state = record_->state.load();
  uint64_t ended = Record::kWoken | Record::kSkipped | Record::kDozing;
  if ((state & Record::kSkipped) && isAsync()) {
    if ((state & Record::kOwed) && elapsed(record_->wokenAt.load(), os::now()) >= kOwedLapseTime) {
      missedOffers_ = 0;
      member().owedThrough = 0;
      ended |= Record::kOwed;
    } else if (++missedOffers_ >= kMissesUntilOwed) {
      record_->state.set(kOwedFlags);
      member().owedThrough = os::now();
    }
  }
  record_->state.clear(ended);
}

Status Wait::lastTry() {
  list_.reapDeadFront();
  repair();
  dispatch();
  const Status status = poll();
  return status == Status::kPending ? Status::kTimedOut : status;
}

Status Wait::sleep(Nanos deadline) {
  for (bool maySpin = spinsBeforeSleep();;) {
    if (isWoken()) {
      const Status status = answer(deadline);
      if (status != Status::kPending) return status;
      maySpin = spinsBeforeSleep();
    }
    const Nanos now = os::now();
    if (now >= deadline) return lastTry();
    if (now >= nextPatrol_ || wasMadeWatcher()) {
      const Nanos interval = patrol(now);
      nextPatrol_ = now + interval;
      isDozing_ = interval == kDozeInterval;
      return closesDeadlock() ? Status::kDeadlock : Status::kPending;
    }
    if (maySpin && member().spinForWake()) continue;
    maySpin = false;
    member().sleep(Slot::kBlocking, std::min(deadline, nextPatrol_) - now);
  }
}

bool Wait::wasMadeWatcher() const {
  return isDozing_ && !(record_->state.load() & Record::kDozing);
}

Nanos Wait::patrol(Nanos now) {
  checkPresent();
  list_.reapDeadFront();
  repair();
  dispatch();
  // An open offer may lapse, and so may the next: the watcher can be stopped too.
  const std::optional<RecordSnapshot> first = list_.front();
  if (arrival_.age(now) < kDozeTime || (first && first->is(Record::kWoken)))
    return kAlertInterval + expectedWait();

  // Set the flag before looking for the watcher, so that one that leaves meanwhile wakes us.
  if (!(record_->state.load() & Record::kDozing)) record_->state.set(Record::kDozing);
  const std::optional<RecordSnapshot> watcher = list_.watcher();
  if (watcher && watcher->isBefore(arrival_)) return kDozeInterval;
  record_->state.clear(Record::kDozing);
  return kWatchInterval;
}

void Wait::failWith(std::exception_ptr error) {
  if (hasFailed_) return;
  failure_ = error;
  hasFailed_ = true;
  record_->state.set(Record::kWoken);
}

bool Wait::closesDeadlock() {
  if (mode_ != Mode::kUntimed || age() < kDozeTime) return false;
  // The clock is read before the holder: the time must not be later than the sighting.
  const Nanos now = os::now();
  record_->holder.store(holder());
  record_->sawHolderAt.store(now);
  return !findDeadlock(member()).empty();
}

void Wait::leave() {
  if (isPublished()) {
    if (mode_ != Mode::kAsync) member().slot().blockedOn.store(0);
    WaitList::leave(*std::exchange(record_, nullptr));
    dispatch();
    if (age() > kDozeTime) list_.wakeWatcher();
  }
  if (hasClashed_) member().spinner().clashEnded();
}

bool Wait::isBehindAnyOf(const WaitList& list) const {
  return list
      .oldest([&](const RecordSnapshot& other) {
        return other.isBefore(arrival_) && competesWith(other);
      })
      .has_value();
}

uint32_t Wait::countStarvingAhead() const {
  uint32_t count = 0;
  list_.forEach([&](const RecordSnapshot& other) {
    count +=
        other.isBefore(arrival_) && competesWith(other) && other.age(os::now()) > kStarvationTime;
  });
  return count;
}

}  // namespace shmsync
