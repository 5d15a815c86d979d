#include "../../native/core/wait_group.h"

#include "support.h"

namespace shmsync::test {
namespace {

Status awaitGroup(Thread& thread, Ref ref, Nanos timeout = kForever) {
  return await<GroupWait>(thread, timeout, ref, WaitGroup(thread, ref).drawTicket());
}

Lease tasksOf(Thread& thread, Ref ref) {
  return {thread, Lease::open(thread, keyOf(ref, Lane::kTask))};
}

}  // namespace

TEST_CASE("WaitGroup: each round's waiter sees the work of every member") {
  Home home;
  const Ref ref = home.make(Kind::kWaitGroup);
  const auto self = home.join();
  int work[kThreads] = {};
  for (int round = 1; round <= 10; round++) {
    WaitGroup(*self, ref).add(kThreads);
    const auto doWork = [&](Thread& member) {
      WaitGroup group(member, ref);
      const Lease tasks = tasksOf(member, ref);
      group.startTask(tasks);
      group.add(-1);
      increment(work[numberOf(member) - 1]);
      group.finishTask(tasks);
    };
    Crowd members(home);
    members.start(doWork, kThreads);
    CHECK(awaitGroup(*self, ref) == Status::kDone);
    for (int done : work) CHECK(done == round);
  }
}

TEST_CASE("WaitGroup: the count stays in its range") {
  Home home;
  const auto self = home.join();
  WaitGroup group(*self, home.make(Kind::kWaitGroup));
  CHECK_FALSE(group.add(-1));
  CHECK(group.add(WaitGroup::kMaxCount));
  CHECK_FALSE(group.add(1));
  CHECK(group.count() == WaitGroup::kMaxCount);
}

TEST_CASE("WaitGroup: a new round does not hold back a waiter of the last") {
  Home home;
  const Ref ref = home.make(Kind::kWaitGroup);
  const auto self = home.join(), waiter = home.join();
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
  Home home;
  const Ref ref = home.make(Kind::kWaitGroup);
  const auto self = home.join();
  WaitGroup group(*self, ref);
  Crowd member(home);
  member.start([&](Thread& thread) {
    WaitGroup(thread, ref).startTask(tasksOf(thread, ref));
    untilWaiting(thread, ref, Lane::kGroup);
  });
  until([&] { return group.count() == 1; });
  CHECK(awaitGroup(*self, ref) == Status::kAbandoned);
  member.finish();
  CHECK(awaitGroup(*self, ref) == Status::kAbandoned);
  CHECK(numberOf(home.space().cell<WaitGroupCell>(ref).deadMember.load()) == 1);
  group.reset();
  CHECK(awaitGroup(*self, ref) == Status::kDone);
}

}  // namespace shmsync::test
