// A counter that can be waited on until it reaches zero.
//
// The word counts the units of add() and done(), which have no owner. Those of go() are counted in
// their threads' leases, so that a death can be told. Each waiter draws a ticket, and whoever finds
// the group empty releases every ticket drawn before it looked, so a new round cannot hold back a
// waiter of the last.
#pragma once

#include "../wait/lease.h"
#include "../wait/wait.h"
#include "kind.h"

namespace shmsync {

struct WaitGroupCell : CellHead {
  Shared<uint64_t> tickets;
  Shared<uint64_t> released;
  Shared<uint64_t> tasksStarted;
  Shared<Identity> deadMember;  // of the latest failure
  Shared<uint64_t> failures;  // advanced by a death and by the reset after it, so odd while failed
  Shared<uint64_t> failedAfter;  // the last failure that was reset took the tickets after this one
  Shared<uint64_t> failedThrough;  // and up to this one

  bool hasFailed() const { return failures.load() % 2 != 0; }
};
static_assert(sizeof(WaitGroupCell) == 64);

class WaitGroup {
 public:
  // The word is the count, above a bit that sends the first and last unit through the core.
  static constexpr uint32_t kWaiters = 1;
  static constexpr uint32_t kOne = 2;
  static constexpr int64_t kMaxCount = (1 << 30) - 1;

  WaitGroup(Member& member, Ref ref)
      : member_(member),
        cell_(member.space().cell<WaitGroupCell>(ref)),
        waiters_(member, listIdOf(ref, Role::kGroup)),
        tasks_(member, listIdOf(ref, Role::kTask)) {}

  // False, changing nothing, if the count would leave its range.
  bool add(int64_t delta);
  void startTask(Lease lease);
  void finishTask(Lease lease);
  uint64_t count();
  // Whether there is nothing to wait for, and so no need of a ticket.
  bool isIdle() const {
    return cell_.word.load() == 0 && cell_.released.load() == cell_.tickets.load() && isEmpty();
  }
  uint64_t drawTicket();
  void reset();

  void reportDeath(const RecordSnapshot& tasks);

 private:
  friend class GroupWait;

  // A task that begins behind the scan, started by a unit that ends ahead of it, is not missed.
  bool isEmpty() const {
    for (;;) {
      const uint64_t started = cell_.tasksStarted.load();
      if (tasks_.held() > 0 || cell_.hasFailed() || cell_.word.load() >= kOne) return false;
      if (cell_.tasksStarted.load() == started) return true;
    }
  }
  void settle();
  bool resealIfRemoved();
  Status statusOf(uint64_t ticket) const;

  Member& member_;
  WaitGroupCell& cell_;
  const WaitList waiters_;
  const Leases tasks_;
};

// Ends as kAbandoned if a member has died.
class GroupWait final : public Wait {
 public:
  GroupWait(const Caller& caller, Ref ref, uint64_t ticket)
      : Wait(caller, listIdOf(ref, Role::kGroup)), group_(caller.member, ref), ticket_(ticket) {}

 private:
  Status attempt() override;
  void dispatch() override { group_.settle(); }
  void repair() override;

  WaitGroup group_;
  const uint64_t ticket_;
};

inline constexpr KindTraits kWaitGroupTraits = {
    .kind = Kind::kWaitGroup,
    .cellSize = fixedSize<sizeof(WaitGroupCell)>,
    .reapedRole = Role::kTask,
    .beforeReap = [](Member& by, Ref ref,
                     const RecordSnapshot& dead) { WaitGroup(by, ref).reportDeath(dead); },
    .afterRemoval =
        [](Member& by, Ref ref) {
          by.space().cell<WaitGroupCell>(ref).word.store(WaitGroup::kWaiters);
        },
};

}  // namespace shmsync
