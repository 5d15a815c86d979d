// Paces the retries of a thread that has met somebody else's half-done step on a file.
#pragma once

#include <chrono>
#include <thread>

#include "../base/error.h"
#include "os.h"

namespace shmsync {

// It goes by the clock, because a sleep may last far longer than was asked: 15.6 ms on Windows.
class Patience {
 public:
  explicit Patience(Nanos limit) : limit_(limit) {}

  // Sleeps briefly, or throws if the caller's last try began more than the limit after the first.
  void waitOrThrow(const char* code, const char* message) {
    if (since_ == kForever) since_ = lastTry_ = os::now();
    if (lastTry_ - since_ > limit_) throw Error(code, message);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lastTry_ = os::now();
  }

 private:
  const Nanos limit_;
  Nanos since_ = kForever;
  Nanos lastTry_ = 0;
};

}  // namespace shmsync
