// A key of a map, as it is stored and hashed.
#pragma once

#include <cstring>
#include <string_view>

#include "../../base/siphash.h"
#include "layout.h"

namespace shmsync::map {

struct Hash {
  Tag tag() const { return static_cast<Tag>(bits >> slot::kTagShift); }
  uint32_t stamp() const { return static_cast<uint32_t>(bits % kStamps); }
  uint32_t shard(uint64_t seed) const { return stamp() & (shardCount(seed) - 1); }

  uint64_t bits;
};

// One byte for each code unit if all are below 256, and otherwise UTF-16, so that no two JavaScript
// strings are confused. Zeros in front fill it out to whole words.
class Key {
 public:
  static constexpr size_t kMaxLength = 1024;

  explicit Key(std::u16string_view text) {
    text = text.substr(0, kMaxLength);
    char16_t allBits = 0;
    for (const char16_t unit : text) allBits |= unit;
    form_ = static_cast<uint32_t>(allBits > 0xff ? text.size() * 4 + 1 : text.size() * 2);
    words_[0] = 0;
    std::byte* to = reinterpret_cast<std::byte*>(words_) + padding(form_);
    if (isWide()) {
      std::memcpy(to, text.data(), size());
    } else {
      for (const char16_t unit : text) *to++ = static_cast<std::byte>(unit);
    }
  }

  explicit Key(const Entry& entry) : form_(entry.shape.keyForm()) {
    if (size() > kMaxLength * 2) throwCorrupt();
    for (size_t i = 0; i < wordCount(); i++) words_[i] = wordOf(entry, i);
  }

  // The size in bytes, above a bit that is set for UTF-16.
  uint32_t form() const { return form_; }
  uint32_t size() const { return form_ >> 1; }
  bool isWide() const { return form_ & 1; }
  const std::byte* bytes() const {
    return reinterpret_cast<const std::byte*>(words_) + padding(form_);
  }

  Hash hash(uint64_t seed) const {
    SipHash hash(seed, mix(seed));
    for (size_t i = 0; i < wordCount(); i++) hash.add(words_[i]);
    hash.add(form_);
    return {hash.finish()};
  }

  bool isKeyOf(const Entry& entry) const {
    if (entry.shape.keyForm() != form_) return false;
    for (size_t i = 0; i < wordCount(); i++) {
      if (wordOf(entry, i) != words_[i]) return false;
    }
    return true;
  }

 private:
  static uint32_t padding(uint32_t form) { return (0 - (form >> 1)) % 8; }
  size_t wordCount() const { return wordsFor(size()); }

  // The key's first word may begin with the end of the value, which is masked off.
  uint64_t wordOf(const Entry& entry, size_t index) const {
    const auto* words = reinterpret_cast<const Shared<uint64_t>*>(entry.end()) - wordCount();
    return words[index].peek() & UINT64_MAX << (index == 0 ? padding(form_) * 8 : 0);
  }

  uint32_t form_;
  uint64_t words_[wordsFor(kMaxLength * 2)];
};

}  // namespace shmsync::map
