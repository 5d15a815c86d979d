// Bulk storage: the blocks in which channels, values and maps keep their contents. Unlike the rest
// of the heap, it can be freed. Nobody waits here, and a death at any point loses nothing.
//
// 1. A block belongs to one object from allocate() to free().
// 2. A new block is private to the StorageUse that allocated it. Before that scope ends, either
//    commit it, with one write that makes the kind's listBlocks() report it, or free it. If the
//    member dies or the scope ends by an exception, unlisted blocks are freed later.
// 3. To drop a block, unlink it with one write and then free it, in one scope. From the unlink
//    on, it is as good as free: copy out of it first, and never link it again.
// 4. A reader may read a block that is freed meanwhile. The memory stays mapped but may hold any
//    bytes. So bound every offset, copy, and only then check that the pointer to the block is
//    unchanged and that the cell is present.
// 5. Write to a block only inside a StorageUse, and only if no other thread can free it meanwhile.
//
// Allocations share one commit word, so a kind should take segments and divide them itself.
#pragma once

#include <optional>

#include "extents.h"
#include "member.h"

namespace shmsync {

// Names one allocation: its row, under the serial of the transaction that made it. Zero is none. It
// leaves the top four bits clear, and is safe to compare-and-swap because it does not come back.
using BlockId = uint64_t;

struct Block {
  BlockId id;
  Link link;
  uint64_t size;     // as asked, rounded up to kBlockSize
  std::byte* bytes;  // not zeroed
};

// Nothing if the block has been freed, or is another object's. Writes nothing.
std::optional<Block> findBlock(Space& space, const StorageCell& cell, BlockId id);

// The bytes in the blocks of all objects.
inline uint64_t storedBytes(Space& space) {
  return space.header().storage.storedBlocks.load() * kBlockSize;
}

// Surrounds every write to an object's blocks and every change in which blocks it refers to. It
// lasts for no more than one native call, and a member has one at a time. Meanwhile, deleting the
// object does not free its blocks.
class StorageUse {
 public:
  // Throws if the object has been deleted.
  StorageUse(Member& member, StorageCell& cell)
      : space_(member.space()), cell_(cell), slot_(slotIndex(member.id())) {
    Transaction::prepare(space_, slot_);
    mark().store(space_.linkOf(&cell));
    if (cell.isRemoved()) [[unlikely]]
      leaveAndThrow();
  }
  ~StorageUse() {
    if (hasAllocated_) notePossibleLeak();
    mark().stage(0);
  }
  StorageUse(const StorageUse&) = delete;
  StorageUse& operator=(const StorageUse&) = delete;

  // Throws fault::kFull, with nothing changed, unless it fits beside a reserve for locks.
  Block allocate(uint64_t size);
  // Nothing in place of fault::kFull.
  std::optional<Block> tryAllocate(uint64_t size);
  // Needs no room. Does nothing if the block is already free, so racers may both call it.
  void free(BlockId id);

 private:
  Shared<uint64_t>& mark() const { return space_.slot(slot_).storageUse; }
  [[noreturn]] void leaveAndThrow();
  void notePossibleLeak();

  Space& space_;
  StorageCell& cell_;
  const uint32_t slot_;
  bool hasAllocated_ = false;
};

// In the calls below, `slot` is one that the caller has, or has reserved.

// Frees every block of an object that has been deleted. If another member is still writing to them,
// that is left for a later sweep or allocation.
void freeStorage(Space& space, uint32_t slot, StorageCell& cell);
bool isLeakSuspected(Space& space);
// Frees what the slot's last member, or any other, left unlisted by dying inside a StorageUse.
void sweepStorage(Space& space, uint32_t slot);

}  // namespace shmsync
