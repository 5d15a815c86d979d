#include "wait.h"

#include <algorithm>

#include "deadlock.h"

namespace shmsync {

Status Wait::start() {
  Status status = attempt();
  if (status != Status::kPending) return status;
  if (isTry()) return lastTry();
  const Nanos gap = place_.since == kJustArrived ? clashGap() : 0;
  hasClashed_ = gap > 0;
  if (hasClashed_ && mayBusyWait() && thread().spinner().standAside(gap)) status = attempt();
  if (status != Status::kPending) return status;
  publish();
  // Whoever frees the primitive after this second try will see the record.
  const Status second = poll();
  // An offer to this thread's async waiter would stand in the way, now that it cannot be answered.
  if (second == Status::kPending && mode_ != Mode::kAsync && thread().slot().mail.load() != 0)
    dispatch();
  return second;
}

void Wait::publish() {
  if (place_.since == kJustArrived) place_.since = os::now();
  const uint64_t manner = mode_ == Mode::kAsync     ? Record::kAsync
                          : mode_ == Mode::kUntimed ? Record::kUntimed
                                                    : 0;
  const Entry entry = line_.join(manner | recordFlags(), place_.since, amount_);
  record_ = entry.record;
  place_.link = entry.link;
  nextPatrol_ = place_.since + kAlertInterval;
  if (mode_ != Mode::kAsync) thread().slot().blockedOn.store(entry.link);
}

Status Wait::poll() {
  if (hasFailed_) std::rethrow_exception(failure_);
  wasWoken_ = isPublished() && isWoken();
  if (wasWoken_) record_->state.clear(Record::kWoken | Record::kSkipped | Record::kDozing);
  return attempt();
}

Status Wait::lastTry() {
  line_.buryDeadFront();
  repair();
  dispatch();
  const Status status = poll();
  return status == Status::kPending ? Status::kTimedOut : status;
}

Status Wait::sleep(Nanos deadline) {
  for (bool maySpin = spinsBeforeSleep();;) {
    if (isWoken()) {
      const Status status = poll();
      if (status != Status::kPending) return status;
      maySpin = spinsBeforeSleep();
    }
    const Nanos now = os::now();
    if (now >= deadline) return lastTry();
    if (now >= nextPatrol_ || wasRoused()) {
      const Nanos interval = patrol(now);
      nextPatrol_ = now + interval;
      isDozing_ = interval == kDozeInterval;
      return closesDeadlock() ? Status::kDeadlock : Status::kPending;
    }
    if (maySpin && thread().spinOnBell()) continue;
    maySpin = false;
    thread().sleep(Slot::kBlocking, std::min(deadline, nextPatrol_) - now);
  }
}

bool Wait::wasRoused() const { return isDozing_ && !(record_->state.load() & Record::kDozing); }

Nanos Wait::patrol(Nanos now) {
  line_.buryDeadFront();
  repair();
  dispatch();
  // An open offer may lapse, and so may the next: the watcher can be stopped too.
  const std::optional<Entry> first = line_.front();
  if (place_.age(now) < kDozeTime || (first && first->is(Record::kWoken))) return kAlertInterval;

  // The flag goes up before the look, so that a watcher that leaves after it will rouse us.
  if (!(record_->state.load() & Record::kDozing)) record_->state.set(Record::kDozing);
  const std::optional<Entry> watcher = line_.watcher();
  if (watcher && watcher->isBefore(place_)) return kDozeInterval;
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
  return !findDeadlock(thread()).empty();
}

void Wait::leave() {
  if (isPublished()) {
    if (mode_ != Mode::kAsync) thread().slot().blockedOn.store(0);
    Line::leave(*std::exchange(record_, nullptr));
    dispatch();
    if (age() > kDozeTime) line_.rouseWatcher();
  }
  if (hasClashed_) thread().spinner().clashEnded();
}

bool Wait::isBehindAnyOf(const Line& line) const {
  return line
      .oldest([&](const Entry& other) { return other.isBefore(place_) && competesWith(other); })
      .has_value();
}

uint32_t Wait::countStarvingAhead() const {
  uint32_t count = 0;
  line_.forEach([&](const Entry& other) {
    count +=
        other.isBefore(place_) && competesWith(other) && other.age(os::now()) > kStarvationTime;
  });
  return count;
}

}  // namespace shmsync
