#include "deliveries.h"

#include <algorithm>
#include <map>

namespace shmsync {
namespace {

// Tables are added as they are needed, and last as long as the channel.
constexpr uint32_t deliveriesIn(uint32_t table) { return 16u << 2 * table; }
constexpr DeliveryId deliveryIdOf(uint32_t table, uint32_t place) {
  return (table + 1) << 16 | place;
}
constexpr uint32_t tableOf(DeliveryId id) { return (id >> 16) - 1; }
constexpr uint32_t placeOf(DeliveryId id) { return id & 0xffff; }
static_assert(deliveriesIn(kDeliveryTables - 1) <= 1 << 16 &&
              deliveryIdOf(kDeliveryTables, 0) < kNextPosition);

// No member has slot zero.
constexpr MemberId kNobody = kSlots;

}  // namespace

Delivery* Deliveries::table(uint32_t index) const {
  const BlockId id = index < kDeliveryTables ? cell_.deliveryTables[index].load() : 0;
  if (id == 0) return nullptr;
  const std::optional<Block> block = findBlock(space_, cell_, id);
  if (!block || block->size < deliveriesIn(index) * sizeof(Delivery)) cell_.throwDamaged();
  return reinterpret_cast<Delivery*>(block->bytes);
}

Delivery& Deliveries::at(DeliveryId id) const {
  Delivery* const deliveries = table(tableOf(id));
  if (!deliveries || placeOf(id) >= deliveriesIn(tableOf(id))) cell_.throwDamaged();
  return deliveries[placeOf(id)];
}

template <class Visit>
DeliveryId Deliveries::find(DeliveryId start, Visit visit) const {
  const uint32_t firstTable = std::min(tableOf(start), kDeliveryTables);
  for (uint32_t step = 0; step < kDeliveryTables; step++) {
    const uint32_t index = (firstTable + step) % kDeliveryTables;
    Delivery* const deliveries = table(index);
    for (uint32_t count = 0; deliveries && count < deliveriesIn(index); count++) {
      const uint32_t place = (count + (step == 0 ? placeOf(start) : 0)) % deliveriesIn(index);
      if (visit(deliveries[place], deliveryIdOf(index, place))) return deliveryIdOf(index, place);
    }
  }
  return 0;
}

DeliveryId Deliveries::addTable(StorageUse& use) const {
  uint32_t index = 0;
  while (table(index)) index++;
  if (index == kDeliveryTables) {
    throw Error(fault::kFull,
                "a channel's receivers cannot hold more than 87,376 messages at once");
  }
  const Block block = use.allocate(deliveriesIn(index) * sizeof(Delivery));
  for (uint32_t place = 0; place < deliveriesIn(index); place++) {
    Delivery& delivery = reinterpret_cast<Delivery*>(block.bytes)[place];
    delivery.state.stage(0);
    delivery.segment.stage(0);
  }
  if (!cell_.deliveryTables[index].cas(0, block.id)) use.free(block.id);
  return deliveryIdOf(index, 0);
}

DeliveryId Deliveries::claim(StorageUse& use, MemberId holder) const {
  const auto take = [&](Delivery& delivery, DeliveryId) {
    const uint64_t state = delivery.state.load();
    return node::isFree(state) && delivery.state.cas(state, Delivery::takenFor(state, holder, 1));
  };
  // A thread that holds one message at a time keeps to one cache line.
  const DeliveryId usual = deliveryIdOf(0, slotIndex(holder) % deliveriesIn(0));
  if (areUsed() && take(at(usual), usual)) return usual;
  for (DeliveryId start = cell_.lastDelivery.load();; start = addTable(use)) {
    if (const DeliveryId id = find(start, take)) {
      cell_.lastDelivery.stage(id);
      return id;
    }
  }
}

void Deliveries::settleHead(StorageUse&) const {
  const uint64_t head = cell_.head.load();
  if (head == positionIn(head)) return;
  Delivery& delivery = at(static_cast<DeliveryId>(head - positionIn(head)));
  for (;;) {
    const uint64_t state = delivery.state.load();
    // The delivery is not used again until the id has been cleared, so this state is the winner's.
    if (cell_.head.load() != head) return;
    if (Delivery::isHeld(state) || delivery.state.cas(state, state | node::kPublished)) break;
  }
  cell_.head.cas(head, positionIn(head));
}

bool Deliveries::refersTo(BlockId segment, DeliveryId near) const {
  return find(near, [&](Delivery& delivery, DeliveryId) {
    return !node::isFree(delivery.state.load()) && delivery.segment.load() == segment;
  });
}

bool Deliveries::isAnyHeld(MemberId except) const {
  return find(cell_.lastDelivery.load(), [&](Delivery& delivery, DeliveryId) {
    const uint64_t state = delivery.state.load();
    return Delivery::isHeld(state) && node::owner(state) != except;
  });
}

std::vector<Deliveries::Orphan> Deliveries::orphans(DeliveryId start, size_t most) const {
  std::map<MemberId, bool> isAlive;  // asking may be a system call
  std::vector<Orphan> found;
  const uint64_t head = cell_.head.load();
  find(start, [&](Delivery& delivery, DeliveryId id) {
    const uint64_t state = delivery.state.load();
    if (node::isFree(state)) return false;
    const auto [holder, isNew] = isAlive.try_emplace(node::owner(state));
    if (isNew) holder->second = holder->first != kNobody && space_.isAlive(holder->first);
    if (!holder->second)
      found.push_back({id, state, messagesBetween(delivery.position.load(), head)});
    return found.size() == most;
  });
  return found;
}

// A sweep can have no StorageUse. So it swaps only a state that it read while the channel was
// present, which a table that has since been freed and used again does not hold.
void Deliveries::sweep(uint32_t slot) const {
  find(0, [&](Delivery& delivery, DeliveryId) {
    for (;;) {
      const uint64_t state = delivery.state.load();
      if (node::isFree(state) || slotIndex(node::owner(state)) != slot) return false;
      if (cell_.isRemoved()) return true;
      delivery.state.cas(state, (state & ~node::kOwner) | kNobody);
    }
  });
}

uint32_t Deliveries::count(uint64_t bits) const {
  uint32_t found = 0;
  find(0, [&](Delivery& delivery, DeliveryId) {
    found += (delivery.state.load() & bits) != 0;
    return false;
  });
  return found;
}

void Deliveries::list(std::vector<BlockId>& out) const {
  for (const Shared<BlockId>& id : cell_.deliveryTables) out.push_back(id.load());
  find(0, [&](Delivery& delivery, DeliveryId) {
    if (!node::isFree(delivery.state.load())) out.push_back(delivery.segment.load());
    return false;
  });
}

}  // namespace shmsync
