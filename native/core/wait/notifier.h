// Serves all the async waits that one thread has in one space, from one helper thread. It sleeps on
// the slot's async futex, patrols for the waits, keeps their alarms, and asks the owning thread to
// drain its queues. It never takes a lock for that thread, whose event loop may be busy.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "wait.h"

namespace shmsync {

class Notifier {
 public:
  // The caller's name for a wait or an alarm.
  using Id = uint64_t;

  // `askToDrain` runs on the helper thread, once for each call of takeDue() that is needed.
  Notifier(Member& member, std::function<void()> askToDrain);
  ~Notifier();

  // The wait must be published, and stay so until it is removed.
  void add(Id id, Wait& wait);
  void remove(Wait& wait);
  void setAlarm(Id id, Nanos at);
  void clearAlarm(Id id, Nanos at);
  // Appends the waits that have been woken, then some due alarms. It asks again for the rest.
  void takeDue(std::vector<Id>& due);

 private:
  struct Watched {
    Id id;
    Wait* wait;
  };

  void run();
  Nanos patrolSome(Nanos now);
  void wakeBy(Nanos time);

  Member& member_;
  const std::function<void()> askToDrain_;

  std::mutex mutex_;
  std::array<std::vector<Watched>, 64> buckets_;  // by the bits of Slot::wokenBits
  size_t count_ = 0;
  std::set<std::pair<Nanos, Id>> alarms_;
  size_t cursorBucket_ = 0;
  size_t cursorIndex_ = 0;
  Nanos nextPatrol_ = kForever;
  Nanos sleepsUntil_ = 0;
  bool hasAskedToDrain_ = false;
  bool wasWokenToAdd_ = false;
  bool isStopping_ = false;
  std::thread helper_;
};

}  // namespace shmsync
