// Go's mutex, with its owner in the word and its wait list in records.
//
// It has the two modes of barging.h. The fast path in lib/ reads only the word, so the mode is
// copied there, as kStarving, by each release that goes through the core and by each waiter that
// goes to sleep. A release stays out of the core only while nobody waits or the front waiter is
// awake, and that waiter sets the mode itself if it loses.
#pragma once

#include "../wait/barging.h"
#include "kind.h"

namespace shmsync {

struct MutexCell : CellHead {
  Shared<Identity> deadOwner;  // meaningful while kAbandoned is set
  Shared<uint32_t> deaths;     // how often it has been abandoned, for Cond
  uint32_t unused[3];
};
static_assert(sizeof(MutexCell) == 32);

enum class Release : int32_t { kReleased, kNotHeld, kHeldOtherwise };

class Mutex {
 public:
  // Only kLocked excludes anyone. The rest may be wrong for a while, at the cost of a needless
  // wake-up, or of a wait until the next patrol.
  //
  // Set with the owner's id, and cleared by the owner. If it dies: abandonIfHeldBy().
  static constexpr uint32_t kLocked = 1 << 0;
  // Somebody is about to try, so an unlock need wake nobody. Set by dispatch(), and cleared by
  // the waiter that tries. If either dies: any waiter that goes to sleep, or dispatch().
  static constexpr uint32_t kWoken = 1 << 1;
  // The front waiter is overdue. Set by or for it. Cleared by a release that finds that the front
  // waiter is not, or by dispatch() when no waiter is left, which covers deaths.
  static constexpr uint32_t kStarving = 1 << 2;
  // Set by a waiter before it sleeps. Cleared by dispatch() when no waiter is left.
  static constexpr uint32_t kWaiters = 1 << 3;
  // Set in place of a dead owner. Cleared by an owner that has recovered, so it outlasts one that
  // fails or dies.
  static constexpr uint32_t kAbandoned = 1 << 4;
  // The hold belongs to a guard or a callback, not to a bare lock(). Goes with kLocked.
  static constexpr uint32_t kGuarded = 1 << 5;
  // Readers of an RWMutex may hold leases or be waiting. Set by them; cleared by the next writer.
  static constexpr uint32_t kReaders = 1 << 6;
  static constexpr unsigned kOwnerShift = 32 - kMemberIdBits;

  static constexpr MemberId ownerOf(uint32_t state) { return state >> kOwnerShift; }

  Mutex(Member& member, Ref ref)
      : member_(member),
        cell_(member.space().cell<MutexCell>(ref)),
        waiters_(member, listIdOf(ref, Role::kLock)) {}
  virtual ~Mutex() = default;

  Release unlock(bool guarded);
  void markRecovered();
  // Leaves a deleted lock held by nobody, so that no thread can take or release it by its fast
  // path.
  static void seal(Member& by, Ref ref) { by.space().cell<MutexCell>(ref).word.store(kLocked); }

  virtual void dispatch();
  virtual void repair();
  static void sweep(Member& by, Ref ref, uint32_t slot);
  // Shows now, for inspection, the change of mode that the next unlock would make.
  void noteOverdueWaiter();

  MutexCell& cell() const { return cell_; }
  Member& member() const { return member_; }

 protected:
  friend class LockWait;

  // The steps by which readers hold a writer back, for when kReaders is set.
  virtual bool readersBlock(const Arrival& /*writer*/, MemberId /*overtaken*/) { return false; }
  virtual bool excludeReaders() { return true; }
  virtual void admitReaders() {}

  static uint32_t holdBy(MemberId id, bool guarded) {
    return kLocked | (guarded ? kGuarded : 0) | id << kOwnerShift;
  }
  // Moves the word from `state`, unlocked, to `next` with the hold, unless a reader is inside.
  bool take(uint32_t state, uint32_t next, uint32_t hold);
  void release(uint32_t mode);

  Member& member_;
  MutexCell& cell_;
  const WaitList waiters_;

 private:
  bool clearQueueFlags(uint32_t state);
  void abandonIfHeldBy(MemberId dead);
  // kStarving if the front waiter is overdue, else 0.
  uint32_t mode();
};

// Ends with the lock held: as kAbandoned if the caller must recover or unlock, else as kDone.
class LockWait : public BargingWait {
 public:
  LockWait(const Caller& caller, Ref ref, bool guarded)
      : BargingWait(caller, listIdOf(ref, Role::kLock)),
        hold_(Mutex::holdBy(caller.member.id(), guarded)),
        overtaken_(caller.mode == Mode::kAsync ? 0 : caller.member.id()) {}

 protected:
  Status attempt() override;

 private:
  virtual Mutex& mutex() = 0;
  void dispatch() override { mutex().dispatch(); }
  void repair() override {
    mutex().repair();
    if (isPublished()) mutex().noteOverdueWaiter();
  }
  MemberId holder() override { return Mutex::ownerOf(mutex().cell_.word.load()); }
  bool spinsBeforeSleep() override;
  Nanos clashGap() override;

  bool mayTake(uint32_t state);
  bool prepareToSleep(uint32_t state);

  const uint32_t hold_;
  const MemberId overtaken_;
};

// A LockWait with a Mutex or an RWMutex of its own.
template <class Lock>
class LockWaitFor final : public LockWait {
 public:
  LockWaitFor(const Caller& caller, Ref ref, bool guarded)
      : LockWait(caller, ref, guarded), lock_(caller.member, ref) {}

 private:
  Mutex& mutex() override { return lock_; }
  Lock lock_;
};

template <class Lock>
bool tryLockForGood(Member& by, Ref ref) {
  LockWaitFor<Lock> wait({by, Mode::kTry, kJustArrived}, ref, false);
  const Status status = wait.start();
  wait.leave();
  return status == Status::kDone || status == Status::kAbandoned;
}

inline constexpr KindTraits kMutexTraits = {
    .kind = Kind::kMutex,
    .cellSize = fixedSize<sizeof(MutexCell)>,
    .sweepCell = Mutex::sweep,
    .tryLockForGood = tryLockForGood<Mutex>,
    .afterRemoval = Mutex::seal,
};

// A Once is a Mutex, followed by a result that lib/ keeps.
struct OnceCell : MutexCell {
  Shared<uint32_t> progress;  // zero until it first runs
};

inline constexpr KindTraits kOnceTraits = {
    .kind = Kind::kOnce,
    .cellSize = fixedSize<512>,
    .sweepCell = Mutex::sweep,
    .tryLockForGood = tryLockForGood<Mutex>,
    .afterRemoval =
        [](Member& by, Ref ref) {
          by.space().cell<OnceCell>(ref).progress.store(0);
          Mutex::seal(by, ref);
        },
};

}  // namespace shmsync
