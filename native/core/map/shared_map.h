// A hash map with expiry and eviction, which no kill can tear and whose readers never wait.
//
// SHAPE. A key's hash picks one of up to 16 shards. A shard has a latch for its writers, a log and
// an index. The log (log.h) is a list of segments, and a segment is a block of entries, each a key,
// a value, a deadline and a version. The index (index.h) is a directory of tables of 64-bit slots,
// and a slot holds part of the hash and the address of an entry. An entry is in the map exactly
// while a slot points to it.
//
// WRITES (writer.h) hold the latch, and only inside one native call. Each takes effect in one
// store:
//
//   set, move   append the entry where no slot points, then store the slot
//   delete      store the slot
//   increment   store the number in its entry; expire stores the deadline likewise
//   grow        build new tables and a new directory where nobody looks, then store `root`
//   clear       store `root`, one shard after another
//
// READS (reader.h, lookup.h) take no latch. They note the shard's `root` and `epoch`, and believe
// what they have read only if both are unchanged afterwards. That is enough because the index's
// blocks are unlinked only by a store to `root`, and `epoch` moves after a segment's last slot has
// gone and before the segment is unlinked. A read starts again only if a writer has made progress,
// so a stopped writer cannot hold it up. Slots never move within a table, so a probe or a scan
// cannot miss a key that stays.
//
// STAMPS let JavaScript's load() skip the native call. A key's stamp is odd while any store above
// is being made for that key, and has moved on afterwards. So a value that was read after an even
// stamp is current for as long as the stamp is the same.
//
// DEATH (held_shard.h). The truth is the index, the entries and the list of segments, which are
// whole after every store. All counts are derived from them. The shard's `version` is odd while its
// latch is held, so a taker that finds it odd follows a writer that died or threw, and counts
// again. Blocks that the writer had allocated but not linked, or unlinked but not freed, are the
// allocator's to find, through listBlocks().
//
// ROOM (budget.h, cleaner.h). Entries may cost 7/8 of maxBytes, and the rest is for dead entries
// and the unused ends of segments. The cleaner works on one segment at a time. It drops the expired
// entries, or moves the live ones out so that the segment can be freed. To evict it moves only
// those that have been read, as S3-FIFO does. Each new segment earns a few such steps, which later
// writes take one each. A write that still lacks room releases its latch and cleans whichever shard
// has some, so no thread ever holds two latches.
//
// getOrCompute stores a placeholder, which every read takes for no entry. Any other write to the
// key replaces or removes it, and the result is stored only over that same placeholder.
//
// TIME is the caller's Date.now(). The core reads no wall clock.
#pragma once

#include <vector>

#include "layout.h"

namespace shmsync::map {

// The calls on a map as a whole.
class SharedMap {
 public:
  struct Totals {
    uint64_t entries = 0;
    uint64_t bytes = 0;
    uint64_t storedBytes = 0;
    uint64_t evictions = 0;
  };

  // Changes nothing. A dead writer's last entry may be miscounted until its shard is repaired.
  static Totals totals(Space& space, Ref ref);
  // The number of entries, after repairing the shards of dead writers.
  static uint64_t size(Member& member, Ref ref);
  // The members that are in the middle of a write.
  static std::vector<MemberId> writers(Space& space, Ref ref);

  static void sweep(Member& by, Ref ref, uint32_t slot);
  static bool listBlocks(Space& space, Ref ref, std::vector<BlockId>& out);
  static void settingsChanged(Member& member, Ref ref);
  static bool isBusy(Member& member, Ref ref);
};

inline constexpr KindTraits kSharedMapTraits = {
    .kind = Kind::kSharedMap,
    .cellSize = fixedSize<sizeof(MapCell)>,
    .sweepCell = SharedMap::sweep,
    .listBlocks = SharedMap::listBlocks,
    .hasSettings = true,
    .settingsChanged = SharedMap::settingsChanged,
    .isBusy = SharedMap::isBusy,
};

}  // namespace shmsync::map
