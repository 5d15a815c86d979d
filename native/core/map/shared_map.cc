#include "shared_map.h"

#include "../primitives/keyed_mutex.h"
#include "budget.h"
#include "held_shard.h"

namespace shmsync::map {
namespace {

// The index's blocks are unlinked only by a store to `root`, and the list's by one to `segments`.
bool listShard(Space& space, const Shard& shard, std::vector<BlockId>& out) {
  const Pointer root{shard.root.load()};
  const Pointer segments{shard.segments.load()};
  const auto isCurrent = [&] {
    return shard.root.load() == root.bits && shard.segments.load() == segments.bits;
  };
  if (root.link() != 0) {
    out.push_back(idAt(space, root.link()));
    Directory(space, root).forEach([&](Pointer table) {
      if (isCurrent()) out.push_back(idAt(space, table.link()));
    });
  }
  if (segments.link() != 0) out.push_back(idAt(space, segments.link()));
  for (const Segment& segment : Log::listAt(space, segments)) {
    if (const BlockId id = segment.id.load()) out.push_back(id);
  }
  return isCurrent();
}

}  // namespace

SharedMap::Totals SharedMap::totals(Space& space, Ref ref) {
  Totals totals;
  totals.storedBytes = space.cell<MapCell>(ref).storedBytes();
  for (const Shard& shard : space.cell<MapCell>(ref).shards) {
    totals.entries += shard.entries.load();
    totals.bytes += shard.bytes.load();
    totals.evictions += shard.evictions.load();
  }
  return totals;
}

uint64_t SharedMap::size(Member& member, Ref ref) {
  const MapUse use(member, ref);
  use.cell.checkPresent();
  for (uint32_t i = 0; i < kMaxShards; i++) {
    if (use.cell.shards[i].version.load() % 2 == 0) continue;
    Mutex(member, latchRef(ref, i)).repair();
    if (ShardLatch::tryTakeOutOfTurn(use, i)) HeldShard(use, i).finish();
  }
  return totals(member.space(), ref).entries;
}

std::vector<MemberId> SharedMap::writers(Space& space, Ref ref) {
  std::vector<MemberId> members;
  for (const Shard& shard : space.cell<MapCell>(ref).shards) {
    const uint32_t state = shard.latch.word.load();
    if (state & Mutex::kLocked) members.push_back(Mutex::ownerOf(state));
  }
  return members;
}

void SharedMap::sweep(Member& by, Ref ref, uint32_t slot) {
  for (uint32_t i = 0; i < kMaxShards; i++) Mutex::sweep(by, latchRef(ref, i), slot);
}

bool SharedMap::listBlocks(Space& space, Ref ref, std::vector<BlockId>& out) {
  constexpr int kTries = 16;
  for (const Shard& shard : space.cell<MapCell>(ref).shards) {
    for (int tries = 1; !listShard(space, shard, out); tries++) {
      if (tries == kTries) return false;
    }
  }
  return true;
}

void SharedMap::settingsChanged(Member& member, Ref ref) {
  Budget(member.space().cell<MapCell>(ref)).withdrawCredit();
}

bool SharedMap::isBusy(Member& member, Ref ref) {
  for (uint32_t i = 0; i < kMaxShards; i++) {
    const WaitList waiters(member, listIdOf(latchRef(ref, i), Role::kLock));
    waiters.reapDead([](const RecordSnapshot&) { return true; });
    if (waiters.oldest([](const RecordSnapshot&) { return true; })) return true;
  }
  return KeyedMutex::hasBusyKey(member, ref);
}

}  // namespace shmsync::map
