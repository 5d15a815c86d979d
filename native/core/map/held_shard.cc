#include "held_shard.h"

#include <vector>

namespace shmsync::map {

void throwCorrupt() { throw Error(fault::kDamaged, "a map in it is corrupt"); }

void ShardLatch::releaseAndWake() noexcept {
  try {
    Mutex latch(map_.member, latchRef(map_.ref, shard_));
    latch.markRecovered();
    latch.unlock(false);
  } catch (const Error&) {
    // Only a damaged list of waiters throws, and those waiters report it when they patrol.
  }
}

void HeldShard::unlink(const Position& position, Hash hash, uint64_t mark) {
  commit(hash, [&] { Index::setSlot(position, slot::of(hash.tag(), mark)); });
  count(position.entry, {});
  if (Index::isSparse(position.table)) index().rebuild(hash);
}

template <class Visit>
void HeldShard::forEachStamp(Visit visit) {
  const uint32_t step = shardCount(map().seed.load());
  for (uint32_t i = number_; i < kStamps; i += step) visit(map().stamps[i]);
}

// With no index, a repair frees every segment, and ends the stamps' odd spell.
void HeldShard::clear() {
  forEachStamp([](Shared<uint32_t>& stamp) { adjust(stamp, 1); });
  index().clear();
  repair();
}

void HeldShard::repair() {
  std::vector<Log::Tally> tallies(log().list().size());
  uint64_t bytes = 0;
  uint32_t entries = 0;
  const uint64_t indexBytes = index().recount([&](const Entry& entry) {
    const uint32_t row = entry.row();
    if (row >= tallies.size()) throwCorrupt();
    tallies[row].live += entry.shape.entryBytes();
    tallies[row].earliest = std::min(tallies[row].earliest, entry.head->deadline.load());
    bytes += costOf(entry.shape);
    entries += !entry.shape.isPlaceholder();
  });
  shard().bytes.stage(bytes);
  shard().entries.stage(entries);
  shard().storedBytes.stage(indexBytes + log().recount(tallies));
  forEachStamp([](Shared<uint32_t>& stamp) {
    if (stamp.load() % 2 != 0) adjust(stamp, 1);
  });
}

}  // namespace shmsync::map
