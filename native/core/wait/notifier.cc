#include "notifier.h"

#include <algorithm>
#include <bit>
#include <system_error>

namespace shmsync {
namespace {

// Bounds the cost of patrolling, however many primitives a thread is waiting for.
constexpr size_t kPatrolBatch = 128;
// Lets the event loop turn, however many waits time out at once.
constexpr size_t kAlarmBatch = 64;

}  // namespace

Notifier::Notifier(Member& member, std::function<void()> askToDrain)
    : member_(member), askToDrain_(std::move(askToDrain)) {
  try {
    helper_ = std::thread([this] { run(); });
  } catch (const std::system_error& error) {
    throw Error(fault::kFull,
                std::string("cannot start the thread for async waits: ") + error.what());
  }
}

Notifier::~Notifier() {
  {
    std::lock_guard lock(mutex_);
    isStopping_ = true;
  }
  member_.wakeOwnNotifier();
  helper_.join();
}

void Notifier::add(Id id, Wait& wait) {
  for (const std::unique_ptr<Wait>& partner : wait.partners()) add(id, *partner);
  std::lock_guard lock(mutex_);
  buckets_[wait.link() % 64].push_back({id, &wait});
  count_++;
  nextPatrol_ = std::min(nextPatrol_, wait.firstPatrol());
  wasWokenToAdd_ |= nextPatrol_ < sleepsUntil_;
  wakeBy(nextPatrol_);
}

void Notifier::remove(Wait& wait) {
  for (const std::unique_ptr<Wait>& partner : wait.partners()) remove(*partner);
  std::lock_guard lock(mutex_);
  count_ -= std::erase_if(buckets_[wait.link() % 64],
                          [&](const Watched& watched) { return watched.wait == &wait; });
}

void Notifier::setAlarm(Id id, Nanos at) {
  std::lock_guard lock(mutex_);
  alarms_.emplace(at, id);
  wakeBy(at);
}

void Notifier::clearAlarm(Id id, Nanos at) {
  std::lock_guard lock(mutex_);
  alarms_.erase({at, id});
}

void Notifier::wakeBy(Nanos time) {
  if (time >= sleepsUntil_) return;
  sleepsUntil_ = time;
  member_.wakeOwnNotifier();
}

void Notifier::takeDue(std::vector<Id>& due) {
  std::lock_guard lock(mutex_);
  if (std::exchange(hasAskedToDrain_, false)) member_.spinner().returnedToEventLoop();
  for (uint64_t wokenBits = member_.slot().wokenBits.exchange(0); wokenBits != 0;
       wokenBits &= wokenBits - 1) {
    for (const Watched& watched : buckets_[std::countr_zero(wokenBits)]) {
      if (watched.wait->isWoken()) due.push_back(watched.id);
    }
  }
  for (size_t taken = 0; taken < kAlarmBatch && !alarms_.empty(); taken++) {
    if (alarms_.begin()->first > os::now()) break;
    due.push_back(alarms_.begin()->second);
    alarms_.erase(alarms_.begin());
  }
  if (!alarms_.empty()) wakeBy(alarms_.begin()->first);
}

Nanos Notifier::patrolSome(Nanos now) {
  Nanos interval = count_ > kPatrolBatch ? kWatchInterval : kDozeInterval;
  for (size_t left = std::min(count_, kPatrolBatch); left > 0; left--) {
    while (cursorIndex_ >= buckets_[cursorBucket_].size()) {
      cursorBucket_ = (cursorBucket_ + 1) % buckets_.size();
      cursorIndex_ = 0;
    }
    Wait& wait = *buckets_[cursorBucket_][cursorIndex_++].wait;
    try {
      interval = std::min(interval, wait.patrol(now));
    } catch (const Error&) {
      wait.failWith(std::current_exception());
    }
    // Its waker may have died before setting the bit.
    if (wait.isWoken()) member_.slot().wokenBits.set(uint64_t{1} << cursorBucket_);
  }
  return count_ == 0 ? kForever : now + interval;
}

void Notifier::run() {
  std::unique_lock lock(mutex_);
  while (!isStopping_) {
    const Nanos now = os::now();
    if (now >= nextPatrol_) nextPatrol_ = patrolSome(now);

    const Nanos alarm = alarms_.empty() ? kForever : alarms_.begin()->first;
    if (!hasAskedToDrain_ && (alarm <= now || member_.slot().wokenBits.load() != 0)) {
      hasAskedToDrain_ = true;
      askToDrain_();
    }
    const Nanos until = sleepsUntil_ = std::min(nextPatrol_, alarm > now ? alarm : kForever);
    lock.unlock();
    const bool wasWoken = member_.sleep(Slot::kAsync, until - now);
    lock.lock();
    // Any other wake-up may bring an offer, which may lapse, or the watch. So look again soon.
    if (wasWoken && !std::exchange(wasWokenToAdd_, false) && count_ > 0)
      nextPatrol_ = std::min(nextPatrol_, os::now() + kAlertInterval);
  }
}

}  // namespace shmsync
