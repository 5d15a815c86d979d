// An encoded value on its way into or out of shared memory. lib/data/codec.ts says what the tags
// mean.
#pragma once

#include <cstring>

#include "../../base/shared.h"

#if defined(__SANITIZE_THREAD__)
#define SHMSYNC_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define SHMSYNC_THREAD_SANITIZER
#endif
#endif

namespace shmsync {

struct Payload {
  static constexpr uint32_t kMaxLength = 1u << 28;
  static constexpr uint8_t kNumberTag = 4;  // a little-endian double
  static constexpr uint8_t kPackedTag = 5;  // this and the later ones need a serialiser to read
  static constexpr uint8_t kDeepTag = 7;

  uint8_t tag;
  uint32_t length;
  const std::byte* bytes;
};

// The caller's side of a copy. Both calls may throw, so neither is made while a latch is held.
class Transfer {
 public:
  // The value that the caller has staged.
  virtual Payload outgoing() = 0;
  // Room for a value to hand to the caller. It replaces whatever was there, outgoing or incoming.
  virtual std::byte* incoming(uint8_t tag, uint32_t length) = 0;

 protected:
  ~Transfer() = default;
};

// A reader may copy bytes out while a writer overwrites them, and must check afterwards that no
// writer did. The fences keep the copies between the writes and checks on either side of them.
#ifndef SHMSYNC_THREAD_SANITIZER

inline void copyIn(std::byte* shared, const std::byte* from, size_t length) {
  std::atomic_thread_fence(std::memory_order_release);
  if (length == 0) return;  // `from` may be null
#ifdef SHMSYNC_KILL_POINTS
  std::memcpy(shared, from, length / 2);
  afterWrite();
#endif
  std::memcpy(shared, from, length);
  afterWrite();
}

inline void copyOut(std::byte* to, const std::byte* shared, size_t length) {
  std::memcpy(to, shared, length);
  std::atomic_thread_fence(std::memory_order_acquire);
}

#else  // The sanitizer knows nothing of fences, so it is shown the same order access by access.

inline bool isWordAt(const std::byte* shared, size_t left) {
  return left >= 8 && reinterpret_cast<uintptr_t>(shared) % 8 == 0;
}

inline void copyIn(std::byte* shared, const std::byte* from, size_t length) {
  for (size_t at = 0; at < length;) {
    if (uint64_t word; isWordAt(shared + at, length - at)) {
      std::memcpy(&word, from + at, 8);
      reinterpret_cast<Shared<uint64_t>*>(shared + at)->stage(word);
      at += 8;
    } else {
      reinterpret_cast<Shared<std::byte>*>(shared + at)->stage(from[at]);
      at++;
    }
  }
}

inline void copyOut(std::byte* to, const std::byte* shared, size_t length) {
  for (size_t at = 0; at < length;) {
    if (isWordAt(shared + at, length - at)) {
      const uint64_t word = reinterpret_cast<const Shared<uint64_t>*>(shared + at)->peek();
      std::memcpy(to + at, &word, 8);
      at += 8;
    } else {
      to[at] = reinterpret_cast<const Shared<std::byte>*>(shared + at)->peek();
      at++;
    }
  }
}

#endif

}  // namespace shmsync
