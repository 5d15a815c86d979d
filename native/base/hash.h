// Hashing for the tables of a space. These functions are part of the region format.
#pragma once

#include <cstdint>
#include <string_view>

namespace shmsync {

// The finalizer of SplitMix64.
constexpr uint64_t mix(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

constexpr uint64_t hashText(std::string_view text) {
  uint64_t hash = text.size();
  for (char c : text) hash = mix(hash ^ static_cast<uint8_t>(c));
  return hash;
}

}  // namespace shmsync
