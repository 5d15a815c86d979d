#include "notifier.h"

#include <algorithm>
#include <bit>
#include <system_error>

namespace shmsync {
namespace {

// Bounds the cost of patrolling, however many primitives a thread is waiting for.
constexpr size_t kPatrolBatch = 128;

}  // namespace

Notifier::Notifier(Thread& thread, std::function<void()> summon)
    : thread_(thread), summon_(std::move(summon)) {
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
  thread_.wakeOwnNotifier();
  helper_.join();
}

void Notifier::add(Id id, Wait& wait) {
  std::lock_guard lock(mutex_);
  mailboxes_[wait.link() % 64].push_back({id, &wait});
  count_++;
  nextPatrol_ = std::min(nextPatrol_, os::now() + kAlertInterval);
  wakeBy(nextPatrol_);
}

void Notifier::remove(Wait& wait) {
  std::lock_guard lock(mutex_);
  count_ -= std::erase_if(mailboxes_[wait.link() % 64],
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
  thread_.wakeOwnNotifier();
}

void Notifier::collect(std::vector<Id>& due) {
  std::lock_guard lock(mutex_);
  if (std::exchange(hasSummoned_, false)) thread_.spinner().returnedToEventLoop();
  for (uint64_t mail = thread_.slot().mail.exchange(0); mail != 0; mail &= mail - 1) {
    for (const Watched& watched : mailboxes_[std::countr_zero(mail)]) {
      if (watched.wait->isWoken()) due.push_back(watched.id);
    }
  }
  for (; !alarms_.empty() && alarms_.begin()->first <= os::now(); alarms_.erase(alarms_.begin())) {
    due.push_back(alarms_.begin()->second);
  }
  if (!alarms_.empty()) wakeBy(alarms_.begin()->first);
}

Nanos Notifier::patrolSome(Nanos now) {
  Nanos interval = count_ > kPatrolBatch ? kWatchInterval : kDozeInterval;
  for (size_t left = std::min(count_, kPatrolBatch); left > 0; left--) {
    while (cursorIndex_ >= mailboxes_[cursorBox_].size()) {
      cursorBox_ = (cursorBox_ + 1) % mailboxes_.size();
      cursorIndex_ = 0;
    }
    Wait& wait = *mailboxes_[cursorBox_][cursorIndex_++].wait;
    try {
      interval = std::min(interval, wait.patrol(now));
    } catch (const Error&) {
      wait.failWith(std::current_exception());
    }
    // Its waker may have died before posting.
    if (wait.isWoken()) thread_.slot().mail.set(uint64_t{1} << cursorBox_);
  }
  return count_ == 0 ? kForever : now + interval;
}

void Notifier::run() {
  std::unique_lock lock(mutex_);
  while (!isStopping_) {
    const Nanos now = os::now();
    if (now >= nextPatrol_) nextPatrol_ = patrolSome(now);

    const Nanos alarm = alarms_.empty() ? kForever : alarms_.begin()->first;
    if (!hasSummoned_ && (alarm <= now || thread_.slot().mail.load() != 0)) {
      hasSummoned_ = true;
      summon_();
    }
    const Nanos until = sleepsUntil_ = std::min(nextPatrol_, alarm > now ? alarm : kForever);
    lock.unlock();
    const bool wasRung = thread_.sleep(Slot::kAsync, until - now);
    lock.lock();
    // A ring brings an offer, which may lapse, or the watch. Either way, look again soon.
    if (wasRung && count_ > 0) nextPatrol_ = std::min(nextPatrol_, os::now() + kAlertInterval);
  }
}

}  // namespace shmsync
