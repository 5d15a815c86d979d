#include "../../native/core/wait/deadlock.h"
#include "support.h"

namespace shmsync::test {

TEST_CASE("Mutex: one holder at a time, among trying, timed and untimed callers") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kMutex);
  int counter = 0;
  const auto contend = [&](Member& self) {
    constexpr Nanos kTimeouts[] = {kForever, 0, 20 * kMicrosecond};
    for (int round = 0; round < kRounds; round++) {
      while (lock(self, ref, kTimeouts[round % 3]) != Status::kDone) os::yieldCpu();
      increment(counter);
      Mutex(self, ref).unlock(false);
    }
  };
  Crowd(fixture).start(contend, kThreads);
  CHECK(counter == kThreads * kRounds);
  CHECK(fixture.space().cell<MutexCell>(ref).word.load() == 0);
}

TEST_CASE("Mutex: only the holder releases, and only in the way that it took the lock") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kMutex);
  const auto holder = fixture.join(), other = fixture.join();
  REQUIRE(lock(*holder, ref) == Status::kDone);
  CHECK(lock(*other, ref, 0) == Status::kTimedOut);
  CHECK(lock(*other, ref, kBriefly) == Status::kTimedOut);
  CHECK(Mutex(*other, ref).unlock(false) == Release::kNotHeld);
  CHECK(Mutex(*holder, ref).unlock(true) == Release::kHeldOtherwise);
  CHECK(Mutex(*holder, ref).unlock(false) == Release::kReleased);
  CHECK(lock(*other, ref, 0) == Status::kDone);
}

TEST_CASE("Mutex: a holder that leaves abandons the lock until somebody recovers it") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kMutex);
  const auto self = fixture.join();
  Mutex mutex(*self, ref);
  Crowd holder(fixture);
  holder.start([&](Member& member) {
    lock(member, ref);
    untilWaiting(member, ref, Role::kLock);
  });
  until([&] { return mutex.cell().word.load() != 0; });

  CHECK(lock(*self, ref) == Status::kAbandoned);
  CHECK(mutex.cell().deadOwner.load() == (Identity{os::processId()} << 32 | 1));
  mutex.unlock(false);
  CHECK(lock(*self, ref) == Status::kAbandoned);
  mutex.markRecovered();
  mutex.unlock(false);
  CHECK(lock(*self, ref) == Status::kDone);
}

TEST_CASE("Mutex: each of many holders that leave is reported to the next") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kMutex);
  constexpr int kLives = 10;
  int holds = 0;
  const auto liveAndDie = [&](Member&) {
    for (int life = 0; life < kLives; life++) {
      const auto self = fixture.join();
      const Status status = lock(*self, ref);
      CHECK(status == (holds == 0 ? Status::kDone : Status::kAbandoned));
      Mutex(*self, ref).markRecovered();
      increment(holds);
    }
  };
  Crowd(fixture).start(liveAndDie, kThreads);
  CHECK(holds == kThreads * kLives);
}

TEST_CASE("Mutex: a waiter that never answers its offer holds nobody up for good") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kMutex);
  const auto holder = fixture.join(), sleeper = fixture.join();
  lock(*holder, ref);
  LockWaitFor<Mutex> unanswered(callerOf(*sleeper, kForever), ref, false);
  REQUIRE(unanswered.start() == Status::kPending);

  Crowd next(fixture);
  next.start([&](Member& self) {
    CHECK(lock(self, ref) == Status::kDone);
    Mutex(self, ref).unlock(false);
  });
  untilWaiting(*holder, ref, Role::kLock, 2);
  Mutex(*holder, ref).unlock(false);
  next.finish();
  CHECK(sleepOn(unanswered, kForever) == Status::kDone);
  unanswered.leave();
}

TEST_CASE("Mutex: one member of a cycle of waits is told of it") {
  Fixture fixture;
  const Ref refs[] = {fixture.make(Kind::kMutex), fixture.make(Kind::kMutex)};
  std::atomic<int> holding = 0, told = 0;
  const auto takeBoth = [&](Member& self) {
    const Ref first = refs[numberOf(self) % 2], second = refs[1 - numberOf(self) % 2];
    lock(self, first);
    holding++;
    until([&] { return holding == 2; });
    told += lock(self, second) == Status::kDeadlock;
    Mutex(self, first).unlock(false);
  };
  Crowd(fixture).start(takeBoth, 2);
  CHECK(told == 1);
}

TEST_CASE("Mutex: two waiters that have each seen the other take their lock are no deadlock") {
  Fixture fixture;
  const Ref first = fixture.make(Kind::kMutex), second = fixture.make(Kind::kMutex);
  const auto holder = fixture.join(), one = fixture.join(), two = fixture.join();
  for (const Ref ref : {first, second}) lock(*holder, ref);
  for (const Ref other : {first, second}) {
    LockWaitFor<Mutex> early(callerOf(*one, kForever), first, false);
    LockWaitFor<Mutex> late(callerOf(*two, kForever), other, false);
    REQUIRE(early.start() == Status::kPending);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    REQUIRE(late.start() == Status::kPending);
    early.record().holder.store(two->id());
    late.record().holder.store(one->id());
    for (Wait* wait : {&early, &late}) wait->record().sawHolderAt.store(kForever);
    CHECK(findDeadlock(*two).empty() == (other == first));
    early.leave();
    late.leave();
  }
}

}  // namespace shmsync::test
