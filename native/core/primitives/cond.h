// A condition variable whose signals go to waiters in arrival order.
//
// A waiter publishes its record before it unlocks, and a signal is one compare-and-swap on that
// record, so it cannot be stolen, or spent on a waiter that has withdrawn. Waiters of one thread
// that arrive with nobody between them share a record, which counts those not yet signalled.
#pragma once

#include "mutex.h"

namespace shmsync {

struct CondCell : CellHead {
  Shared<uint64_t> arrivals;  // records published so far
};

class Cond {
 public:
  Cond(Member& member, Ref ref)
      : cell_(member.space().cell<CondCell>(ref)), waiters_(member, listIdOf(ref, Role::kCond)) {}

  void signal();
  void broadcast();
  // Wakes all, in place of a signalled waiter that has died.
  void broadcastPast(const RecordSnapshot& dead);

 private:
  friend class CondWait;
  template <class Filter>
  void signalAll(Filter filter);

  CondCell& cell_;
  const WaitList waiters_;
};

// A run of one thread's waiters. Each kDone is one signal, for the longest of them.
class CondWait final : public Wait {
 public:
  // The lock may live in another space, in which this thread is `lockMember`.
  CondWait(const Caller& caller, Ref ref, std::shared_ptr<Member> lockMember, Ref lock);

  // Only publishes: the caller has yet to unlock.
  Status start() override {
    publish();
    return Status::kPending;
  }
  // Adds a waiter, unless somebody else has arrived since or the run is full.
  bool extend();
  // Takes a waiter out, unless there is a signal to be collected first.
  bool withdraw();
  // A signalled waiter has its lock again, or has failed to get it.
  void finishSignal();

  Status lastTry() override;
  bool lingers() const override { return true; }

 private:
  Status attempt() override;
  void dispatch() override;
  void repair() override;
  uint64_t recordFlags() const override { return Record::kCountOne; }
  uint64_t signalsIn(uint64_t state) const;

  Cond cond_;
  const std::shared_ptr<Member> lockMember_;
  Mutex lock_;
  const uint32_t lockDeaths_;
  const uint64_t arrivalNumber_;
  uint64_t callers_ = 1;
  uint64_t collected_ = 0;
  uint64_t finished_ = 0;
};

inline constexpr KindTraits kCondTraits = {
    .kind = Kind::kCond,
    .cellSize = fixedSize<kBlockSize>,
    .reapedRole = Role::kCond,
    .beforeReap =
        [](Member& by, Ref ref, const RecordSnapshot& dead) {
          if (dead.is(Record::kSignalled)) Cond(by, ref).broadcastPast(dead);
        },
};

}  // namespace shmsync
