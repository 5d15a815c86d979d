#include "../../native/core/primitives/rw_mutex.h"

#include "support.h"

namespace shmsync::test {
namespace {

struct Reader {
  Member& member;
  Ref ref;
  Link lease = Lease::open(member, listIdOf(ref, Role::kReadHold));

  Status rlock(Nanos timeout = kForever) {
    return await<ReadWait>(member, timeout, ref, lease, true);
  }
  void runlock() { RWMutex(member, ref).runlock({member, lease}); }
};

}  // namespace

TEST_CASE("RWMutex: readers never see a write half done") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kRWMutex);
  int first = 0, second = 0;
  std::atomic<int> torn = 0;
  const auto readAndWrite = [&](Member& self) {
    Reader reader{self, ref};
    for (int round = 0; round < kRounds; round++) {
      if (!RWMutex(self, ref).tryFastReadLock({self, reader.lease})) reader.rlock();
      torn += first != second;
      reader.runlock();
      if (round % 4 != 0) continue;
      if (!RWMutex(self, ref).tryFastLock(false)) lock<RWMutex>(self, ref);
      increment(first);
      increment(second);
      RWMutex(self, ref).unlock(false);
    }
  };
  Crowd(fixture).start(readAndWrite, kThreads);
  CHECK(torn == 0);
  CHECK(second == kThreads * kRounds / 4);
}

TEST_CASE("RWMutex: readers share, and a waiting writer holds back only new ones") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kRWMutex);
  const auto one = fixture.join(), two = fixture.join(), writer = fixture.join();
  Reader early{*one, ref}, late{*two, ref};
  REQUIRE(early.rlock(0) == Status::kDone);
  REQUIRE(late.rlock(0) == Status::kDone);
  late.runlock();

  LockWaitFor<RWMutex> write(callerOf(*writer, kForever), ref, false);
  REQUIRE(write.start() == Status::kPending);
  CHECK(late.rlock(0) == Status::kTimedOut);
  CHECK(early.rlock(0) == Status::kDone);
  early.runlock();
  CHECK(write.poll() == Status::kPending);
  early.runlock();
  CHECK(write.isWoken());
  CHECK(write.poll() == Status::kDone);
  write.leave();
}

TEST_CASE("RWMutex: it changes sides without a wait only when nobody is in the way") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kRWMutex);
  const auto one = fixture.join(), two = fixture.join(), three = fixture.join();
  Reader first{*one, ref}, second{*two, ref};
  RWMutex mine(*one, ref), theirs(*two, ref);
  REQUIRE(mine.tryFastReadLock({*one, first.lease}));
  CHECK(!mine.tryFastLock(false));
  CHECK(!theirs.tryFastLock(false));
  first.runlock();
  REQUIRE(theirs.tryFastLock(false));
  CHECK(!mine.tryFastReadLock({*one, first.lease}));
  theirs.unlock(false);

  REQUIRE(mine.tryFastReadLock({*one, first.lease}));
  LockWaitFor<RWMutex> write(callerOf(*three, kForever), ref, false);
  REQUIRE(write.start() == Status::kPending);
  CHECK(!theirs.tryFastReadLock({*two, second.lease}));
  theirs.cell().word.clear(Mutex::kWaiters);  // the flag may be wrong, and the record is the truth
  CHECK(!theirs.tryFastReadLock({*two, second.lease}));
  write.leave();
}

TEST_CASE("RWMutex: a reader that leaves abandons nothing") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kRWMutex);
  Crowd(fixture).start([&](Member& self) { CHECK(Reader{self, ref}.rlock() == Status::kDone); });
  CHECK(lock<RWMutex>(*fixture.join(), ref, 0) == Status::kDone);
}

TEST_CASE("RWMutex: after a writer leaves, a reader recovers alone and then shares") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kRWMutex);
  const auto one = fixture.join(), two = fixture.join();
  Crowd(fixture).start([&](Member& self) { lock<RWMutex>(self, ref); });
  Reader recoverer{*one, ref}, other{*two, ref};
  REQUIRE(recoverer.rlock() == Status::kAbandoned);
  CHECK(other.rlock(0) == Status::kTimedOut);
  RWMutex(*one, ref).markRecovered();
  RWMutex(*one, ref).downgrade({*one, recoverer.lease});
  CHECK(other.rlock(0) == Status::kDone);
}

}  // namespace shmsync::test
