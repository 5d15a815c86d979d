#include "mutex.h"

namespace shmsync {
namespace {

constexpr uint32_t kHold = Mutex::kLocked | Mutex::kGuarded | kMemberIdMask << Mutex::kOwnerShift;
constexpr uint32_t kQueueFlags = Mutex::kWaiters | Mutex::kWoken | Mutex::kStarving;

bool isLocked(uint32_t state) { return state & Mutex::kLocked; }
bool isStarving(uint32_t state) { return state & Mutex::kStarving; }
bool hasReaders(uint32_t state) { return state & Mutex::kReaders; }
bool isHeldBy(uint32_t state, MemberId id) {
  return isLocked(state) && Mutex::ownerOf(state) == id;
}
bool unlockWillWake(uint32_t state) {
  return (state & (Mutex::kWaiters | Mutex::kWoken)) == Mutex::kWaiters;
}
uint32_t awaitingWake(uint32_t state) { return (state | Mutex::kWaiters) & ~Mutex::kWoken; }

}  // namespace

Release Mutex::unlock(bool guarded) {
  const uint32_t state = cell_.word.load();
  if (!isHeldBy(state, member_.id())) return Release::kNotHeld;
  if (guarded != ((state & kGuarded) != 0)) return Release::kHeldOtherwise;

  if (hasReaders(state)) admitReaders();
  // A waiter that slept through a long hold has had no chance to say that it is overdue.
  release(mode());
  return Release::kReleased;
}

uint32_t Mutex::mode() {
  const std::optional<RecordSnapshot> front = waiters_.front();
  return front && isOverdue(*front) ? kStarving : 0;
}

void Mutex::markRecovered() {
  if (isHeldBy(cell_.word.load(), member_.id())) cell_.word.clear(kAbandoned);
}

bool Mutex::take(uint32_t state, uint32_t next, uint32_t hold) {
  if (!cell_.word.cas(state, (next & ~kHold) | hold)) return false;
  if (!hasReaders(state) || excludeReaders()) return true;
  release(state & kStarving);
  return false;
}

void Mutex::release(uint32_t mode) {
  uint32_t state;
  do state = cell_.word.load();
  while (!cell_.word.cas(state, (state & ~(kHold | kStarving)) | mode));
  dispatch();
}

void Mutex::dispatch() {
  for (;;) {
    const uint32_t state = cell_.word.load();
    const std::optional<RecordSnapshot> first = waiters_.front();
    if (!first) {
      if (clearQueueFlags(state)) return;
    } else if (isLocked(state)) {
      // Either the waiter is about to try, or the unlock must come back here.
      if (first->is(Record::kWoken)
              ? waiters_.offer(*first)
              : unlockWillWake(state) || cell_.word.cas(state, awaitingWake(state))) {
        return;
      }
    } else if (hasReaders(state) && readersBlock(*first, 0)) {
      return;  // the last of them will come back here
    } else if (cell_.word.cas(state,
                              state | kWaiters | kWoken | (isOverdue(*first) ? kStarving : 0)) &&
               waiters_.offer(*first)) {
      return;
    }
  }
}

// A waiter that has just arrived may be relying on the flags, so look again after clearing them.
bool Mutex::clearQueueFlags(uint32_t state) {
  if (!(state & kQueueFlags)) return true;
  return cell_.word.cas(state, state & ~kQueueFlags) && !waiters_.front();
}

void Mutex::repair() {
  const uint32_t state = cell_.word.load();
  if (isLocked(state) && !member_.space().isAlive(ownerOf(state))) abandonIfHeldBy(ownerOf(state));
}

void Mutex::sweep(Member& by, Ref ref, uint32_t slot) {
  const MemberId owner = ownerOf(by.space().cell<MutexCell>(ref).word.load());
  if (slotIndex(owner) == slot) Mutex(by, ref).abandonIfHeldBy(owner);
}

void Mutex::noteOverdueWaiter() {
  const uint32_t state = cell_.word.load();
  if (isLocked(state) && !isStarving(state) && mode()) cell_.word.cas(state, state | kStarving);
}

void Mutex::abandonIfHeldBy(MemberId dead) {
  while (isHeldBy(cell_.word.load(), dead)) {
    // Read before the word is checked again, so that a slow thread cannot overwrite a later death.
    const Identity identity = member_.space().identify(dead);
    const Identity recorded = cell_.deadOwner.load();
    const uint32_t deaths = cell_.deaths.load();
    const uint32_t state = cell_.word.load();
    if (isHeldBy(state, dead) && cell_.deadOwner.cas(recorded, identity) &&
        cell_.deaths.cas(deaths, deaths + 1)) {
      cell_.word.cas(state, (state & ~kHold) | kAbandoned);
    }
  }
}

Status LockWait::attempt() {
  for (;;) {
    const uint32_t state = mutex().cell_.word.load();
    if (mayTake(state)) {
      const uint32_t next = wasWoken() ? state & ~Mutex::kWoken : state;
      if (!mutex().take(state, next, hold_)) continue;
      return state & Mutex::kAbandoned ? Status::kAbandoned : Status::kDone;
    }
    if (!isPublished() || prepareToSleep(state)) return Status::kPending;
  }
}

bool LockWait::mayTake(uint32_t state) {
  return !isLocked(state) && !(isStarving(state) && isBehindAnyOf(list())) &&
         !(hasReaders(state) && mutex().readersBlock(arrival(), overtaken_));
}

bool LockWait::prepareToSleep(uint32_t state) {
  const uint32_t next = awaitingWake(state) | (isStarving(state) ? 0 : mutex().mode());
  if (next != state && !mutex().cell_.word.cas(state, next)) return false;
  if (!isLocked(state)) dispatch();  // it is somebody else's turn, and they must know it
  return true;
}

// A waiter has already spun if a writer holds the lock. It does not spin when only readers are in
// the way, so spin for those.
bool LockWait::spinsBeforeSleep() {
  return hasReaders(mutex().cell_.word.load()) || BargingWait::spinsBeforeSleep();
}

Nanos LockWait::clashGap() {
  return !isAsync() && hasReaders(mutex().cell_.word.load()) ? kSharedClashGap : 0;
}

}  // namespace shmsync
