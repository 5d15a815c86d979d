// What maxBytes allows, and which shard can give room back. It reads other shards' counts without
// their latches, so each answer may be a little out of date.
#pragma once

#include <span>

#include "layout.h"

namespace shmsync::map {

class Budget {
 public:
  explicit Budget(MapCell& map) : map_(map), maxBytes_(map.maxBytes()) {}

  // Whether the entries of a held shard may cost that much more. Adding up every shard would pull
  // in all their cache lines, so a shard is given credit: less and less as the map fills.
  bool admits(Shard& shard, uint64_t growth) {
    const uint32_t credit = shard.credit.load();
    if (growth > credit) return renewCredit(shard, growth);
    shard.credit.stage(credit - static_cast<uint32_t>(growth));
    return true;
  }
  void withdrawCredit();
  // A write that has done its share of evicting may go a little past the limit. Otherwise one call
  // could have to pass over every entry, if all have been read.
  bool allowsOverdraft(uint64_t growth) const;

  // Whether blocks of that many more bytes fit.
  bool canStore(uint64_t bytes) const;
  uint64_t entryBytes() const { return sum(&Shard::bytes); }
  bool isAtMostHalfFull() const { return entryBytes() <= maxBytes_ / 2; }
  // It counts only the shards in which nothing can have expired.
  bool isSurelyOverHalfLive(double now) const;
  bool isWorthCompacting() const;
  bool hasTooMuchDead(const Shard& shard, uint32_t segmentSize) const;

  // Each picks a shard whose latch is free, if any such has something to give.
  std::optional<uint32_t> shardToCompact() const;
  std::optional<uint32_t> shardToExpire(double now) const;
  std::optional<std::pair<uint32_t, Generation>> shardToEvict() const;

 private:
  std::span<Shard> shards() const { return {map_.shards, shardCount(map_.seed.load())}; }
  uint64_t entryLimit() const { return maxBytes_ / 8 * 7; }
  uint64_t sum(Shared<uint64_t> Shard::*count) const;
  bool renewCredit(Shard& shard, uint64_t growth);
  template <class Score>
  std::optional<uint32_t> best(Score score) const;

  MapCell& map_;
  const uint64_t maxBytes_;
};

}  // namespace shmsync::map
