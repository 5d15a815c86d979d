#include "shared_value.h"

#include <algorithm>

namespace shmsync {
namespace {

// A spare buffer up to this size is kept, so that small stores do not use the allocator.
constexpr uint64_t kKeptSpare = 4 << 10;

uint32_t bufferOf(uint64_t current) { return (current & 3) % kValueBuffers; }
uint64_t millisecondsNow() { return static_cast<uint64_t>(os::now() / kMillisecond); }

}  // namespace

uint64_t SharedValue::load(Transfer& transfer) const {
  for (;;) {
    const uint64_t before = current();
    const ValueBuffer& buffer = cell_.buffers[bufferOf(before)];
    const std::optional<Block> block = findBlock(member().space(), cell_, buffer.block.peek());
    const uint64_t content = buffer.content.peek();
    const auto length = static_cast<uint32_t>(content);
    // Nobody can have made 2^51 stores, and JavaScript could not count them exactly.
    const bool isSound = block && length <= block->size && before >> 53 == 0;
    if (isSound) {
      copyOut(transfer.incoming(static_cast<uint8_t>(content >> 32), length), block->bytes, length);
    }
    if (current() != before) continue;
    cell_.checkPresent();
    if (!isSound) throw Error(fault::kDamaged, "a value in it is corrupt");
    return before;
  }
}

bool SharedValue::isSpare(uint32_t index) const { return bufferOf(current()) != index; }

void SharedValue::fill(StorageUse& use, ValueBuffer& buffer, const Payload& value) {
  std::optional<Block> block = findBlock(member().space(), cell_, buffer.block.load());
  if (!block || block->size < value.length || block->size > kKeptSpare) {
    use.free(buffer.block.exchange(0));
    block = use.allocate(std::max<uint64_t>(value.length, kBlockSize));
    buffer.block.store(block->id);
  }
  copyIn(block->bytes, value.bytes, value.length);
  buffer.content.stage(uint64_t{value.tag} << 32 | value.length);
}

void SharedValue::freeLargeSpares(StorageUse& use) {
  for (uint32_t index = 0; index < kValueBuffers; index++) {
    ValueBuffer& buffer = cell_.buffers[index];
    const auto isLargeSpare = [&] {
      if (!isSpare(index)) return false;
      const std::optional<Block> block = findBlock(member().space(), cell_, buffer.block.load());
      return block && block->size > kKeptSpare;
    };
    if (!isLargeSpare() || !buffer.writer.tryTake(member())) continue;
    const Latch::Release release(buffer.writer);
    if (isLargeSpare()) use.free(buffer.block.exchange(0));
  }
}

Status SharedValue::storeIn(StorageUse& use, uint32_t index, const Payload& value,
                            uint64_t expectedStores) {
  ValueBuffer& buffer = cell_.buffers[index];
  if (!isSpare(index) || !buffer.writer.tryTake(member())) return Status::kPending;
  const Latch::Release release(buffer.writer);
  // Only the holder of a buffer's latch can make it current, so this second look settles it.
  if (!isSpare(index)) return Status::kPending;
  fill(use, buffer, value);
  for (;;) {
    const uint64_t before = current();
    const uint64_t stores = before >> kStoresShift;
    if (expectedStores != kAnyStores && stores != expectedStores) return Status::kConflict;
    if (cell_.current.cas(before, (stores + 1) << kStoresShift | index)) return Status::kDone;
  }
}

Status SharedValue::tryStore(const Payload& value, uint64_t expectedStores) {
  if (expectedStores != kAnyStores && stores() != expectedStores) return Status::kConflict;
  if (!admits(member().id())) return Status::kPending;
  Status status = Status::kPending;
  {
    StorageUse use(member(), cell_);
    for (uint32_t index = 0; index < kValueBuffers && status == Status::kPending; index++) {
      status = storeIn(use, index, value, expectedStores);
    }
    freeLargeSpares(use);
  }
  dispatch();
  return status;
}

void SharedValue::restore(const Payload& value, uint64_t stores) {
  StorageUse use(member(), cell_);
  fill(use, cell_.buffers[0], value);
  cell_.current.store(stores << kStoresShift);
}

MemberId SharedValue::holderOf(uint64_t reservation) {
  const bool stands = reservation != 0 && reservation >> kMemberIdBits > millisecondsNow();
  return stands ? static_cast<MemberId>(reservation & kMemberIdMask) : 0;
}

bool SharedValue::admits(MemberId writer) const {
  const MemberId holder = holderOf(cell_.reservation.load());
  return holder == 0 || holder == writer;
}

void SharedValue::unreserve() {
  const uint64_t reservation = cell_.reservation.load();
  if ((reservation & kMemberIdMask) == member().id()) cell_.reservation.cas(reservation, 0);
  dispatch();
}

void SharedValue::dispatch() {
  const auto isReady = [&](uint32_t index) {
    return isSpare(index) && cell_.buffers[index].writer.isFree();
  };
  writers_.offerFront([&](const RecordSnapshot& writer) {
    return admits(writer.owner()) && (isReady(0) || isReady(1) || isReady(2));
  });
  // The holder of the reservation must not wait behind those that are waiting for it.
  if (const MemberId holder = holderOf(cell_.reservation.load())) {
    writers_.offerEach([&](const RecordSnapshot& writer) {
      return writer.owner() == holder && (isReady(0) || isReady(1) || isReady(2));
    });
  }

  const auto isBehind = [&](const RecordSnapshot& watcher) {
    return watcher.amount != static_cast<uint32_t>(stores());
  };
  watchers_.offerEach(isBehind);
  watchers_.offerFront(isBehind);  // skips one that has not answered, so that the rest can doze
}

void SharedValue::repair() {
  cell_.checkPresent();
  Space& space = member().space();
  for (ValueBuffer& buffer : cell_.buffers) buffer.writer.repair(space);
  const uint64_t reservation = cell_.reservation.load();
  const MemberId holder = holderOf(reservation);
  if (holder != 0 && !space.isAlive(holder)) cell_.reservation.cas(reservation, 0);
}

void SharedValue::sweep(Member& by, Ref ref, uint32_t slot) {
  ValueCell& cell = by.space().cell<ValueCell>(ref);
  for (ValueBuffer& buffer : cell.buffers) buffer.writer.sweep(slot);
  const uint64_t reservation = cell.reservation.load();
  if (slotIndex(reservation & kMemberIdMask) == slot) cell.reservation.cas(reservation, 0);
}

bool SharedValue::listBlocks(Space& space, Ref ref, std::vector<BlockId>& out) {
  for (ValueBuffer& buffer : space.cell<ValueCell>(ref).buffers) out.push_back(buffer.block.load());
  return true;
}

Status StoreWait::attempt() { return value_.tryStore(transfer_.outgoing(), expectedStores_); }

Status ReserveWait::attempt() {
  Shared<uint64_t>& reservation = value_.cell_.reservation;
  for (;;) {
    const uint64_t before = reservation.load();
    const MemberId holder = SharedValue::holderOf(before);
    if (holder != member().id() && (holder != 0 || countStarvingAhead() > 0)) {
      return Status::kPending;
    }
    const uint64_t end = millisecondsNow() + static_cast<uint64_t>(duration_ / kMillisecond) + 1;
    if (reservation.cas(before, end << kMemberIdBits | member().id())) return Status::kDone;
  }
}

}  // namespace shmsync
