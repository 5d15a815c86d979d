// Reading a map. Nothing here waits. The caller compares deadlines with its clock.
#pragma once

#include <vector>

#include "../primitives/payload.h"
#include "held_shard.h"

namespace shmsync::map {

enum class Found : int32_t {
  kNothing,
  kNumber,    // it is in the Reading
  kValue,     // it has been copied out
  kUncopied,  // the caller has that version, or asked for none
};

struct Reading {
  Found found = Found::kNothing;
  uint64_t version = 0;
  uint64_t number = 0;  // the bits of a double
  double deadline = kNever;
  uint32_t stampIndex = 0;
  uint32_t stamp = 0;  // as it was before the read
};

// Only kGet and kLoad count as a use of the entry, which keeps it from being evicted.
enum class Purpose : uint8_t {
  kGet,
  kLoad,  // reads the stamp too, and does not copy the version that is `known`
  kPeek,
  kHas,  // copies nothing
};

// Copies the value to `transfer`.
Reading read(const MapUse& map, const Key& key, Purpose purpose, uint64_t known,
             Transfer& transfer);

// Keys in the order of their hashes, which no write changes. A cursor is a shard, above a tag.
struct KeyBatch {
  struct Item {
    size_t start;
    uint32_t size;
    bool isWide;
  };
  // A key that is deleted and set again meanwhile may be here twice, but is in no other batch.
  std::vector<Item> items;
  std::vector<std::byte> bytes;
  uint64_t nextCursor = 0;  // 0 after the last batch
};
KeyBatch readKeys(const MapUse& map, uint64_t cursor);

}  // namespace shmsync::map
