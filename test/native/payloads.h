// The caller's side of a Channel or a SharedValue, as the binding supplies it.
#pragma once

#include <algorithm>
#include <vector>

#include "../../native/core/primitives/channel_waits.h"

namespace shmsync::test {

// Every word of it is the same number, so a torn one shows.
class Message final : public Transfer {
 public:
  static constexpr uint64_t kTorn = UINT64_MAX;

  explicit Message(uint64_t number = 0, size_t words = 32) : words_(words, number) {}

  uint64_t number() const {
    return std::equal(words_.begin() + 1, words_.end(), words_.begin()) ? words_[0] : kTorn;
  }
  Receiver receiver(bool holds = false) { return {*this, receipt, holds}; }

  Payload outgoing() override {
    return {0, static_cast<uint32_t>(words_.size() * 8),
            reinterpret_cast<std::byte*>(words_.data())};
  }
  std::byte* incoming(uint8_t, uint32_t length) override {
    words_.assign(std::max<uint64_t>(wordsFor(length), 1), 0);
    return reinterpret_cast<std::byte*>(words_.data());
  }

  Receipt receipt{};

 private:
  std::vector<uint64_t> words_;
};

}  // namespace shmsync::test
