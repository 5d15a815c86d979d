// Runs waits to their end, as the binding does.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "../../native/core/primitives/keyed_mutex.h"

namespace shmsync::test {

inline Caller callerOf(Member& member, Nanos timeout) {
  const Mode mode = timeout == 0 ? Mode::kTry : timeout == kForever ? Mode::kUntimed : Mode::kTimed;
  return {member, mode, os::now()};
}

inline Status sleepOn(Wait& wait, Nanos timeout) {
  const Nanos deadline = timeout == kForever ? kForever : os::now() + timeout;
  Status status;
  do status = wait.sleep(deadline);
  while (status == Status::kPending);
  return status;
}

template <class W, class... Args>
Status await(Member& member, Nanos timeout, Args&&... args) {
  W wait(callerOf(member, timeout), std::forward<Args>(args)...);
  Status status = wait.start();
  if (status == Status::kPending) status = sleepOn(wait, timeout);
  wait.leave();
  return status;
}

template <class Lock = Mutex>
Status lock(Member& member, Ref ref, Nanos timeout = kForever) {
  return await<LockWaitFor<Lock>>(member, timeout, ref, false);
}

// A key of a KeyedMutex, with the words that it points to.
class OwnedKey {
 public:
  OwnedKey(Space& space, Ref table, const std::u16string& text)
      : words_(wordsOf(text)), key_(space, table, words_.data(), text.size()) {}
  OwnedKey(const OwnedKey&) = delete;
  operator const KeyText&() const { return key_; }

 private:
  static std::vector<uint64_t> wordsOf(const std::u16string& text) {
    std::vector<uint64_t> words(wordsFor(text.size() * 2) + 1);
    std::memcpy(words.data(), text.data(), text.size() * 2);
    return words;
  }

  const std::vector<uint64_t> words_;
  const KeyText key_;
};

}  // namespace shmsync::test
