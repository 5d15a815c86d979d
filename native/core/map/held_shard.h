// A shard whose latch this thread holds, and the changes that keep its index, log and counts in
// step.
#pragma once

#include "index.h"
#include "log.h"

namespace shmsync::map {

// A map, as one call of one member sees it.
struct MapUse {
  MapUse(Member& itsMember, Ref itsRef)
      : member(itsMember), ref(itsRef), cell(member.space().cell<MapCell>(ref)) {}

  Member& member;
  const Ref ref;
  MapCell& cell;
};

// The latch is a Mutex, for its fairness and its way with dead holders. That it is abandoned says
// nothing that the shard's version does not.
class ShardLatch {
 public:
  static bool tryTake(const MapUse& map, uint32_t shard) {
    Shared<uint32_t>& word = map.cell.shards[shard].latch.word;
    const uint32_t state = word.load();
    return !(state & (Mutex::kLocked | Mutex::kStarving)) &&
           word.cas(state, (state & kQueued) | holdBy(map.member));
  }

  // Goes ahead of overdue waiters too, since the dead holder's own record may be one.
  static bool tryTakeOutOfTurn(const MapUse& map, uint32_t shard) {
    Shared<uint32_t>& word = map.cell.shards[shard].latch.word;
    const uint32_t state = word.load();
    return !(state & Mutex::kLocked) && word.cas(state, state | holdBy(map.member));
  }

  // Takes over a latch that has just been taken.
  ShardLatch(const MapUse& map, uint32_t shard) : map_(map), shard_(shard) {}
  ShardLatch(const ShardLatch&) = delete;
  ~ShardLatch() {
    Shared<uint32_t>& word = map_.cell.shards[shard_].latch.word;
    const uint32_t flags = word.load() & kQueued;
    const bool wakesNobody = flags == 0 || flags == kQueued;
    if (!wakesNobody || !word.cas(flags | holdBy(map_.member), flags)) releaseAndWake();
  }

 private:
  static constexpr uint32_t kQueued = Mutex::kWaiters | Mutex::kWoken;
  static uint32_t holdBy(const Member& member) {
    return Mutex::kLocked | member.id() << Mutex::kOwnerShift;
  }
  void releaseAndWake() noexcept;

  const MapUse& map_;
  const uint32_t shard_;
};

class HeldShard {
 public:
  // The caller has just taken the latch, and this releases it. Unless finish() has been called by
  // then, the next holder repairs the shard.
  HeldShard(const MapUse& map, uint32_t number)
      : latch_(map, number),
        blocks_(map.member, map.cell, map.cell.shards[number]),
        number_(number) {
    const uint64_t before = shard().version.load();
    shard().version.stage((before + 1) | 1);
    if (before % 2 != 0) [[unlikely]]
      repair();
  }
  void finish() { adjust(shard().version, 1); }

  Space& space() const { return blocks_.space; }
  MapCell& map() const { return blocks_.map; }
  Shard& shard() const { return blocks_.shard; }
  Index index() { return Index(blocks_); }
  Log log() { return Log(blocks_); }
  // The version for the one new entry that a hold may make. It is odd, so it is never 0.
  uint64_t version() const { return shard().version.load() & UINT64_MAX >> kRowBits; }

  // Makes a store that readers of that key can see, with its stamp odd.
  template <class Store>
  void commit(Hash hash, Store store) {
    Shared<uint32_t>& stamp = map().stamps[hash.stamp()];
    const uint32_t before = stamp.load();
    stamp.stage(before + 1);
    store();
    stamp.stage(before + 2);
  }

  // Points the key's slot at an entry that has just been appended. The caller frees the segment of
  // the entry that was there, if it is empty now.
  void link(const Position& position, Hash hash, const Entry& entry) {
    commit(hash, [&] { Index::setSlot(position, slot::of(hash.tag(), entry.offset / 8)); });
    count(position.entry, entry);
  }
  // The same for a removal, with slot::kRemoved or slot::kEvicted. It may rebuild the table.
  void unlink(const Position& position, Hash hash, uint64_t mark);
  void noteRead(const Entry& entry) {
    if (entry.shape.reads() == Shape::kMaxReads) return;
    entry.head->shape.stage(entry.shape.withReads(entry.shape.reads() + 1).bits);
  }
  void clear();

 private:
  void count(const Entry& removed, const Entry& added) {
    const auto cost = [](const Entry& entry) { return entry ? int64_t{costOf(entry.shape)} : 0; };
    const auto counts = [](const Entry& entry) { return entry && !entry.shape.isPlaceholder(); };
    adjust(shard().bytes, cost(added) - cost(removed));
    adjust(shard().entries, int{counts(added)} - int{counts(removed)});
    if (removed) log().retire(removed);
  }
  template <class Visit>
  void forEachStamp(Visit visit);
  void repair();

  ShardLatch latch_;
  Blocks blocks_;
  const uint32_t number_;
};

}  // namespace shmsync::map
