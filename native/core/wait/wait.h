// One thread's wait for one primitive. Blocking, async, timed and trying callers of every primitive
// run this same code, and a primitive supplies three steps:
//
//   attempt   take it if it can be had; if not, and the wait is published, make sure that whoever
//             frees it will call dispatch
//   dispatch  offer a turn to whoever can go now; anyone may call it at any time
//   repair    clear up after dead threads
//
// A waiter that is not woken patrols now and then, with repair and dispatch. That is how deaths and
// lapsed offers are noticed. With every thread alive and running, nothing depends on it.
#pragma once

#include <exception>
#include <memory>
#include <span>
#include <utility>

#include "wait_list.h"

namespace shmsync {

enum class Status : int32_t {
  kDone = 0,
  kPending = -1,
  kTimedOut = -2,
  kAbandoned = -3,  // a thread's death has left the primitive needing attention
  kDeadlock = -4,
  kClosed = -5,
  kConflict = -6,
  kAdmitted = -7,  // done, and the callers queued behind it in its thread may follow
};

enum class Mode : uint8_t { kTry, kTimed, kUntimed, kAsync };

// Patrol intervals: for a new waiter, for the watcher, and for everyone else.
constexpr Nanos kAlertInterval = 4 * kMillisecond;
constexpr Nanos kWatchInterval = 8 * kMillisecond;
constexpr Nanos kDozeInterval = 200 * kMillisecond;

// How close together clashes must come for taking turns to be faster. Readers that clash less often
// than this get more done side by side.
constexpr Nanos kSharedClashGap = 3 * kMicrosecond;

// After every waiter. The clock is read only if the caller has to wait.
constexpr Nanos kJustArrived = kForever;

struct Caller {
  Member& member;
  Mode mode;
  Nanos since;  // kJustArrived, unless it is an async caller that has queued in its own thread
};

class Wait {
 public:
  virtual ~Wait() = default;
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;

  // The first try. If it returns kPending the wait is published, and must end with leave().
  virtual Status start();
  // Answers a wake-up with another try.
  Status poll();
  // The same for a caller that has until `deadline`, and so need not try at once.
  virtual Status answer(Nanos /*deadline*/) { return poll(); }
  // The try before a timeout, which a death that nobody has noticed does not spoil.
  virtual Status lastTry();
  // Blocks until the wait is over, or returns kPending after each patrol so that the caller can
  // let a worker be terminated.
  Status sleep(Nanos deadline);
  // Gives up the record, and passes on any offer that was made to it.
  virtual void leave();

  // When a wait that has just been published is first to patrol.
  Nanos firstPatrol() const { return nextPatrol_; }
  // Returns the time until the next patrol. The notifier's thread calls this too.
  virtual Nanos patrol(Nanos now);
  // Has the next poll() throw what a patrol on another thread has met.
  void failWith(std::exception_ptr error);
  virtual bool isWoken() const { return (record_->state.load() & Record::kWoken) != 0; }
  // Whether the wait stays published after it has ended, until its caller leaves.
  virtual bool lingers() const { return false; }
  // For a wait on several primitives: its records in the lists of the others.
  virtual std::span<const std::unique_ptr<Wait>> partners() const { return {}; }

  Member& member() const { return list_.member(); }
  Link link() const { return arrival_.link; }
  Record& record() const { return *record_; }

 protected:
  Wait(const Caller& caller, ListId listId, uint32_t amount = 0)
      : list_(caller.member, listId),
        deletable_(deletableCell(caller.member.space(), listId, amount)),
        mode_(caller.mode),
        arrival_{caller.since, UINT32_MAX},
        amount_(amount) {}

  virtual Status attempt() = 0;
  virtual void dispatch() = 0;
  virtual void repair() = 0;
  // The thread that has the exclusive lock that this wait is for, if that is what it is for.
  virtual MemberId holder() { return 0; }
  virtual uint64_t recordFlags() const { return 0; }
  // Whether the answer to this wait tends to come sooner than a sleep would end.
  virtual bool spinsBeforeSleep() { return true; }
  // How long the waiters ahead should take if all is well. Until then a patrol can be left to them.
  virtual Nanos expectedWait() const { return 0; }
  // For Spinner::standAside(). Zero if that cannot help, as when the caller may be waiting for
  // another task of its own thread.
  virtual Nanos clashGap() { return 0; }
  bool mayBusyWait() const { return !isAsync() || member().spinner().mayDelayEventLoop(); }

  // On a first attempt, spins until the primitive looks worth another. That spares the other side
  // an offer, and an async caller a trip through the notifier.
  template <class Ready>
  bool spinsUntil(Ready isReady) {
    return !isPublished() && !isTry() && !std::exchange(hasSpun_, true) && mayBusyWait() &&
           member().spinner().spinUntil(isReady);
  }

  void publish();
  bool isPublished() const { return record_ != nullptr; }
  bool isAsync() const { return mode_ == Mode::kAsync; }
  bool isTry() const { return mode_ == Mode::kTry; }
  // Whether this attempt answers an offer.
  bool wasWoken() const { return wasWoken_; }
  Nanos age() const { return arrival_.age(os::now()); }
  const Arrival& arrival() const { return arrival_; }
  const WaitList& list() const { return list_; }
  uint32_t amount() const { return amount_; }

  // Whether that waiter can run before this one. A blocking call overtakes its own thread's waits.
  bool competesWith(const RecordSnapshot& other) const {
    return !other.is(Record::kSkipped) && (mode_ == Mode::kAsync || other.owner() != member().id());
  }
  bool isBehindAnyOf(const WaitList& list) const;
  // How many waiters ahead of this one have waited too long to be overtaken.
  uint32_t countStarvingAhead() const;

 private:
  static CellHead* deletableCell(Space& space, ListId listId, uint32_t amount) {
    if (!space.isRegion()) return nullptr;
    return &space.cell<CellHead>(namesCell(roleOf(listId)) ? refOf(listId) : amount * kBlockSize);
  }
  void answerOffer();
  bool wasMadeWatcher() const;
  bool closesDeadlock();
  Status attemptAndKeep();
  void checkPresent() const {
    if (deletable_) deletable_->checkPresent();
  }
  void keepPresent() const {
    if (deletable_ && !deletable_->keepPresent()) throwRemovedObject();
  }

  const WaitList list_;
  CellHead* const deletable_;  // the object's cell, if it is in a region
  const Mode mode_;
  Arrival arrival_;
  const uint32_t amount_;
  Record* record_ = nullptr;
  unsigned missedOffers_ = 0;
  bool wasWoken_ = false;
  bool hasSpun_ = false;
  bool hasClashed_ = false;
  bool isDozing_ = false;
  Nanos nextPatrol_ = 0;
  std::exception_ptr failure_;
  std::atomic<bool> hasFailed_ = false;
};

}  // namespace shmsync
