// The payload of a Channel or a SharedValue: a header word, then bytes. A reader may be copying one
// while it is overwritten, and must check afterwards that it was not.
#pragma once

#include <algorithm>

#include "../../base/shared.h"
#include "../../os/os.h"

namespace shmsync::message {

// The header is the length in bytes, above two bits that say what the bytes are.
constexpr uint64_t wordsOf(uint64_t header) { return 1 + wordsFor(header >> 2); }
constexpr uint64_t stride(uint32_t maxBytes) { return 1 + wordsFor(maxBytes); }

inline void write(Shared<uint64_t>* to, const uint64_t* from, uint32_t maxBytes) {
  const uint64_t words = std::min(wordsOf(from[0]), stride(maxBytes));
  for (uint64_t i = 0; i < words; i++) to[i].stage(from[i]);
}

inline void read(uint64_t* to, const Shared<uint64_t>* from, uint32_t maxBytes) {
  to[0] = from[0].peek();
  const uint64_t words = std::min(wordsOf(to[0]), stride(maxBytes));
  for (uint64_t i = 1; i < words; i++) to[i] = from[i].peek();
}

// Fetches the start of a message, taking it to be as long as the last, while that one is decoded.
inline void prefetchLike(const uint64_t* last, const Shared<uint64_t>* next, uint32_t maxBytes) {
  constexpr uint64_t kMostWords = 1024;
  const uint64_t words = std::min({wordsOf(last[0]), stride(maxBytes), kMostWords});
  for (uint64_t i = 0; i < words; i += 8) os::prefetch(next + i);
}

}  // namespace shmsync::message
