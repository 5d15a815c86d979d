// The storage of a Channel's messages: a list of segments, each a block that holds a run of them.
//
// The sender that has the latch writes to the last segment, and seals it by linking another.
// Anybody may unlink the first segment once it is sealed and the head has passed it. `lastSegment`
// may lag one link behind, and is moved on before its segment is unlinked, so it never names a
// freed block.
#pragma once

#include <vector>

#include "channel_cell.h"
#include "payload.h"

namespace shmsync {

class Segments {
 public:
  Segments(Space& space, ChannelCell& cell) : space_(space), cell_(cell) {}

  // For the holder of the latch. Nobody reads the message until the tail has passed it.
  void write(StorageUse& use, Position tail, const Payload& message) const;
  // For the holder of the latch, once the tail has passed a message. Seals a segment that is large,
  // so that it is freed as soon as it has been read. True if it did.
  bool sealIfLarge(StorageUse& use, Position tail, const Payload& message) const;

  // Copies a message out of a segment that may be freed meanwhile, so the caller must then check
  // that it was not. False if the segment holds no such message.
  bool read(BlockId segment, Position position, Transfer& transfer) const;

  // Whether unlinkFirst() looks worth calling.
  bool isFirstSpent() const { return spentFirst().has_value(); }
  // Unlinks the first segment if it is spent, and returns it for the caller to free. Otherwise
  // zero.
  BlockId unlinkFirst(StorageUse&) const;

  // False if the list changed meanwhile.
  bool list(std::vector<BlockId>& out) const;

 private:
  struct Spent {
    BlockId id;
    BlockId next;
  };

  std::optional<Spent> spentFirst() const;
  std::optional<Block> last() const;
  void link(const std::optional<Block>& last, const Block& added, Position tail) const;

  Space& space_;
  ChannelCell& cell_;
};

}  // namespace shmsync
