// The blocks of one shard, for the holder of its latch.
#pragma once

#include "layout.h"

namespace shmsync::map {

struct Blocks {
  Blocks(Member& member, MapCell& itsMap, Shard& itsShard)
      : space(member.space()), map(itsMap), shard(itsShard), use(member, itsMap) {}

  static uint64_t rounded(uint64_t size) { return blocksFor(size) * kBlockSize; }

  // Nothing if the file system or the space is full.
  std::optional<Block> allocate(uint64_t size) {
    const std::optional<Block> block = use.tryAllocate(size);
    if (block) adjust(shard.storedBytes, static_cast<int64_t>(rounded(size)));
    return block;
  }

  // The same, for a block that begins with its own id.
  std::optional<Block> allocateWithId(uint64_t size) {
    const std::optional<Block> block = allocate(size);
    if (block) reinterpret_cast<Shared<BlockId>*>(block->bytes)->stage(block->id);
    return block;
  }

  void free(BlockId id, uint64_t size) {
    use.free(id);
    adjust(shard.storedBytes, -static_cast<int64_t>(rounded(size)));
  }

  Space& space;
  MapCell& map;
  Shard& shard;
  StorageUse use;
};

}  // namespace shmsync::map
