#include "semaphore.h"

namespace shmsync {

bool Semaphore::take(Lease lease, uint32_t count) {
  const uint32_t held = lease.count();
  for (bool hasBackedOff = false;; hasBackedOff = true) {
    lease.revoke(held);
    const uint64_t grants = cell_.grants.load();
    if (leases_.leased() + count > cell_.permits() &&
        leases_.revokeAll() + count > cell_.permits()) {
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
  dispatch();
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
  waiters_.offerFront([&](const RecordSnapshot& first) {
    return first.amount > cell_.permits() || leases_.revokeAll() + first.amount <= cell_.permits();
  });
}

Status AcquireWait::attempt() {
  if (amount() > semaphore_.cell_.permits()) return Status::kConflict;
  if (isBehindAnyOf(list()) || !semaphore_.take(lease_, amount())) return Status::kPending;
  // The renewal may have undone a waiter's revocation. A published wait sees to that as it leaves.
  if (!isPublished()) dispatch();
  return Status::kDone;
}

}  // namespace shmsync
