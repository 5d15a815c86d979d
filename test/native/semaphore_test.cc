#include "../../native/core/primitives/semaphore.h"

#include "support.h"

namespace shmsync::test {
namespace {

struct Permits {
  static constexpr uint32_t kTotal = 3;
  Member& member;
  Ref ref;
  Link lease = Lease::open(member, listIdOf(ref, Role::kPermits));

  Status acquire(uint32_t count, Nanos timeout = kForever) {
    return await<AcquireWait>(member, timeout, ref, lease, count);
  }
  void release(uint32_t count) { Semaphore(member, ref).release({member, lease}, count); }
};

Ref makeSemaphore(Fixture& fixture) {
  const Ref ref = fixture.make(Kind::kSemaphore);
  fixture.space().cell<SemaphoreCell>(ref).settings[0].bits.store(Permits::kTotal);
  return ref;
}

}  // namespace

TEST_CASE("Semaphore: no more permits are out than exist") {
  Fixture fixture;
  const Ref ref = makeSemaphore(fixture);
  std::atomic<uint32_t> out = 0, overdrawn = 0;
  int majorities = 0;
  const auto contend = [&](Member& self) {
    Permits permits{self, ref};
    for (int round = 0; round < kRounds; round++) {
      const uint32_t count = 1 + round % 2;
      permits.acquire(count);
      // Relaxed, so that the only order between holders is the one that the semaphore makes.
      overdrawn += out.fetch_add(count, std::memory_order_relaxed) + count > Permits::kTotal;
      if (count == 2) increment(majorities);
      out.fetch_sub(count, std::memory_order_relaxed);
      permits.release(count);
    }
  };
  Crowd(fixture).start(contend, kThreads);
  CHECK(overdrawn == 0);
  CHECK(majorities == kThreads * kRounds / 2);
}

TEST_CASE("Semaphore: a small request waits behind an overdue large one, until that is cancelled") {
  Fixture fixture;
  const Ref ref = makeSemaphore(fixture);
  const auto one = fixture.join(), two = fixture.join(), three = fixture.join();
  Permits holder{*one, ref}, large{*two, ref}, small{*three, ref};
  holder.acquire(1);
  AcquireWait first(callerOf(*two, kForever), ref, large.lease, 3);
  REQUIRE(first.start() == Status::kPending);
  until([due = os::now() + kStarvationTime] { return os::now() > due; });
  AcquireWait second(callerOf(*three, kForever), ref, small.lease, 1);
  REQUIRE(second.start() == Status::kPending);
  first.leave();
  CHECK(second.isWoken());
  CHECK(second.poll() == Status::kDone);
  second.leave();
}

TEST_CASE("Semaphore: the permits of a thread that leaves go to a waiter") {
  Fixture fixture;
  const Ref ref = makeSemaphore(fixture);
  const auto self = fixture.join();
  Crowd holder(fixture);
  holder.start([&](Member& member) {
    Permits{member, ref}.acquire(2);
    untilWaiting(member, ref, Role::kAcquire);
  });
  until([&] { return Leases(*self, listIdOf(ref, Role::kPermits)).held() == 2; });
  CHECK(Permits{*self, ref}.acquire(3) == Status::kDone);
}

}  // namespace shmsync::test
