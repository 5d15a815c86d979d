// An internal lock around a copy. It guards nothing that a death could leave half done, so it is
// simply taken from a dead holder. Those who find it taken wait as they would for the primitive.
#pragma once

#include "../space/member.h"

namespace shmsync {

class Latch {
 public:
  // Releases a latch that has been taken, however its scope ends.
  class Release {
   public:
    explicit Release(Latch& latch) : latch_(latch) {}
    ~Release() { latch_.release(); }
    Release(const Release&) = delete;
    Release& operator=(const Release&) = delete;

   private:
    Latch& latch_;
  };

  bool isFree() const { return holder_.load() == 0; }
  bool tryTake(Member& member) { return isFree() && holder_.cas(0, member.id()); }
  void release() { holder_.store(0); }

  void sweep(uint32_t slot) {
    const MemberId holder = holder_.load();
    if (slotIndex(holder) == slot) holder_.cas(holder, 0);
  }
  void repair(Space& space) {
    const MemberId holder = holder_.load();
    if (holder != 0 && !space.isAlive(holder)) holder_.cas(holder, 0);
  }

 private:
  Shared<MemberId> holder_;
};

}  // namespace shmsync
