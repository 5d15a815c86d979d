#include "../../native/core/wait/notifier.h"

#include <condition_variable>
#include <map>

#include "support.h"

namespace shmsync::test {
namespace {

// Stands for an event loop with async waits for mutexes.
class Loop {
 public:
  explicit Loop(Member& member) : member_(member) {}

  Status begin(Ref ref) {
    auto wait =
        std::make_unique<LockWaitFor<Mutex>>(Caller{member_, Mode::kAsync, os::now()}, ref, false);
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
    if (!member_.takeOwnWake()) {
      std::unique_lock guard(mutex_);
      drainRequests_.wait(guard, [&] { return std::exchange(isAskedToDrain_, false); });
    }
    std::vector<Notifier::Id> due;
    notifier.takeDue(due);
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
  void askToDrain() {
    std::lock_guard guard(mutex_);
    isAskedToDrain_ = true;
    drainRequests_.notify_one();
  }

  Member& member_;
  std::map<Ref, std::unique_ptr<Wait>> waits_;
  std::mutex mutex_;
  std::condition_variable drainRequests_;
  bool isAskedToDrain_ = false;

 public:
  Notifier notifier{member_, [this] { askToDrain(); }};
};

}  // namespace

TEST_CASE("Notifier: async and blocking callers exclude each other") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kMutex);
  int counter = 0;
  const auto contend = [&](Member& self) {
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
  Crowd(fixture).start(contend, kThreads);
  CHECK(counter == kThreads * kRounds);
}

TEST_CASE("Notifier: hundreds of waits end, whether their holder unlocks or leaves") {
  Fixture fixture;
  const auto self = fixture.join();
  std::shared_ptr<Member> holder = fixture.join();
  std::map<Ref, Status> expected, ended;
  Loop loop(*self);
  for (int i = 0; i < 300; i++) {
    const Ref ref = fixture.make(Kind::kMutex);
    expected[ref] = i % 2 ? Status::kDone : Status::kAbandoned;
    lock(*holder, ref);
    REQUIRE(loop.begin(ref) == Status::kPending);
  }
  Crowd releaser(fixture);
  releaser.start([&](Member&) {
    for (const auto& [ref, status] : expected) {
      if (status == Status::kDone) Mutex(*holder, ref).unlock(false);
    }
    holder.reset();
  });
  loop.run([&](Ref ref, Status status) { ended[ref] = status; });
  CHECK((ended == expected));
}

TEST_CASE("Notifier: alarms ring in order and never early, unless they are cleared") {
  Fixture fixture;
  const auto self = fixture.join();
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
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kMutex);
  const auto self = fixture.join();
  lock(*self, ref);
  const auto waitAndLeave = [&](Member& member) {
    CHECK(Loop(member).begin(ref) == Status::kPending);
  };
  for (int round = 0; round < 5; round++) Crowd(fixture).start(waitAndLeave, kThreads);
  Mutex(*self, ref).unlock(false);
  CHECK(fixture.space().cell<MutexCell>(ref).word.load() == 0);
}

}  // namespace shmsync::test
