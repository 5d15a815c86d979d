#include "budget.h"

namespace shmsync::map {
namespace {

// The young generation is evicted from while it has one part in this many of the map.
constexpr uint64_t kYoungShare = 5;

}  // namespace

uint64_t Budget::sum(Shared<uint64_t> Shard::*count) const {
  uint64_t total = 0;
  for (const Shard& shard : shards()) total += (shard.*count).load();
  return total;
}

bool Budget::renewCredit(Shard& shard, uint64_t growth) {
  const uint64_t total = sum(&Shard::bytes) + growth;
  if (total > entryLimit()) {
    withdrawCredit();
    return false;
  }
  const uint64_t share = (entryLimit() - total) / (2 * kMaxShards);
  shard.credit.stage(static_cast<uint32_t>(std::min(share, entryLimit() / 1024)));
  return true;
}

void Budget::withdrawCredit() {
  for (Shard& shard : shards()) {
    if (shard.credit.load() != 0) shard.credit.stage(0);
  }
}

bool Budget::allowsOverdraft(uint64_t growth) const {
  return sum(&Shard::bytes) + growth <= entryLimit() + maxBytes_ / 32;
}

// After maxBytes has been lowered, what is there already may stay.
bool Budget::canStore(uint64_t bytes) const {
  const uint64_t stored = sizeof(MapCell) + sum(&Shard::storedBytes) + bytes;
  if (stored <= maxBytes_) return true;
  const uint64_t entries = sum(&Shard::bytes);
  return entries > maxBytes_ && stored <= entries / 7 * 8;
}

bool Budget::isSurelyOverHalfLive(double now) const {
  uint64_t live = 0;
  for (const Shard& shard : shards()) live += shard.earliest.load() > now ? shard.bytes.load() : 0;
  return live > maxBytes_ / 2;
}

bool Budget::isWorthCompacting() const {
  return sum(&Shard::deadBytes) > sum(&Shard::storedBytes) / 32;
}

// The more dead bytes are left lying, the fewer live ones each compaction has to move. So they may
// have half the room that is free, up to half the size of the live ones.
bool Budget::hasTooMuchDead(const Shard& shard, uint32_t segmentSize) const {
  const uint64_t dead = shard.deadBytes.load();
  const uint64_t live = shard.bytes.load();
  if (dead <= std::max<uint64_t>(segmentSize, live / 16)) return false;
  if (dead > std::max<uint64_t>(2 * segmentSize, live / 2)) return true;
  const uint64_t free = maxBytes_ - std::min(sum(&Shard::bytes), maxBytes_);
  return dead > free / 2 / shards().size();
}

// The shard with the highest score(shard), of those that score above 0.
template <class Score>
std::optional<uint32_t> Budget::best(Score score) const {
  std::optional<uint32_t> winner;
  std::pair<bool, double> highest{false, 0};
  for (uint32_t i = 0; i < shards().size(); i++) {
    const Shard& shard = map_.shards[i];
    const std::pair<bool, double> rank{!shard.isHeld(), score(shard)};
    if (!(rank.second > 0 && rank > highest)) continue;
    highest = rank;
    winner = i;
  }
  return winner;
}

std::optional<uint32_t> Budget::shardToCompact() const {
  return best([](const Shard& shard) { return static_cast<double>(shard.deadBytes.load()); });
}

std::optional<uint32_t> Budget::shardToExpire(double now) const {
  return best([&](const Shard& shard) {
    const double earliest = shard.earliest.load();
    return earliest <= now && shard.bytes.load() != 0 ? now - earliest + 1 : 0;
  });
}

std::optional<std::pair<uint32_t, Generation>> Budget::shardToEvict() const {
  const bool youngGoesFirst = sum(&Shard::youngBytes) * kYoungShare >= sum(&Shard::storedBytes);
  for (const bool isYoung : {youngGoesFirst, !youngGoesFirst}) {
    const Generation generation = isYoung ? kYoung : kOld;
    const std::optional<uint32_t> shard = best([&](const Shard& one) {
      const auto serial = static_cast<double>(one.oldest[generation].load() >> kRowBits);
      return serial > 0 ? 1 / serial : 0;
    });
    if (shard) return std::pair{*shard, generation};
  }
  return std::nullopt;
}

}  // namespace shmsync::map
