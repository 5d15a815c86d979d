#include "../../native/core/primitives/cond.h"

#include "support.h"

namespace shmsync::test {
namespace {

struct Monitor {
  Fixture fixture;
  const Ref mutex = fixture.make(Kind::kMutex);
  const Ref cond = fixture.make(Kind::kCond);

  std::unique_ptr<CondWait> arrive(Member& member) const {
    const std::shared_ptr<Member> borrowed(&member, [](Member*) {});
    auto wait = std::make_unique<CondWait>(callerOf(member, kForever), cond, borrowed, mutex);
    wait->start();
    return wait;
  }
  void wait(Member& member) const {
    const auto waiting = arrive(member);
    Mutex(member, mutex).unlock(false);
    sleepOn(*waiting, kForever);
    lock(member, mutex);
    waiting->leave();
  }
};

}  // namespace

TEST_CASE_FIXTURE(Monitor, "Cond: threads take turns without losing a broadcast") {
  constexpr int kTurns = 100;
  int turn = 0;
  const auto takeTurns = [&](Member& self) {
    lock(self, mutex);
    for (int round = 0; round < kTurns; round++) {
      while (turn % kThreads + 1 != static_cast<int>(numberOf(self))) wait(self);
      turn++;
      Cond(self, cond).broadcast();
    }
    Mutex(self, mutex).unlock(false);
  };
  Crowd(fixture).start(takeTurns, kThreads);
  CHECK(turn == kThreads * kTurns);
}

TEST_CASE_FIXTURE(Monitor, "Cond: a signal goes to the longest waiter that is still there") {
  auto gone = fixture.join();
  const auto impatient = fixture.join(), next = fixture.join(), last = fixture.join();
  arrive(*gone);
  const auto timedOut = arrive(*impatient), first = arrive(*next), second = arrive(*last);
  gone.reset();
  CHECK(sleepOn(*timedOut, kBriefly) == Status::kTimedOut);
  Cond(*impatient, cond).signal();
  CHECK(first->poll() == Status::kDone);
  CHECK(second->poll() == Status::kPending);
}

TEST_CASE_FIXTURE(Monitor, "Cond: waiters that share a record get a signal each") {
  const auto self = fixture.join();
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
  auto gone = fixture.join();
  const auto self = fixture.join();
  arrive(*gone);
  const auto waiting = arrive(*self);
  Cond(*self, cond).signal();
  CHECK(waiting->poll() == Status::kPending);
  gone.reset();
  CHECK(waiting->poll() == Status::kDone);
}

TEST_CASE_FIXTURE(Monitor, "Cond: a holder of the lock that leaves wakes the waiters") {
  const auto self = fixture.join();
  const auto waiting = arrive(*self);
  Crowd holder(fixture);
  holder.start([&](Member& member) { lock(member, mutex); });
  CHECK(sleepOn(*waiting, kForever) == Status::kDone);
  CHECK(lock(*self, mutex) == Status::kAbandoned);
}

}  // namespace shmsync::test
