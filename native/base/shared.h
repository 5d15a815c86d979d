// A value in memory that other threads and processes use. Every write to such memory goes through
// here, so that a test build can kill or stop a thread after any one of them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace shmsync {

#ifdef SHMSYNC_KILL_POINTS
void afterWrite();
#else
inline void afterWrite() {}
#endif

// Operations are sequentially consistent, as JavaScript's Atomics are. The protocols need that:
// most have one thread write A and read B while another writes B and reads A.
template <class T>
class Shared {
 public:
  T load() const { return value_.load(); }
  void store(T value) {
    value_.store(value);
    afterWrite();
  }
  // Fills in a field of a node that a later write publishes. Release, because a reader of the
  // node's previous use that sees this value must also see that the node's state has moved on.
  void stage(T value) {
    value_.store(value, std::memory_order_release);
    afterWrite();
  }
  // Acquire is enough to pair with stage(), for readers that check the node's state afterwards.
  T peek() const { return value_.load(std::memory_order_acquire); }

  bool cas(T expected, T desired) {
    return noted(value_.compare_exchange_strong(expected, desired));
  }
  T exchange(T value) { return noted(value_.exchange(value)); }
  T add(T delta) { return noted(value_.fetch_add(delta)); }
  T set(T bits) { return noted(value_.fetch_or(bits)); }
  T clear(T bits) { return noted(value_.fetch_and(static_cast<T>(~bits))); }
  void raiseTo(T value) {
    for (T seen = load(); seen < value && !cas(seen, value);) seen = load();
  }

  std::atomic<T>& futex() { return value_; }

 private:
  template <class Result>
  static Result noted(Result result) {
    afterWrite();
    return result;
  }

  static_assert(std::atomic<T>::is_always_lock_free);
  std::atomic<T> value_;
};

constexpr uint64_t wordsFor(uint64_t bytes) { return (bytes + 7) / 8; }

}  // namespace shmsync
