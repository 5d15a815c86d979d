// A weighted semaphore with the two modes of barging.h. Waiters are served in order, and an
// overdue one has its permits kept for it as they come free, so a large request is not starved.
//
// There is no count of free permits for a death to spoil: they are whatever no lease covers. A
// taker adds up the leases, raises its own, and commits by advancing `grants`, which fails if
// another taker has committed since it began. Released permits stay in their lease until somebody
// needs them.
#pragma once

#include "../wait/barging.h"
#include "../wait/lease.h"
#include "kind.h"

namespace shmsync {

struct SemaphoreCell : SettingsCell {
  uint64_t permits() const { return std::min<uint64_t>(setting(0), Lease::kMaxCount); }

  Shared<uint64_t> grants;
};

class Semaphore {
 public:
  Semaphore(Member& member, Ref ref)
      : cell_(member.space().cell<SemaphoreCell>(ref)),
        waiters_(member, listIdOf(ref, Role::kAcquire)),
        leases_(member, listIdOf(ref, Role::kPermits)) {}

  // Takes permits that are free, if no waiter is overdue. It needs no Wait.
  bool tryFastAcquire(Lease lease, uint32_t count);
  void release(Lease lease, uint32_t count);
  void dispatch();
  // Makes every lease and waiter heed a new number of permits. What is held stays held.
  void permitsChanged();

 private:
  friend class AcquireWait;
  // False unless `kept` permits would be left over, for overdue waiters.
  bool take(Lease lease, uint32_t count, uint64_t kept, bool willWait);

  SemaphoreCell& cell_;
  const WaitList waiters_;
  const Leases leases_;
};

// Ends as kConflict if the semaphore has been resized to fewer permits than it wants.
class AcquireWait final : public BargingWait {
 public:
  AcquireWait(const Caller& caller, Ref ref, Link lease, uint32_t count)
      : BargingWait(caller, listIdOf(ref, Role::kAcquire), count),
        semaphore_(caller.member, ref),
        lease_(caller.member, lease) {}

 private:
  Status attempt() override;
  MemberId obstacle() override;
  void dispatch() override { semaphore_.dispatch(); }
  void repair() override { semaphore_.leases_.reapDeadHolders(); }

  Semaphore semaphore_;
  Lease lease_;
};

inline constexpr KindTraits kSemaphoreTraits = {
    .kind = Kind::kSemaphore,
    .cellSize = fixedSize<kBlockSize>,
    .hasSettings = true,
    .settingsChanged = [](Member& by, Ref ref) { Semaphore(by, ref).permitsChanged(); },
};

}  // namespace shmsync
