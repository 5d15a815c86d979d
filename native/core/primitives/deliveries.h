// The messages that receivers hold until they have dealt with them. A delivery names a message
// where it lies, and keeps its segment from being freed. It is an orphan once its holder has died,
// and the next receiver takes it over with one swap of its state.
//
// A receiver first claims a free delivery and fills it in. It then advances the head, leaving the
// delivery's id in the head word, so that this one write both takes the message and says who has
// it. Whoever finds an id there confirms that delivery and clears the id before going on.
#pragma once

#include <algorithm>
#include <vector>

#include "channel_cell.h"

namespace shmsync {

// A table's number, from one, above a place in that table.
using DeliveryId = uint32_t;

// Its state is a node's, with kPublished for "confirmed", and the attempt among the flags.
struct alignas(kBlockSize) Delivery {
  static constexpr unsigned kAttemptShift = 25;
  static constexpr uint64_t kAttempt = node::kSerialOne - (1ull << kAttemptShift);

  Shared<uint64_t> state;
  Shared<BlockId> segment;
  Shared<Position> position;

  static bool isHeld(uint64_t state) { return (state & node::kPublished) != 0; }
  static uint32_t attemptOf(uint64_t state) { return (state & kAttempt) >> kAttemptShift; }
  static uint64_t takenFor(uint64_t state, MemberId holder, uint64_t attempt) {
    return node::taken(state, holder) | std::min(attempt << kAttemptShift, kAttempt);
  }
};

class Deliveries {
 public:
  struct Orphan {
    DeliveryId id;
    uint64_t state;
    int64_t age;  // in messages
  };

  Deliveries(Space& space, ChannelCell& cell) : space_(space), cell_(cell) {}

  // False for a channel on which no receiver has ever held a message.
  bool areUsed() const { return cell_.lastDelivery.load() != 0; }
  // Before the first message is written, so that a channel that fills its space can be drained.
  void makeFirstTable(StorageUse& use) const {
    if (cell_.deliveryTables[0].load() == 0) addTable(use);
  }
  Delivery& at(DeliveryId id) const;

  DeliveryId claim(StorageUse& use, MemberId holder) const;
  // Confirms the delivery that the head word names, if any, and clears its id from there.
  void settleHead(StorageUse&) const;

  // `near` is where to look first.
  bool refersTo(BlockId segment, DeliveryId near) const;
  bool isAnyHeld(MemberId except) const;
  // In the order in which they lie, from `start` on. They include claims that were never confirmed.
  std::vector<Orphan> orphans(DeliveryId start = 0, size_t most = SIZE_MAX) const;
  // Gives the deliveries of a slot's dead member to nobody, since its id will come round again.
  void sweep(uint32_t slot) const;
  // How many have any of those bits in their state.
  uint32_t count(uint64_t bits) const;
  void list(std::vector<BlockId>& out) const;

 private:
  // Calls visit(delivery, id), from `start` round to it, until that returns true. Gives that id.
  template <class Visit>
  DeliveryId find(DeliveryId start, Visit visit) const;
  Delivery* table(uint32_t index) const;
  DeliveryId addTable(StorageUse& use) const;

  Space& space_;
  ChannelCell& cell_;
};

}  // namespace shmsync
