// A Channel's shared bytes. channel.h describes the protocol.
#pragma once

#include "../space/storage.h"
#include "latch.h"

namespace shmsync {

// The number of messages that were sent before one. It is kept in the top bits of a word, so that
// it wraps with the word and leaves the low bits for flags.
using Position = uint64_t;
constexpr unsigned kPositionShift = 20;
constexpr Position kNextPosition = 1ull << kPositionShift;
constexpr Position positionIn(uint64_t word) { return word & ~(kNextPosition - 1); }
constexpr int64_t messagesBetween(uint64_t from, uint64_t to) {
  return static_cast<int64_t>(positionIn(to) - positionIn(from)) >> kPositionShift;
}

constexpr uint32_t kDeliveryTables = 7;

// Senders and receivers write to different cache lines. Each side keeps the other's position as it
// last saw it, and reads the other's line only when that says that the channel is full or empty.
struct ChannelCell : StorageCell {
  static constexpr uint64_t kClosed = 1;

  Shared<uint64_t> tail;  // the next message to be sent, and kClosed
  Shared<Position> headSeen;
  Shared<BlockId> lastSegment;
  Latch sender;
  uint32_t unusedBySenders[9];

  Shared<uint64_t> head;  // the next message to be received, and a DeliveryId or zero
  Shared<Position> tailSeen;
  Shared<Nanos> searchedForOrphansAt;
  Shared<uint32_t> mayHaveOrphans;  // if not zero, also where to look first
  Shared<uint32_t> lastDelivery;    // where to look first for a free one; zero until the first
  uint64_t unusedByReceivers[4];

  Shared<BlockId> firstSegment;
  Shared<BlockId> deliveryTables[kDeliveryTables];

  uint64_t capacity() const { return setting(0); }

  // For a reader that has found nonsense, and has seen that nothing changed as it read.
  [[noreturn]] void throwDamaged() const {
    checkPresent();
    throw Error(fault::kDamaged, "a channel in it is corrupt");
  }
};
static_assert(sizeof(ChannelCell) == 256);

}  // namespace shmsync
