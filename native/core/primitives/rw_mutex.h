// A mutex for the writers, and a lease for each reader.
//
// A reader renews its lease and then looks at the word; a writer locks the word and then revokes
// the leases; so one of them sees the other. A writer that finds a reader inside waits as a record
// only, without the word, and so abandons nothing if it dies. That record holds back younger
// readers, until an unlock admits all the readers then waiting.
#pragma once

#include "../wait/lease.h"
#include "mutex.h"

namespace shmsync {

class RWMutex final : public Mutex {
 public:
  RWMutex(Member& member, Ref ref)
      : Mutex(member, ref),
        readers_(member, listIdOf(ref, Role::kRead)),
        leases_(member, listIdOf(ref, Role::kReadHold)) {}

  // The change from reading to writing, and back, when nobody is in the way. Neither needs a Wait.
  bool tryFastLock(bool guarded);
  bool tryFastReadLock(Lease lease);
  void runlock(Lease lease);
  // Turns the guarded write hold of a reader that has recovered into a read hold.
  void downgrade(Lease lease);
  void dispatch() override;
  void repair() override;

 private:
  friend class ReadWait;

  bool readersBlock(const Arrival& writer, MemberId overtaken) override;
  bool excludeReaders() override;
  void admitReaders() override;
  bool offerToReaders(const std::optional<RecordSnapshot>& writer);
  uint32_t announceReader();
  // False if a writer has got in first, unless the thread is reading already and `joins` itself.
  bool enterToRead(Lease lease, bool joins);

  const WaitList readers_;
  const Leases leases_;
};

// Ends as kDone or kAdmitted with a read hold, or as kAbandoned with a guarded write hold to
// recover under.
class ReadWait final : public Wait {
 public:
  // With `mayJoin`, a thread that is reading already goes in ahead of waiting writers.
  ReadWait(const Caller& caller, Ref ref, Link lease, bool mayJoin)
      : Wait(caller, listIdOf(ref, Role::kRead)),
        lock_(caller.member, ref),
        lease_(caller.member, lease),
        mayJoin_(mayJoin) {}

 private:
  Status attempt() override;
  void dispatch() override { lock_.dispatch(); }
  void repair() override { lock_.repair(); }
  MemberId holder() override { return Mutex::ownerOf(lock_.cell().word.load()); }
  Nanos clashGap() override { return isAsync() ? 0 : kSharedClashGap; }
  bool isAdmitted() const;
  bool isHeldBack(uint32_t state);

  RWMutex lock_;
  Lease lease_;
  const bool mayJoin_;
};

inline constexpr KindTraits kRWMutexTraits = {
    .kind = Kind::kRWMutex,
    .cellSize = fixedSize<sizeof(MutexCell)>,
    .sweepCell = Mutex::sweep,
    .tryLockForGood = tryLockForGood<RWMutex>,
    .afterRemoval = Mutex::seal,
};

}  // namespace shmsync
