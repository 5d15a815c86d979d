// One thread's membership of one space: its slot, its id, and the bells that wake it.
#pragma once

#include <thread>
#include <utility>

#include "space.h"
#include "spinner.h"

namespace shmsync {

class Member {
 public:
  // Takes a slot, first clearing up after its last occupant.
  Member(std::shared_ptr<Space> space, uint32_t nodeThreadId);
  // An observer has no slot. It may inspect, and nothing else.
  explicit Member(std::shared_ptr<Space> space) : space_(std::move(space)) {}
  // Leaving is a death like any other, except that the thread clears up after itself.
  ~Member();
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  Space& space() const { return *space_; }
  MemberId id() const { return id_; }
  // See settings.h.
  uint32_t session() const { return session_; }
  Slot& slot() const { return space_->slot(id_); }

  // A bell is a binary semaphore with one sleeper. True if ringing proved its owner to be alive.
  bool wake(MemberId owner, Slot::Sleeper sleeper);
  // Works even if a ringer has died between marking the bell and waking its sleeper.
  void wakeOwnNotifier();
  // True if the bell rang.
  bool sleep(Slot::Sleeper sleeper, Nanos timeout);
  // True if the blocking bell rang within a spin.
  bool spinForWake();
  Spinner& spinner() { return spinner_; }

  // Tells an async record's thread to look at it. True as for ring().
  bool wakeAsync(MemberId owner, Link record);
  // Whether this thread has posted to itself. That rings no bell: the caller must collect the mail.
  bool takeOwnWake() { return std::exchange(hasWokenSelf_, false); }

 private:
  bool takeSlot(uint32_t index, Identity identity);
  void joinSession();
  bool hasOtherMember(uint32_t session) const;
  void sweepSlot(Slot& slot, MemberId member);

  const std::shared_ptr<Space> space_;
  MemberId id_ = 0;
  uint32_t session_ = 0;
  const std::thread::id runsOn_ = std::this_thread::get_id();
  bool hasWokenSelf_ = false;
  Spinner spinner_;
};

}  // namespace shmsync
