#include "../../native/core/primitives/wait_group.h"

#include "support.h"

namespace shmsync::test {
namespace {

Status awaitGroup(Member& member, Ref ref, Nanos timeout = kForever) {
  return await<GroupWait>(member, timeout, ref, WaitGroup(member, ref).drawTicket());
}

Lease tasksOf(Member& member, Ref ref) {
  return {member, Lease::open(member, listIdOf(ref, Role::kTask))};
}

}  // namespace

TEST_CASE("WaitGroup: each round's waiter sees the work of every member") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kWaitGroup);
  const auto self = fixture.join();
  int work[kThreads] = {};
  for (int round = 1; round <= 10; round++) {
    WaitGroup(*self, ref).add(kThreads);
    const auto doWork = [&](Member& member) {
      WaitGroup group(member, ref);
      const Lease tasks = tasksOf(member, ref);
      group.startTask(tasks);
      group.add(-1);
      increment(work[numberOf(member) - 1]);
      group.finishTask(tasks);
    };
    Crowd members(fixture);
    members.start(doWork, kThreads);
    CHECK(awaitGroup(*self, ref) == Status::kDone);
    for (int done : work) CHECK(done == round);
  }
}

TEST_CASE("WaitGroup: the count stays in its range") {
  Fixture fixture;
  const auto self = fixture.join();
  WaitGroup group(*self, fixture.make(Kind::kWaitGroup));
  CHECK_FALSE(group.add(-1));
  CHECK(group.add(WaitGroup::kMaxCount));
  CHECK_FALSE(group.add(1));
  CHECK(group.count() == WaitGroup::kMaxCount);
}

TEST_CASE("WaitGroup: a new round does not hold back a waiter of the last") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kWaitGroup);
  const auto self = fixture.join(), waiter = fixture.join();
  WaitGroup group(*self, ref);
  group.add(1);
  GroupWait wait(callerOf(*waiter, kForever), ref, WaitGroup(*waiter, ref).drawTicket());
  REQUIRE(wait.start() == Status::kPending);
  group.add(-1);
  group.add(1);
  CHECK(wait.poll() == Status::kDone);
  wait.leave();
  CHECK(awaitGroup(*waiter, ref, kBriefly) == Status::kTimedOut);
}

TEST_CASE("WaitGroup: a thread that leaves during a task fails every wait until a reset") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kWaitGroup);
  const auto self = fixture.join();
  WaitGroup group(*self, ref);
  Crowd member(fixture);
  member.start([&](Member& member) {
    WaitGroup(member, ref).startTask(tasksOf(member, ref));
    untilWaiting(member, ref, Role::kGroup);
  });
  until([&] { return group.count() == 1; });
  CHECK(awaitGroup(*self, ref) == Status::kAbandoned);
  member.finish();
  CHECK(awaitGroup(*self, ref) == Status::kAbandoned);
  CHECK(numberOf(fixture.space().cell<WaitGroupCell>(ref).deadMember.load()) == 1);
  group.reset();
  CHECK(awaitGroup(*self, ref) == Status::kDone);
}

}  // namespace shmsync::test
