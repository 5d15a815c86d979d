// A bounded queue of messages of any size.
//
// A sender takes the latch, writes its message where nobody looks, and then advances the tail. A
// receiver copies the message at the head, and then advances the head, starting again if another
// got there first. Each takes effect in that one last write, so a death tears nothing, and a
// receiver that is stopped holds nobody up. segments.h has the storage, and deliveries.h the
// messages that outlive their receiver.
#pragma once

#include "../wait/wait.h"
#include "deliveries.h"
#include "kind.h"
#include "segments.h"

namespace shmsync {

// What a receiver learns besides the message.
struct Receipt {
  uint32_t source;      // which of the channels that it waited for
  DeliveryId delivery;  // for finish(), if it holds the message
  uint32_t attempt;
};

class Channel {
 public:
  Channel(Member& member, Ref ref)
      : cell_(member.space().cell<ChannelCell>(ref)),
        segments_(member.space(), cell_),
        deliveries_(member.space(), cell_),
        senders_(member, listIdOf(ref, Role::kSend)),
        receivers_(member, listIdOf(ref, Role::kReceive)) {
    cell_.checkPresent();
  }

  void close();
  void reopen();
  bool isClosed() const { return cell_.tail.load() & ChannelCell::kClosed; }
  // The messages that are yet to be received, those of dead receivers among them.
  uint64_t length() const { return queued() + countOrphans(); }
  // The messages that live receivers hold.
  uint32_t held() const;
  // Whether a live receiver holds a message, or is about to.
  bool isBusy() const;
  // Ends this member's hold on a message.
  void finish(DeliveryId id);
  // Appends a message, whatever the capacity, to a channel that nobody else is using.
  void restore(const Payload& message) { append(message); }

  void dispatch();
  void repair();
  static bool listBlocks(Space& space, Ref ref, std::vector<BlockId>& out);
  static void sweep(Member& by, Ref ref, uint32_t slot);

 private:
  friend class SendWait;
  friend class TakeWait;

  // The amount in the record of a select that goes on waiting for its other channels, so that this
  // one lets it sleep.
  static constexpr uint32_t kHasSeenDrained = 1;

  Member& member() const { return senders_.member(); }
  uint64_t queued() const;
  uint32_t countOrphans() const;
  bool hasRoomPast(uint32_t reserved) const;
  bool hasMessagesPast(uint32_t reserved, uint64_t head) const;
  // Closed, with nothing left to receive. A message that `holder` holds does not count.
  bool isDrained(MemberId holder) const;

  bool append(const Payload& message);
  // Each copies a message to `transfer` and takes it, or returns false.
  bool takeAt(uint64_t head, bool holds, Transfer& transfer, Receipt& receipt);
  bool takeOrphan(bool holds, Transfer& transfer, Receipt& receipt);
  bool advanceHolding(uint64_t head, BlockId segment, Receipt& receipt);

  void searchForOrphans(Nanos now);
  bool release(StorageUse& use, DeliveryId id, uint64_t state);
  void freeIfUnused(StorageUse& use, BlockId segment, DeliveryId near);
  void freeSpentSegments(StorageUse& use);

  ChannelCell& cell_;
  const Segments segments_;
  const Deliveries deliveries_;
  const WaitList senders_;
  const WaitList receivers_;
};

inline constexpr KindTraits kChannelTraits = {
    .kind = Kind::kChannel,
    .cellSize = fixedSize<sizeof(ChannelCell)>,
    .sweepCell = Channel::sweep,
    .listBlocks = Channel::listBlocks,
    .hasSettings = true,
    .settingsChanged = [](Member& by, Ref ref) { Channel(by, ref).dispatch(); },
    .isBusy = [](Member& by, Ref ref) { return Channel(by, ref).isBusy(); },
};

}  // namespace shmsync
