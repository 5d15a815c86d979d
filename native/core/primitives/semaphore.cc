#include "semaphore.h"

namespace shmsync {

bool Semaphore::take(Lease lease, uint32_t count) {
  const uint32_t held = lease.count();
  for (bool hasBackedOff = false;; hasBackedOff = true) {
    lease.revoke(held);
    const uint64_t grants = cell_.grants.load();
    if (leases_.leased() + count > permits_ && leases_.revokeAll() + count > permits_) {
      if (hasBackedOff) dispatch();  // a waiter may have counted the lease, and gone to sleep
      return false;
    }
    lease.renew(held + count);
    if (cell_.grants.cas(grants, grants + 1)) return true;
  }
}

void Semaphore::release(Lease lease, uint32_t count) {
  lease.revoke(lease.count() - count);
  dispatch();
}

void Semaphore::dispatch() {
  waiters_.offerFront(
      [&](const RecordSnapshot& first) { return leases_.revokeAll() + first.amount <= permits_; });
}

Status AcquireWait::attempt() {
  if (isBehindAnyOf(list()) || !semaphore_.take(lease_, amount())) return Status::kPending;
  // The renewal may have undone a waiter's revocation. A published wait sees to that as it leaves.
  if (!isPublished()) dispatch();
  return Status::kDone;
}

}  // namespace shmsync
