#include "../../native/core/cond.h"

#include "support.h"

namespace shmsync::test {
namespace {

struct Monitor {
  Home home;
  const Ref mutex = home.make(Kind::kMutex);
  const Ref cond = home.make(Kind::kCond);

  std::unique_ptr<CondWait> arrive(Thread& thread) const {
    const std::shared_ptr<Thread> borrowed(&thread, [](Thread*) {});
    auto wait = std::make_unique<CondWait>(callerOf(thread, kForever), cond, borrowed, mutex);
    wait->start();
    return wait;
  }
  void wait(Thread& thread) const {
    const auto waiting = arrive(thread);
    Mutex(thread, mutex).unlock(false);
    sleepOn(*waiting, kForever);
    lock(thread, mutex);
    waiting->leave();
  }
};

}  // namespace

TEST_CASE_FIXTURE(Monitor, "Cond: threads take turns without losing a broadcast") {
  constexpr int kTurns = 100;
  int turn = 0;
  const auto takeTurns = [&](Thread& self) {
    lock(self, mutex);
    for (int round = 0; round < kTurns; round++) {
      while (turn % kThreads + 1 != static_cast<int>(numberOf(self))) wait(self);
      turn++;
      Cond(self, cond).broadcast();
    }
    Mutex(self, mutex).unlock(false);
  };
  Crowd(home).start(takeTurns, kThreads);
  CHECK(turn == kThreads * kTurns);
}

TEST_CASE_FIXTURE(Monitor, "Cond: a signal goes to the longest waiter that is still there") {
  auto gone = home.join();
  const auto impatient = home.join(), next = home.join(), last = home.join();
  arrive(*gone);
  const auto timedOut = arrive(*impatient), first = arrive(*next), second = arrive(*last);
  gone.reset();
  CHECK(sleepOn(*timedOut, kBriefly) == Status::kTimedOut);
  Cond(*impatient, cond).signal();
  CHECK(first->poll() == Status::kDone);
  CHECK(second->poll() == Status::kPending);
}

TEST_CASE_FIXTURE(Monitor, "Cond: waiters that share a record get a signal each") {
  const auto self = home.join();
  const auto run = arrive(*self);
  REQUIRE(run->extend());
  REQUIRE(run->extend());
  Cond(*self, cond).signal();
  CHECK_FALSE(run->withdraw());
  CHECK(run->poll() == Status::kDone);
  CHECK(run->poll() == Status::kPending);
  CHECK(run->withdraw());
  Cond(*self, cond).broadcast();
  CHECK(run->poll() == Status::kDone);
  CHECK(run->poll() == Status::kPending);
}

TEST_CASE_FIXTURE(Monitor, "Cond: a signalled waiter that leaves wakes the others") {
  auto gone = home.join();
  const auto self = home.join();
  arrive(*gone);
  const auto waiting = arrive(*self);
  Cond(*self, cond).signal();
  CHECK(waiting->poll() == Status::kPending);
  gone.reset();
  CHECK(waiting->poll() == Status::kDone);
}

TEST_CASE_FIXTURE(Monitor, "Cond: a holder of the lock that leaves wakes the waiters") {
  const auto self = home.join();
  const auto waiting = arrive(*self);
  Crowd holder(home);
  holder.start([&](Thread& thread) { lock(thread, mutex); });
  CHECK(sleepOn(*waiting, kForever) == Status::kDone);
  CHECK(lock(*self, mutex) == Status::kAbandoned);
}

}  // namespace shmsync::test
