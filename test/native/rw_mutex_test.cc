#include "../../native/core/rw_mutex.h"

#include "support.h"

namespace shmsync::test {
namespace {

struct Reader {
  Thread& thread;
  Ref ref;
  Link lease = Lease::open(thread, keyOf(ref, Lane::kReadHold));

  Status rlock(Nanos timeout = kForever) {
    return await<ReadWait>(thread, timeout, ref, lease, true);
  }
  void runlock() { RWMutex(thread, ref).runlock({thread, lease}); }
};

}  // namespace

TEST_CASE("RWMutex: readers never see a write half done") {
  Home home;
  const Ref ref = home.make(Kind::kRWMutex);
  int first = 0, second = 0;
  std::atomic<int> torn = 0;
  const auto readAndWrite = [&](Thread& self) {
    Reader reader{self, ref};
    for (int round = 0; round < kRounds; round++) {
      if (!RWMutex(self, ref).rlockIfIdle({self, reader.lease})) reader.rlock();
      torn += first != second;
      reader.runlock();
      if (round % 4 != 0) continue;
      if (!RWMutex(self, ref).lockIfIdle(false)) lock<RWMutex>(self, ref);
      increment(first);
      increment(second);
      RWMutex(self, ref).unlock(false);
    }
  };
  Crowd(home).start(readAndWrite, kThreads);
  CHECK(torn == 0);
  CHECK(second == kThreads * kRounds / 4);
}

TEST_CASE("RWMutex: readers share, and a waiting writer holds back only new ones") {
  Home home;
  const Ref ref = home.make(Kind::kRWMutex);
  const auto one = home.join(), two = home.join(), writer = home.join();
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
  Home home;
  const Ref ref = home.make(Kind::kRWMutex);
  const auto one = home.join(), two = home.join(), three = home.join();
  Reader first{*one, ref}, second{*two, ref};
  RWMutex mine(*one, ref), theirs(*two, ref);
  REQUIRE(mine.rlockIfIdle({*one, first.lease}));
  CHECK(!mine.lockIfIdle(false));
  CHECK(!theirs.lockIfIdle(false));
  first.runlock();
  REQUIRE(theirs.lockIfIdle(false));
  CHECK(!mine.rlockIfIdle({*one, first.lease}));
  theirs.unlock(false);

  REQUIRE(mine.rlockIfIdle({*one, first.lease}));
  LockWaitFor<RWMutex> write(callerOf(*three, kForever), ref, false);
  REQUIRE(write.start() == Status::kPending);
  CHECK(!theirs.rlockIfIdle({*two, second.lease}));
  theirs.cell().word.clear(Mutex::kWaiters);  // the flag may be wrong, and the record is the truth
  CHECK(!theirs.rlockIfIdle({*two, second.lease}));
  write.leave();
}

TEST_CASE("RWMutex: a reader that leaves abandons nothing") {
  Home home;
  const Ref ref = home.make(Kind::kRWMutex);
  Crowd(home).start([&](Thread& self) { CHECK(Reader{self, ref}.rlock() == Status::kDone); });
  CHECK(lock<RWMutex>(*home.join(), ref, 0) == Status::kDone);
}

TEST_CASE("RWMutex: after a writer leaves, a reader recovers alone and then shares") {
  Home home;
  const Ref ref = home.make(Kind::kRWMutex);
  const auto one = home.join(), two = home.join();
  Crowd(home).start([&](Thread& self) { lock<RWMutex>(self, ref); });
  Reader recoverer{*one, ref}, other{*two, ref};
  REQUIRE(recoverer.rlock() == Status::kAbandoned);
  CHECK(other.rlock(0) == Status::kTimedOut);
  RWMutex(*one, ref).markRecovered();
  RWMutex(*one, ref).downgrade({*one, recoverer.lease});
  CHECK(other.rlock(0) == Status::kDone);
}

}  // namespace shmsync::test
