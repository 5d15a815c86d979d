#include "channel.h"

#include <algorithm>

namespace shmsync {
namespace {

// A receiver takes the oldest of so many orphans, so that its cost does not grow with their number.
constexpr size_t kOrphansCompared = 128;

}  // namespace

// The count at one instant: the head is the same before and after the tail is read.
uint64_t Channel::queued() const {
  for (;;) {
    const uint64_t head = cell_.head.load();
    const int64_t count = messagesBetween(head, cell_.tail.load());
    if (cell_.head.load() != head) continue;
    if (count < 0) cell_.throwDamaged();
    return static_cast<uint64_t>(count);
  }
}

uint32_t Channel::countOrphans() const {
  if (!deliveries_.areUsed()) return 0;
  const uint64_t head = cell_.head.load();
  return static_cast<uint32_t>(
      std::ranges::count_if(deliveries_.orphans(), [&](const Deliveries::Orphan& orphan) {
        return Delivery::isHeld(orphan.state) || orphan.id == head - positionIn(head);
      }));
}

uint32_t Channel::held() const {
  const uint32_t all = deliveries_.count(node::kPublished);
  return all - std::min(all, countOrphans());
}

bool Channel::isBusy() const {
  const size_t orphans = deliveries_.orphans().size();
  return deliveries_.count(node::kOwner) > orphans;
}

bool Channel::hasRoomPast(uint32_t reserved) const {
  const int64_t most = static_cast<int64_t>(cell_.capacity()) - reserved;
  const uint64_t tail = cell_.tail.load();
  if (messagesBetween(cell_.headSeen.peek(), tail) < most) return true;
  const Position head = positionIn(cell_.head.load());
  if (messagesBetween(head, tail) >= most) return false;
  cell_.headSeen.stage(head);
  return true;
}

bool Channel::hasMessagesPast(uint32_t reserved, uint64_t head) const {
  if (messagesBetween(head, cell_.tailSeen.peek()) > reserved) return true;
  const Position tail = positionIn(cell_.tail.load());
  if (messagesBetween(head, tail) <= reserved) return false;
  cell_.tailSeen.stage(tail);
  return true;
}

// With no delivery's id in the head word, every message that is held has been confirmed.
bool Channel::isDrained(MemberId holder) const {
  const uint64_t tail = cell_.tail.load();
  return (tail & ChannelCell::kClosed) && cell_.head.load() == positionIn(tail) &&
         !deliveries_.isAnyHeld(holder);
}

void Channel::close() {
  cell_.tail.set(ChannelCell::kClosed);
  senders_.offerAll();
  receivers_.offerAll();
}

void Channel::reopen() { cell_.tail.clear(ChannelCell::kClosed); }

void Channel::dispatch() {
  bool mayBeDrained = false;
  receivers_.offerInOrder([&](const RecordSnapshot&, uint64_t kept) {
    mayBeDrained = isClosed();
    return queued() > kept || cell_.mayHaveOrphans.load() != 0;
  });
  if (mayBeDrained) {
    receivers_.offerEach([&](const RecordSnapshot& waiter) {
      return waiter.amount != kHasSeenDrained &&
             isDrained(waiter.is(Record::kUntimed) ? waiter.owner() : 0);
    });
  }
  senders_.offerInOrder([&](const RecordSnapshot&, uint64_t kept) {
    return isClosed() || (queued() + kept < cell_.capacity() && cell_.sender.isFree());
  });
}

void Channel::repair() {
  cell_.checkPresent();
  cell_.sender.repair(member().space());
  if (deliveries_.areUsed()) searchForOrphans(os::now());
}

// The notifier's thread runs this too, and has no StorageUse, so it leaves the taking to a
// receiver.
void Channel::searchForOrphans(Nanos now) {
  cell_.searchedForOrphansAt.stage(now);
  if (cell_.mayHaveOrphans.load() != 0) return;
  for (const Deliveries::Orphan& orphan : deliveries_.orphans(0, 1)) {
    cell_.mayHaveOrphans.store(orphan.id);
  }
}

bool Channel::append(const Payload& message) {
  const uint64_t tail = cell_.tail.load();
  if (tail & ChannelCell::kClosed) return false;
  StorageUse use(member(), cell_);
  deliveries_.makeFirstTable(use);
  segments_.write(use, positionIn(tail), message);
  const bool isSent = cell_.tail.cas(tail, tail + kNextPosition);
  const Position end = positionIn(tail) + (isSent ? kNextPosition : 0);
  if (segments_.sealIfLarge(use, end, message)) freeSpentSegments(use);
  return isSent;
}

void Channel::freeSpentSegments(StorageUse& use) {
  while (const BlockId segment = segments_.unlinkFirst(use)) {
    if (!deliveries_.refersTo(segment, 0)) use.free(segment);
  }
}

// This frees the delivery and then looks at the list, and freeSpentSegments() does the opposite, so
// at least one of them frees the segment.
bool Channel::release(StorageUse& use, DeliveryId id, uint64_t state) {
  Delivery& delivery = deliveries_.at(id);
  const BlockId segment = delivery.segment.load();
  if (!delivery.state.cas(state, node::freed(state))) return false;
  freeIfUnused(use, segment, id);
  return true;
}

// For a segment that has been the first, and so has left the list if it no longer is.
void Channel::freeIfUnused(StorageUse& use, BlockId segment, DeliveryId near) {
  if (cell_.firstSegment.load() == segment || !findBlock(member().space(), cell_, segment)) return;
  if (!deliveries_.refersTo(segment, near)) use.free(segment);
}

void Channel::finish(DeliveryId id) {
  {
    StorageUse use(member(), cell_);
    const uint64_t state = deliveries_.at(id).state.load();
    if (node::owner(state) != member().id()) cell_.throwDamaged();
    release(use, id, state);
  }
  if (isClosed()) dispatch();
}

bool Channel::advanceHolding(uint64_t head, BlockId segment, Receipt& receipt) {
  StorageUse use(member(), cell_);
  const DeliveryId id = deliveries_.claim(use, member().id());
  if (!cell_.keepPresent()) throwRemovedObject();
  Delivery& delivery = deliveries_.at(id);
  // Since the claim it has named its last segment, which others may have spared for that reason.
  if (const BlockId last = delivery.segment.load(); last != segment) {
    delivery.segment.store(segment);
    freeIfUnused(use, last, id);
  }
  delivery.position.stage(head);
  if (!cell_.head.cas(head, head + kNextPosition + id)) {
    release(use, id, delivery.state.load());
    return false;
  }
  deliveries_.settleHead(use);
  receipt.delivery = id;
  return true;
}

bool Channel::takeAt(uint64_t head, bool holds, Transfer& transfer, Receipt& receipt) {
  if (head != positionIn(head)) {
    StorageUse use(member(), cell_);
    deliveries_.settleHead(use);
    return false;
  }
  const BlockId segment = cell_.firstSegment.load();
  const bool wasRead = segments_.read(segment, head, transfer);
  const bool mayBeSound = wasRead || segments_.isFirstSpent();
  if (cell_.firstSegment.load() != segment) return false;
  if (!mayBeSound && cell_.head.load() == head) cell_.throwDamaged();
  cell_.checkPresent();

  const bool isTaken = wasRead && (holds ? advanceHolding(head, segment, receipt)
                                         : cell_.head.cas(head, head + kNextPosition));
  receipt.attempt = 1;
  if (!segments_.isFirstSpent()) return isTaken;
  try {
    StorageUse use(member(), cell_);  // a member's first needs room
    freeSpentSegments(use);
  } catch (const Error&) {
    if (!isTaken) throw;  // otherwise the message would be lost, and the next receiver tries again
  }
  return isTaken;
}

bool Channel::takeOrphan(bool holds, Transfer& transfer, Receipt& receipt) {
  if (!deliveries_.areUsed()) return false;
  // Patrols search too, but receivers that always find a message never wait, and so never patrol.
  const Nanos now = os::now();
  const Nanos sinceSearch = elapsed(cell_.searchedForOrphansAt.peek(), now);
  if (sinceSearch > kAlertInterval || sinceSearch < -kAlertInterval) searchForOrphans(now);
  const DeliveryId start = cell_.mayHaveOrphans.load();
  if (start == 0) return false;

  std::vector<Deliveries::Orphan> orphans = deliveries_.orphans(start, kOrphansCompared);
  if (!orphans.empty() && orphans[0].id != start) cell_.mayHaveOrphans.store(orphans[0].id);
  std::ranges::sort(orphans, std::greater(), &Deliveries::Orphan::age);
  for (const Deliveries::Orphan& orphan : orphans) {
    Delivery& delivery = deliveries_.at(orphan.id);
    uint64_t state;
    {
      // Its holder is dead, so if this does not confirm it, it never had the message.
      StorageUse use(member(), cell_);
      deliveries_.settleHead(use);
      state = delivery.state.load();
      if (!node::isSameUse(state, orphan.state)) continue;
      if (!Delivery::isHeld(state)) {
        release(use, orphan.id, state);
        continue;
      }
    }
    const bool wasRead =
        segments_.read(delivery.segment.load(), delivery.position.load(), transfer);
    if (!wasRead && delivery.state.load() == state) cell_.throwDamaged();
    receipt.delivery = orphan.id;
    receipt.attempt = Delivery::attemptOf(state) + 1;
    const uint64_t next = Delivery::takenFor(state, member().id(), receipt.attempt);
    StorageUse use(member(), cell_);
    if (!holds && release(use, orphan.id, state)) return true;
    if (holds && delivery.state.cas(state, next | node::kPublished)) {
      if (!cell_.keepPresent()) throwRemovedObject();
      return true;
    }
  }
  cell_.mayHaveOrphans.store(0);  // if another has died just now, the next search finds it
  return false;
}

void Channel::sweep(Member& by, Ref ref, uint32_t slot) {
  ChannelCell& cell = by.space().cell<ChannelCell>(ref);
  cell.sender.sweep(slot);
  try {
    Deliveries(by.space(), cell).sweep(slot);
  } catch (const Error&) {
    // It has just been deleted, or is damaged, which is for its own users to hear of.
  }
}

// A delivery names its segment before that leaves the list, so the list is read first.
bool Channel::listBlocks(Space& space, Ref ref, std::vector<BlockId>& out) {
  ChannelCell& cell = space.cell<ChannelCell>(ref);
  if (!Segments(space, cell).list(out)) return false;
  Deliveries(space, cell).list(out);
  return true;
}

}  // namespace shmsync
