#include "storage.h"

#include <algorithm>
#include <exception>
#include <map>

namespace shmsync {
namespace {

// Room that storage leaves for records: one for each member that a space can have.
constexpr uint64_t kLockReserve = kSlots * sizeof(Record);
constexpr uint64_t kLargestBlock = 32ull << 30;

// A slot's `storageUse` is the link of the object's cell. Once the scope allocates, this bit is
// added, and the serial of the last transaction before it did.
constexpr uint64_t kAllocating = 1ull << 63;
constexpr Link objectOf(uint64_t use) { return static_cast<Link>(use); }

constexpr Row rowOf(BlockId id) { return static_cast<Row>(id); }
constexpr uint32_t serialOf(uint64_t idOrUse) { return idOrUse >> 32 & Word::kSerialMask; }
constexpr BlockId blockIdOf(Row row, uint32_t serial) { return uint64_t{serial} << 32 | row; }

uint32_t lastSlotWithLog(Space& space) {
  return std::min(space.header().lastSlotWithLog.load(), kSlots - 1);
}

void freeBlock(Space& space, uint32_t slot, StorageCell& cell, BlockId id) {
  Transaction::run(space, slot, [&](Transaction& transaction) {
    const bool exists = findBlock(space, cell, id).has_value();
    if (exists) Extents(space, transaction).release(cell, rowOf(id));
    return exists;
  });
}

// Growth takes three steps, so that a death between any two wastes nothing. The plan is posted in
// the books; one compare-and-swap of `top` takes the blocks and sets kGrowing; and a transaction
// enters them. Anybody may take the next step. A plan is void once the heap has passed its start.
void finishGrowth(Space& space, uint32_t slot, uint64_t top) {
  Header& header = space.header();
  const Growth growth = Growth::unpack(header.storage.growth.load());
  if (header.top.load() != top) return;
  if (growth.blocks == 0 || growth.end() > heapEnd(top)) throwDamagedStorage();
  const uint64_t end = Transaction::run(space, slot, [&](Transaction& transaction) {
    Extents(space, transaction).add(growth);
    return transaction.get(header.storage.end);
  });
  if (header.top.cas(top, top & ~Header::kGrowing) && end != growth.end()) throwDamagedStorage();
}

void startGrowth(Space& space, uint64_t top, const Growth& plan) {
  Header& header = space.header();
  space.makeRoom(top, plan.blocks * kBlockSize + kLockReserve);
  const uint64_t posted = header.storage.growth.load();
  if (header.top.load() != top) return;
  if (Growth::unpack(posted).start != plan.start) header.storage.growth.cas(posted, plan.pack());

  const Growth agreed = Growth::unpack(header.storage.growth.load());
  if (agreed.start != plan.start) return;
  space.bytes(agreed.start * kBlockSize, agreed.blocks * kBlockSize);
  header.top.cas(top, (top + agreed.blocks) | Header::kGrowing);
}

bool isInUse(Space& space, Link object, uint32_t exceptBy = 0) {
  for (uint32_t slot = 1; slot <= lastSlotWithLog(space); slot++) {
    if (slot != exceptBy && objectOf(space.slot(slot).storageUse.load()) == object) return true;
  }
  return false;
}

void freeAllBlocks(Space& space, uint32_t slot, StorageCell& cell) {
  const auto freeFirst = [&](Transaction& transaction) {
    const auto first = static_cast<Row>(transaction.get(cell.firstExtent));
    if (first != 0) Extents(space, transaction).release(cell, first);
    return first != 0;
  };
  while (Transaction::run(space, slot, freeFirst)) {
  }
}

// Whether the scope that allocated the block is still open, and so may yet commit it.
bool isPrivate(Space& space, Link object, BlockId id) {
  const auto maker = static_cast<uint32_t>(Extent::find(space, rowOf(id))->seal.load() % kSlots);
  const uint64_t use = space.slot(maker).storageUse.load();
  const auto sinceScopeBegan = [&](uint32_t serial) {
    return (serial - serialOf(use)) & Word::kSerialMask;
  };
  return objectOf(use) == object && (use & kAllocating) && serialOf(id) != serialOf(use) &&
         sinceScopeBegan(serialOf(id)) <= sinceScopeBegan(Transaction::lastSerial(space));
}

// The order matters: a block that existed first, and was not private next, and is unlisted after
// that, has been unlinked or forsaken for good. False if some block could not be judged yet.
bool freeUnlisted(Space& space, uint32_t slot, Link object, std::vector<BlockId>& blocks) {
  StorageCell& cell = space.block<StorageCell>(object);
  if (cell.isRemoved()) {
    if (isInUse(space, object)) return false;
    freeAllBlocks(space, slot, cell);
    return true;
  }
  const size_t spared =
      std::erase_if(blocks, [&](BlockId id) { return isPrivate(space, object, id); });
  std::vector<BlockId> listed;
  if (!space.recovery().listBlocks(space, cell.kind.load(), space.refOf(object), listed)) {
    return false;
  }
  std::sort(listed.begin(), listed.end());
  for (const BlockId id : blocks) {
    if (!std::binary_search(listed.begin(), listed.end(), id)) freeBlock(space, slot, cell, id);
  }
  return spared == 0;
}

// Looks through all storage for leaks, if one has been suspected since the last complete look.
void collectLeaks(Space& space, uint32_t slot) {
  StorageBooks& books = space.header().storage;
  const uint64_t suspected = books.leaksSuspected.load();
  if (suspected == books.leaksCollected.load()) return;

  Transaction::finishLast(space);
  std::map<Link, std::vector<BlockId>> blocksByObject;
  const uint64_t rows = books.rowsUsed.load();
  for (Row row = 1; row <= rows; row++) {
    const Extent* const extent = Extent::find(space, row);
    if (!extent) break;
    const uint64_t owner = extent->owner.bits.load();
    if (const auto object = static_cast<Link>(Word::valueOf(owner))) {
      blocksByObject[object].push_back(blockIdOf(row, Word::serialOf(owner)));
    }
  }
  bool isComplete = true;
  for (auto& [object, blocks] : blocksByObject) {
    try {
      isComplete &= freeUnlisted(space, slot, object, blocks);
    } catch (const Error&) {
      isComplete = false;  // damage to one object is for its own users to hear of
    }
  }
  if (isComplete) books.leaksCollected.store(suspected);
}

// For a slot that the caller has reserved, whose last member has therefore gone.
void endUseOfDead(Space& space, uint32_t slot) {
  if (space.slot(slot).storageUse.load() == 0) return;
  space.header().storage.leaksSuspected.add(1);
  space.slot(slot).storageUse.store(0);
}

// A dead member's slot is swept only when it is next taken, which may be never.
void endUsesOfDead(Space& space) {
  for (uint32_t slot = 1; slot <= lastSlotWithLog(space); slot++) {
    if (space.slot(slot).storageUse.load() == 0 || !space.reserveSlot(slot)) continue;
    endUseOfDead(space, slot);
    space.releaseSlot(slot);
  }
}

}  // namespace

std::optional<Block> findBlock(Space& space, const StorageCell& cell, BlockId id) {
  const Extent* const extent = Extent::find(space, rowOf(id));
  const uint64_t owner = Word::pack(space.linkOf(&cell), serialOf(id));
  if (!extent || extent->owner.bits.load() != owner) return std::nullopt;
  const uint64_t start = extent->start.load();
  const uint64_t blocks = extent->blocks.load();
  const uint64_t seal = extent->seal.load();
  if (extent->owner.bits.load() != owner) return std::nullopt;
  Extent::checkSeal(seal, start, blocks);
  const uint64_t size = blocks * kBlockSize;
  return Block{id, static_cast<Link>(start), size, space.bytes(start * kBlockSize, size)};
}

void StorageUse::leaveAndThrow() {
  mark().store(0);
  throwRemovedObject();
}

// A deleter frees only the blocks that the object had by then.
void StorageUse::notePossibleLeak() {
  if (std::uncaught_exceptions() > 0 || cell_.isRemoved())
    space_.header().storage.leaksSuspected.add(1);
}

Block StorageUse::allocate(uint64_t size) {
  if (size > kLargestBlock) throw Error(fault::kFull, "nothing in it can be larger than 32 GiB");
  const auto blocks = static_cast<uint32_t>(std::max<uint64_t>(blocksFor(size), 1));
  for (bool hasCollected = false;;) {
    if (!hasAllocated_) {
      mark().stage(kAllocating | blockIdOf(space_.linkOf(&cell_), Transaction::lastSerial(space_)));
    }
    const uint64_t top = space_.header().top.load();
    Growth plan{};
    const BlockId id = Transaction::run(space_, slot_, [&](Transaction& transaction) -> BlockId {
      Extents extents(space_, transaction);
      const Row row = extents.take(cell_, blocks, slot_);
      if (row != 0) return blockIdOf(row, transaction.serial());
      plan = extents.planGrowth(blocks, static_cast<Link>(heapEnd(top)));
      return 0;
    });

    if (id != 0) {
      hasAllocated_ = true;
      if (const std::optional<Block> block = findBlock(space_, cell_, id)) return *block;
      throwDamagedStorage();
    } else if (top & Header::kGrowing) {
      finishGrowth(space_, slot_, top);
    } else if (!std::exchange(hasCollected, true)) {
      endUsesOfDead(space_);
      collectLeaks(space_, slot_);
    } else {
      startGrowth(space_, top, plan);
    }
  }
}

std::optional<Block> StorageUse::tryAllocate(uint64_t size) {
  try {
    return allocate(size);
  } catch (const Error& error) {
    if (!error.is(fault::kFull)) throw;
    return std::nullopt;
  }
}

void StorageUse::free(BlockId id) { freeBlock(space_, slot_, cell_, id); }

void freeStorage(Space& space, uint32_t slot, StorageCell& cell) {
  if (isInUse(space, space.linkOf(&cell), slot)) {
    space.header().storage.leaksSuspected.add(1);
  } else {
    freeAllBlocks(space, slot, cell);
  }
}

bool isLeakSuspected(Space& space) {
  const StorageBooks& books = space.header().storage;
  return books.leaksCollected.load() != books.leaksSuspected.load();
}

void sweepStorage(Space& space, uint32_t slot) {
  endUseOfDead(space, slot);
  try {
    Transaction::finishLast(space);
    endUsesOfDead(space);
    collectLeaks(space, slot);
  } catch (const Error&) {
    // The locks can do without the storage, whose own users will meet the same damage.
  }
}

}  // namespace shmsync
