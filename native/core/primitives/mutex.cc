#include "mutex.h"

namespace shmsync {
namespace {

constexpr int kSpinRounds = 4;
// A woken waiter that goes back to sleep costs the holder another system call.
constexpr int kWokenSpinRounds = 16;
// Twice Go's, because a section in JavaScript is slower, and the holder should get a run of them
// in.
constexpr int kPausesPerRound = 60;
// A waiter this old is overdue, whenever it arrived.
constexpr Nanos kLongestGrace = 20 * kMillisecond;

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
  const std::optional<RecordSnapshot> first =
      unlockWillWake(state) && !isStarving(state) ? waiters_.front() : std::nullopt;
  release(first ? modeFor(*first, state) : 0);
  return Release::kReleased;
}

uint32_t Mutex::modeFor(const Arrival& waiter, uint32_t state) {
  const Nanos now = os::now();
  const Nanos waited = waiter.age(now);
  const Nanos lull = elapsed(cell_.countFrom.load(), now);
  const bool isEntitled = isStarving(state) ? waited >= lull : lull > kStarvationTime;
  const bool isOverdue = waited > (isEntitled ? kStarvationTime : kLongestGrace);
  if (isOverdue != isStarving(state)) cell_.countFrom.store(now);
  return isOverdue ? kStarving : 0;
}

void Mutex::markRecovered() {
  if (isHeldBy(cell_.word.load(), member_.id())) cell_.word.clear(kAbandoned);
}

bool Mutex::take(uint32_t state, uint32_t next, uint32_t hold) {
  if (!cell_.word.cas(state, (next & ~kHold) | hold)) return false;
  if (!hasReaders(state) || excludeReaders()) return true;
  release(0);
  return false;
}

void Mutex::release(uint32_t extraFlags) {
  uint32_t state;
  do state = cell_.word.load();
  while (!cell_.word.cas(state, (state & ~kHold) | extraFlags));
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
    } else if (cell_.word.cas(state, state | kWaiters | kWoken) && waiters_.offer(*first)) {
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
  if (!isLocked(state) || isStarving(state)) return;
  const std::optional<RecordSnapshot> first = waiters_.front();
  if (first && modeFor(*first, state)) cell_.word.cas(state, state | kStarving);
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
  ownsWokenFlag_ |= wasWoken();
  int spins = isTry() || (isPublished() && !wasWoken()) ? 0 : kSpinRounds;
  if (wasWoken() && !isAsync()) spins = kWokenSpinRounds;
  for (;;) {
    const uint32_t state = mutex().cell_.word.load();
    if (mayTake(state)) {
      if (take(state)) return state & Mutex::kAbandoned ? Status::kAbandoned : Status::kDone;
    } else if (spins > 0 && maySpin(state)) {
      spin(state);
      spins--;
    } else if (!isPublished() || prepareToSleep(state)) {
      return Status::kPending;
    }
  }
}

bool LockWait::mayTake(uint32_t state) {
  return !isLocked(state) && !(isStarving(state) && isBehindAnyOf(list())) &&
         !(hasReaders(state) && mutex().readersBlock(arrival(), overtaken_));
}

bool LockWait::take(uint32_t state) {
  uint32_t next = state;
  if (ownsWokenFlag_) next &= ~Mutex::kWoken;
  if (isStarving(state) && !mutex().modeFor(arrival(), state)) next &= ~Mutex::kStarving;
  if (isPublished() && !isStarving(state)) mutex().cell_.countFrom.store(os::now());
  return mutex().take(state, next, hold_);
}

bool LockWait::maySpin(uint32_t state) const {
  return isLocked(state) && !isStarving(state) && !isHeldBy(state, member().id()) &&
         os::isMultiprocessor();
}

void LockWait::spin(uint32_t state) {
  if (unlockWillWake(state) && mutex().cell_.word.cas(state, state | Mutex::kWoken)) {
    ownsWokenFlag_ = true;
  }
  for (int i = 0; i < kPausesPerRound; i++) os::pause();
}

bool LockWait::prepareToSleep(uint32_t state) {
  const uint32_t next =
      awaitingWake(state) | (isStarving(state) ? 0 : mutex().modeFor(arrival(), state));
  if (next != state && !mutex().cell_.word.cas(state, next)) return false;
  ownsWokenFlag_ = false;
  if (!isLocked(state)) dispatch();  // it is somebody else's turn, and they must know it
  return true;
}

// A waiter for another holder has had its spin. One for readers has not.
bool LockWait::spinsBeforeSleep() { return hasReaders(mutex().cell_.word.load()); }

}  // namespace shmsync
