// One thread's membership of one space: its slot, its id, and the futexes that wake it.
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

  // Each futex is a binary semaphore with one sleeper. True if the wake proved its owner alive.
  bool wake(MemberId owner, Slot::Sleeper sleeper);
  // Works even if a waker has died between marking the futex and waking its sleeper.
  void wakeOwnNotifier();
  // True if it was woken.
  bool sleep(Slot::Sleeper sleeper, Nanos timeout);
  // True if a wake for the blocking sleeper came within a spin.
  bool spinForWake();
  Spinner& spinner() { return spinner_; }

  // The last wait list that this thread found quiet, and a word that keeps its value for as long
  // as that lasts. See isQuiet().
  struct QuietList {
    ListId listId = 0;
    const Shared<uint64_t>* witness = nullptr;
    uint64_t value = 0;
    unsigned usesLeft = 0;
  } lastQuiet;
  // This thread's event loop is slow, and its async callers that arrived by this time are owed a
  // turn. See wait_list.h.
  Nanos owedThrough = 0;
  // How many of its spins for a lock have failed in a row. See barging.cc.
  unsigned vainSpins = 0;

  // Tells an async record's thread to look at it. True as for wake().
  bool wakeAsync(MemberId owner, Link record);
  // Whether this thread has woken a record of its own. No futex tells of that: the caller must
  // drain.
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
