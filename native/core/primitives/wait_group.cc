#include "wait_group.h"

namespace shmsync {
namespace {

// Lets the winner keep the cache line for a run of changes.
constexpr int kPausesAfterClash = 30;

}  // namespace

bool WaitGroup::add(int64_t delta) {
  cell_.checkPresent();
  for (;;) {
    // The round that is over must be released before the next begins.
    if (cell_.word.load() == kWaiters) settle();
    const uint32_t word = cell_.word.load();
    const int64_t count = word / kOne + delta;
    if (count < 0 || count > kMaxCount) return false;
    if (!cell_.word.cas(word, static_cast<uint32_t>(count) * kOne | (word & kWaiters))) {
      for (int i = 0; i < kPausesAfterClash; i++) os::pause();
      continue;
    }
    if (resealIfRemoved()) throwRemovedObject();
    if (count == 0) settle();
    return true;
  }
}

void WaitGroup::startTask(Lease lease) {
  if (cell_.word.load() == kWaiters) settle();
  lease.revoke(lease.count() + 1);
  cell_.tasksStarted.add(1);
  if (cell_.keepPresent()) return;
  lease.revoke(lease.count() - 1);
  throwRemovedObject();
}

void WaitGroup::finishTask(Lease lease) {
  lease.revoke(lease.count() - 1);
  settle();
}

uint64_t WaitGroup::count() {
  cell_.checkPresent();
  tasks_.reapDeadHolders();
  const uint64_t total = tasks_.held() + cell_.word.load() / kOne;
  if (total == 0) settle();  // whoever sees the end of a round may begin the next
  return total;
}

uint64_t WaitGroup::drawTicket() {
  const uint64_t ticket = cell_.tickets.add(1) + 1;
  // Nobody can have waited so often, and JavaScript could not hold the ticket exactly.
  if (ticket >> 53) throw Error(fault::kDamaged, "a wait group in it is corrupt");
  settle();
  return ticket;
}

void WaitGroup::settle() {
  if (cell_.isRemoved()) return;  // its word must stay sealed
  for (;;) {
    const uint64_t tickets = cell_.tickets.load();
    const bool isAwaited = cell_.released.load() < tickets;
    if (isAwaited && !(cell_.word.load() & kWaiters)) cell_.word.set(kWaiters);
    if (!isEmpty()) return;
    if (isAwaited) {
      cell_.released.raiseTo(tickets);
      waiters_.offerAll();
    }
    cell_.word.cas(kWaiters, 0);
    if (resealIfRemoved() || cell_.tickets.load() == tickets) return;
  }
}

// After a change to the word, which may have undone what a deleter stored there.
bool WaitGroup::resealIfRemoved() {
  if (!cell_.isRemoved()) return false;
  cell_.word.store(kWaiters);
  return true;
}

void WaitGroup::reportDeath(const RecordSnapshot& tasks) {
  // Read before the lease, so that a slow thread cannot report a death that has been reset since.
  const uint64_t failures = cell_.failures.load();
  const Identity identity = member_.space().identify(tasks.owner());
  if (failures % 2 != 0 || Leases::countOf(tasks) == 0) return;
  cell_.deadMember.store(identity);
  cell_.failures.cas(failures, failures + 1);
  waiters_.offerAll();
}

void WaitGroup::reset() {
  cell_.checkPresent();
  tasks_.reapDeadHolders();
  const uint64_t failures = cell_.failures.load();
  cell_.word.clear(~kWaiters);
  if (failures % 2 != 0) {
    // Waits that have yet to hear of the death must still fail.
    cell_.failedAfter.store(cell_.released.load());
    cell_.failedThrough.store(cell_.tickets.load());
    cell_.failures.cas(failures, failures + 1);
  }
  settle();
}

// Read in the reverse of the order in which reset() writes.
Status WaitGroup::statusOf(uint64_t ticket) const {
  const bool failed = cell_.hasFailed();
  const bool isReleased = ticket <= cell_.released.load();
  if (ticket <= cell_.failedThrough.load() && ticket > cell_.failedAfter.load()) {
    return Status::kAbandoned;
  }
  return isReleased ? Status::kDone : failed ? Status::kAbandoned : Status::kPending;
}

Status GroupWait::attempt() {
  group_.settle();
  return group_.statusOf(ticket_);
}

void GroupWait::repair() {
  group_.tasks_.reapDeadHolders();
  // Whoever ended the round may have died before it woke us.
  if (group_.statusOf(ticket_) != Status::kPending) list().offerAll();
}

}  // namespace shmsync
