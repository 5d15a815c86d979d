#include "../../native/core/notifier.h"

#include <condition_variable>
#include <map>

#include "support.h"

namespace shmsync::test {
namespace {

// Stands for an event loop with async waits for mutexes.
class Loop {
 public:
  explicit Loop(Thread& thread) : thread_(thread) {}

  Status begin(Ref ref) {
    auto wait =
        std::make_unique<LockWaitFor<Mutex>>(Caller{thread_, Mode::kAsync, os::now()}, ref, false);
    const Status status = wait->start();
    if (status != Status::kPending) {
      wait->leave();
    } else {
      notifier.add(ref, *wait);
      waits_[ref] = std::move(wait);
    }
    return status;
  }

  std::vector<Notifier::Id> nextDue() {
    if (!thread_.takeOwnPost()) {
      std::unique_lock guard(mutex_);
      summons_.wait(guard, [&] { return std::exchange(isSummoned_, false); });
    }
    std::vector<Notifier::Id> due;
    notifier.collect(due);
    return due;
  }

  // Runs until every wait has ended, calling ended(ref, status) for each.
  template <class Ended>
  void run(Ended ended) {
    while (!waits_.empty()) {
      for (const Ref ref : nextDue()) {
        Wait& wait = *waits_.at(ref);
        const Status status = wait.poll();
        if (status == Status::kPending) continue;
        notifier.remove(wait);
        wait.leave();
        waits_.erase(ref);
        ended(ref, status);
      }
    }
  }

 private:
  void summon() {
    std::lock_guard guard(mutex_);
    isSummoned_ = true;
    summons_.notify_one();
  }

  Thread& thread_;
  std::map<Ref, std::unique_ptr<Wait>> waits_;
  std::mutex mutex_;
  std::condition_variable summons_;
  bool isSummoned_ = false;

 public:
  Notifier notifier{thread_, [this] { summon(); }};
};

}  // namespace

TEST_CASE("Notifier: async and blocking callers exclude each other") {
  Home home;
  const Ref ref = home.make(Kind::kMutex);
  int counter = 0;
  const auto contend = [&](Thread& self) {
    Loop loop(self);
    for (int round = 0; round < kRounds; round++) {
      if (numberOf(self) == 1) {
        lock(self, ref);
      } else if (loop.begin(ref) == Status::kPending) {
        loop.run([](Ref, Status) {});
      }
      increment(counter);
      Mutex(self, ref).unlock(false);
    }
  };
  Crowd(home).start(contend, kThreads);
  CHECK(counter == kThreads * kRounds);
}

TEST_CASE("Notifier: hundreds of waits end, whether their holder unlocks or leaves") {
  Home home;
  const auto self = home.join();
  std::shared_ptr<Thread> holder = home.join();
  std::map<Ref, Status> expected, ended;
  Loop loop(*self);
  for (int i = 0; i < 300; i++) {
    const Ref ref = home.make(Kind::kMutex);
    expected[ref] = i % 2 ? Status::kDone : Status::kAbandoned;
    lock(*holder, ref);
    REQUIRE(loop.begin(ref) == Status::kPending);
  }
  Crowd releaser(home);
  releaser.start([&](Thread&) {
    for (const auto& [ref, status] : expected) {
      if (status == Status::kDone) Mutex(*holder, ref).unlock(false);
    }
    holder.reset();
  });
  loop.run([&](Ref ref, Status status) { ended[ref] = status; });
  CHECK((ended == expected));
}

TEST_CASE("Notifier: alarms ring in order and never early, unless they are cleared") {
  Home home;
  const auto self = home.join();
  Loop loop(*self);
  const Nanos start = os::now();
  for (const Notifier::Id id : {3, 1, 2}) loop.notifier.setAlarm(id, start + id * kBriefly);
  loop.notifier.clearAlarm(2, start + 2 * kBriefly);
  std::vector<Notifier::Id> rung;
  while (rung.size() < 2) {
    for (const Notifier::Id id : loop.nextDue()) {
      CHECK(os::now() >= start + static_cast<Nanos>(id) * kBriefly);
      rung.push_back(id);
    }
  }
  CHECK((rung == std::vector<Notifier::Id>{1, 3}));
}

TEST_CASE("Notifier: threads that leave with waits pending cost the lock nothing") {
  Home home;
  const Ref ref = home.make(Kind::kMutex);
  const auto self = home.join();
  lock(*self, ref);
  const auto waitAndLeave = [&](Thread& thread) {
    CHECK(Loop(thread).begin(ref) == Status::kPending);
  };
  for (int round = 0; round < 5; round++) Crowd(home).start(waitAndLeave, kThreads);
  Mutex(*self, ref).unlock(false);
  CHECK(home.space().cell<MutexCell>(ref).word.load() == 0);
}

}  // namespace shmsync::test
