#include "rw_mutex.h"

namespace shmsync {
namespace {

bool goesBefore(const RecordSnapshot& reader, const Arrival& writer) {
  return reader.is(Record::kAdmitted) || reader.isBefore(writer);
}

bool isSameWaiter(const std::optional<RecordSnapshot>& a, const std::optional<RecordSnapshot>& b) {
  return a && b ? a->link == b->link && node::isSameUse(a->state, b->state) : !a && !b;
}

}  // namespace

// The steps of Mutex::take(), spelled out so that excludeReaders() is no virtual call.
[[gnu::flatten]] bool RWMutex::tryFastLock(bool guarded) {
  if (readers_.front() || leases_.revokeAll(member_.id()) > 0 ||
      !cell_.word.cas(kReaders, kReaders | holdBy(member_.id(), guarded))) {
    return false;
  }
  if (excludeReaders()) return true;
  release(0);
  return false;
}

[[gnu::flatten]] bool RWMutex::tryFastReadLock(Lease lease) {
  return (cell_.word.load() & ~kReaders) == 0 && !waiters_.front() && enterToRead(lease, false);
}

bool RWMutex::enterToRead(Lease lease, bool joins) {
  const uint32_t held = lease.count();
  lease.renew(held + 1);
  if ((cell_.word.set(kReaders) & (kLocked | kAbandoned)) && !joins) {
    lease.revoke(held);
    dispatch();  // a writer may have seen the lease, and gone to sleep
    return false;
  }
  // The renewal may have undone a waiting writer's revocation.
  if (waiters_.front()) lease.revoke(held + 1);
  return true;
}

void RWMutex::runlock(Lease lease) {
  lease.revoke(lease.count() - 1);
  dispatch();
}

void RWMutex::downgrade(Lease lease) {
  announceReader();
  lease.revoke(lease.count() + 1);
  unlock(true);
}

bool RWMutex::readersBlock(const Arrival& writer, MemberId overtaken) {
  // Waiting readers are looked at first: one that is going in takes its lease before it leaves.
  const auto hasTurn = [&](const RecordSnapshot& reader) {
    return !reader.is(Record::kSkipped) && reader.owner() != overtaken &&
           goesBefore(reader, writer);
  };
  const bool isReadersTurn = readers_.oldest(hasTurn).has_value();
  return leases_.revokeAll() > 0 || isReadersTurn;
}

bool RWMutex::excludeReaders() {
  if (leases_.revokeAll() > 0) return false;
  cell_.word.clear(kReaders);
  if (readers_.oldest([](const RecordSnapshot&) { return true; })) cell_.word.set(kReaders);
  return true;
}

void RWMutex::admitReaders() {
  readers_.forEach([](RecordSnapshot reader) {
    const uint64_t use = reader.state;
    while (node::isSameUse(reader.state, use) && !reader.change(reader.state | Record::kAdmitted)) {
      reader.state = reader.record->state.load();
    }
  });
}

bool RWMutex::offerToReaders(const std::optional<RecordSnapshot>& writer) {
  bool allStand = true;
  readers_.forEach([&](const RecordSnapshot& reader) {
    if (reader.is(Record::kSkipped) || (writer && !goesBefore(reader, *writer))) return;
    allStand &= readers_.offer(reader);
  });
  return allStand;
}

// Skipping a waiter on one side may free the other, so this goes round until neither changes.
[[gnu::noinline]] void RWMutex::dispatch() {
  for (;;) {
    const std::optional<RecordSnapshot> writer = waiters_.front();
    if (!(cell_.word.load() & kLocked) && !offerToReaders(writer)) continue;
    Mutex::dispatch();
    if (isSameWaiter(writer, waiters_.front())) return;
  }
}

void RWMutex::repair() {
  Mutex::repair();
  waiters_.reapDeadFront();
  leases_.reapDeadHolders();
}

uint32_t RWMutex::announceReader() {
  const uint32_t state = cell_.word.load();
  return state & kReaders ? state : cell_.word.set(kReaders);
}

bool ReadWait::isAdmitted() const {
  return isPublished() && (record().state.load() & Record::kAdmitted);
}

bool ReadWait::isHeldBack(uint32_t state) {
  if (state & Mutex::kLocked) return true;
  return !isAdmitted() && isBehindAnyOf(lock_.waiters_);
}

Status ReadWait::attempt() {
  const bool joins = mayJoin_ && lease_.count() > 0;
  for (;;) {
    const uint32_t state = lock_.announceReader();
    if (!joins && isHeldBack(state)) return Status::kPending;
    if (!joins && (state & Mutex::kAbandoned)) {
      if (lock_.leases_.revokeAll() > 0) return Status::kPending;
      const uint32_t seen = state | Mutex::kReaders;
      if (lock_.take(seen, seen, RWMutex::holdBy(member().id(), true))) return Status::kAbandoned;
      continue;
    }
    if (lock_.enterToRead(lease_, joins)) break;
  }
  return isAsync() && (joins || isAdmitted()) ? Status::kAdmitted : Status::kDone;
}

}  // namespace shmsync
