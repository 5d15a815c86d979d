// An internal lock around a copy. It guards nothing that a death could leave half done, so it is
// simply taken from a dead holder. Those who find it taken wait as they would for the primitive.
#pragma once

#include "thread.h"

namespace shmsync {

class Latch {
 public:
  ThreadId holder() const { return holder_.load(); }
  bool isFree() const { return holder() == 0; }
  bool tryTake(Thread& thread) { return isFree() && holder_.cas(0, thread.id()); }
  void release() { holder_.store(0); }

  void releaseFrom(ThreadId dead) { holder_.cas(dead, 0); }
  void repair(Space& space) {
    const ThreadId holder = holder_.load();
    if (holder != 0 && !space.isAlive(holder)) releaseFrom(holder);
  }

 private:
  Shared<ThreadId> holder_;
};

}  // namespace shmsync
