// Waits on the CPU for about as long as a sleep and a wake would cost, while that keeps paying off.
#pragma once

#include <algorithm>

#include "../../os/os.h"

namespace shmsync {

class Spinner {
 public:
  template <class Ready>
  bool spinUntil(Ready isReady) {
    if (!os::isMultiprocessor()) return false;
    if (turnsToSkip_ > 0) {
      turnsToSkip_--;
      return false;
    }
    for (const Nanos end = os::now() + kSpinTime; !isReady(); os::pause()) {
      if (os::now() < end) continue;
      turnsToSkip_ = backoff_ = std::min(backoff_ * 2 + 1, kMaxBackoff);
      return false;
    }
    backoff_ /= 2;
    return true;
  }

  // Threads that clash again and again spend their time passing cache lines to and fro, and get far
  // more done by turns. So after a run of clashes, each within `gap` of the end of the last, this
  // keeps away for a moment, and says so.
  bool standAside(Nanos gap) {
    const Nanos now = os::now();
    if (!noteClash(now, gap) || !os::isMultiprocessor()) return false;
    while (os::now() - now < kSpinTime) os::pause();
    return true;
  }
  // True if this clash makes a run of `length`, each within `gap` of the end of the last.
  bool noteClash(Nanos now, Nanos gap, unsigned length = kClashesInARow) {
    clashes_ = now - lastClash_ > gap ? 0 : std::min(clashes_ + 1, kClashesInARow);
    return clashes_ >= length;
  }
  void clashEnded() { lastClash_ = os::now(); }

  // Whether an async caller may spin. One whose spins succeed never returns to its event loop, so
  // after a short run of them it is made to wait in earnest.
  bool mayDelayEventLoop() {
    const Nanos now = os::now();
    if (runEnds_ == 0) runEnds_ = now + kLongestRun;
    return now < runEnds_;
  }
  void returnedToEventLoop() { runEnds_ = 0; }

 private:
  static constexpr Nanos kSpinTime = 50 * kMicrosecond;
  static constexpr Nanos kLongestRun = 500 * kMicrosecond;
  static constexpr unsigned kClashesInARow = 3;
  static constexpr unsigned kMaxBackoff = 255;

  unsigned turnsToSkip_ = 0;
  unsigned backoff_ = 0;
  Nanos runEnds_ = 0;
  Nanos lastClash_ = 0;
  unsigned clashes_ = 0;
};

}  // namespace shmsync
