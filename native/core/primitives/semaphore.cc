#include "semaphore.h"

namespace shmsync {

bool Semaphore::take(Lease lease, uint32_t count, uint64_t kept, bool willWait) {
  const uint32_t held = lease.count();
  for (bool hasBackedOff = false;; hasBackedOff = true) {
    lease.revoke(held);
    const uint64_t grants = cell_.grants.load();
    if (!leases_.makeRoom(count + kept, cell_.permits(), willWait)) {
      if (hasBackedOff) dispatch();  // a waiter may have counted the lease, and gone to sleep
      return false;
    }
    lease.renew(held + count);
    if (!cell_.grants.cas(grants, grants + 1)) continue;
    if (cell_.keepPresent()) return true;
    lease.revoke(held);
    throwRemovedObject();
  }
}

void Semaphore::release(Lease lease, uint32_t count) {
  lease.revoke(lease.count() - count);
  if (!isQuiet(waiters_)) dispatch();
}

// A taker that has counted against the old number fails to commit, or has a lease to be revoked.
void Semaphore::permitsChanged() {
  cell_.grants.add(1);
  leases_.revokeAll();
  waiters_.forEach([&](const RecordSnapshot& waiter) {
    if (waiter.amount > cell_.permits()) waiters_.offer(waiter);
  });
  dispatch();
}

void Semaphore::dispatch() {
  waiters_.offerInOrder([&](const RecordSnapshot& next, uint64_t kept) {
    const uint64_t permits = cell_.permits();
    return next.amount > permits || leases_.revokeAll() + next.amount + kept <= permits;
  });
}

[[gnu::flatten]] bool Semaphore::tryFastAcquire(Lease lease, uint32_t count) {
  if (!admitsNewcomers(waiters_) || !take(lease, count, 0, false)) return false;
  if (!isQuiet(waiters_)) dispatch();  // the renewal may have undone a waiter's revocation
  return true;
}

Status AcquireWait::attempt() {
  if (amount() > semaphore_.cell_.permits()) return Status::kConflict;
  const bool hasTaken = semaphore_.take(lease_, amount(), overdueAhead(), isPublished());
  // The renewal may have undone a waiter's revocation. A published wait sees to that as it leaves.
  if (hasTaken != isPublished()) dispatch();
  return hasTaken ? Status::kDone : Status::kPending;
}

MemberId AcquireWait::obstacle() {
  const auto [held, holder] = semaphore_.leases_.holders();
  if (held + amount() <= semaphore_.cell_.permits()) return 0;
  return lease_.count() > 0 ? member().id() : holder;
}

}  // namespace shmsync
