#include "log.h"

#include <vector>

#include "../primitives/payload.h"

namespace shmsync::map {
namespace {

constexpr uint32_t kLeastSize = 1 << 10;
constexpr uint32_t kMostSize = 64 << 10;
// A shard's share of maxBytes is at least this many segments, so little of it lies unused in the
// two that are open.
constexpr uint32_t kSegmentsPerShard = 64;
constexpr uint32_t kLeastRows = 3;

}  // namespace

uint32_t Log::fullSize() const {
  // Dividing by the most shards that a map can have spares a division on every write.
  const uint64_t share = blocks_.map.maxBytes() / kMaxShards / kSegmentsPerShard;
  return static_cast<uint32_t>(std::clamp<uint64_t>(share, kLeastSize, kMostSize));
}

// Segments start small and grow with use, so that a map with little in it takes little room.
uint32_t Log::grownSize() const {
  const uint64_t grown = uint64_t{shard_.segmentSize.load()} * 5 / 4;
  return static_cast<uint32_t>(std::clamp<uint64_t>(grown, kLeastSize, fullSize()));
}

// The segments must stay few: the allocator cannot add to its table of blocks either.
void Log::stopGrowing() {
  constexpr uint32_t kFewSegments = 12;
  const uint64_t share = shard_.storedBytes.load() / kFewSegments;
  if (share < shard_.segmentSize.load()) shard_.segmentSize.stage(static_cast<uint32_t>(share));
}

uint32_t Log::nextSize(uint32_t bytes) const { return std::max(grownSize() / bytes, 1u) * bytes; }

std::optional<uint32_t> Log::add(Generation generation, uint32_t size) {
  // Some rows stay free, so that the search for one is short.
  const size_t rows = list().size();
  if (shard_.segmentCount.load() >= rows - rows / 8 && !growList()) return std::nullopt;
  const std::span<Segment> all = list();
  uint32_t row = shard_.nextRow.load();
  for (size_t left = all.size();; row++) {
    if (left-- == 0) throwCorrupt();
    if (row >= all.size()) row = 0;
    if (all[row].id.load() == 0) break;
  }

  const std::optional<Block> block = blocks_.allocate(size);
  if (!block) return std::nullopt;
  Segment& segment = all[row];
  segment.link.stage(block->link);
  segment.size.stage(static_cast<uint32_t>(Blocks::rounded(size)));
  segment.used.stage(0);
  segment.live.stage(0);
  segment.earliest.stage(kNever);
  enlist(row, generation);
  segment.id.stage(block->id);
  shard_.nextRow.stage(row + 1);
  adjust(shard_.segmentCount, 1);
  return row;
}

bool Log::growList() {
  const Pointer old{shard_.segments.load()};
  const uint32_t rows = std::max(old.count() * 2, kLeastRows);
  if (rows > kMaxRows) return false;
  const std::optional<Block> block = blocks_.allocateWithId(listBytes(rows));
  if (!block) return false;

  std::vector<std::byte> copy(rows * sizeof(Segment));
  const std::span<Segment> before = list();
  if (old.link()) copyOut(copy.data(), std::as_bytes(before).data(), before.size_bytes());
  copyIn(block->bytes + sizeof(BlockId), copy.data(), copy.size());
  const BlockId oldId = old.link() ? idAt(blocks_.space, old.link()) : 0;
  shard_.segments.store(Pointer::of(block->link, 0, rows).bits);
  if (oldId) blocks_.free(oldId, listBytes(old.count()));
  return true;
}

void Log::open(uint32_t row) {
  const Segment& segment = (*this)[row];
  const uint32_t previous = shard_.open[segment.generation()].exchange(row + 1);
  shard_.segmentSize.stage(grownSize());
  if (previous != 0) freeIfEmpty(previous - 1);
}

void Log::close(uint32_t row) {
  for (Shared<uint32_t>& open : shard_.open) {
    if (open.load() == row + 1) open.stage(0);
  }
}

bool Log::couldClean() {
  const std::optional<Block> trial = blocks_.use.tryAllocate(grownSize());
  if (trial) blocks_.use.free(trial->id);
  return trial.has_value();
}

void Log::enlist(uint32_t row, Generation generation) {
  Segment& segment = (*this)[row];
  const uint64_t serial = blocks_.map.segmentsOpened.add(1) + 1;
  const uint64_t order = (serial << 1 | generation) << kRowBits | row;
  segment.order.stage(order);
  if (generation == kYoung) adjust(shard_.youngBytes, segment.size.load());
  if (shard_.oldest[generation].load() == 0) shard_.oldest[generation].stage(order);
}

// After a segment has left that generation.
void Log::delist(Generation generation, uint64_t order, uint32_t size) {
  if (generation == kYoung) adjust(shard_.youngBytes, -int64_t{size});
  if (shard_.oldest[generation].load() == order) findOldest(generation);
}

void Log::findOldest(Generation generation) {
  const std::optional<uint32_t> row = best([&](const Segment& segment, uint32_t) {
    const auto serial = static_cast<double>(segment.order.load() >> kRowBits);
    return segment.generation() == generation ? 1 / (1 + serial) : 0;
  });
  shard_.oldest[generation].stage(row ? (*this)[*row].order.load() : 0);
}

void Log::promote(uint32_t row) {
  const Segment& segment = (*this)[row];
  const Generation generation = segment.generation();
  const uint64_t order = segment.order.load();
  enlist(row, kOld);
  delist(generation, order, segment.size.load());
}

void Log::free(uint32_t row) {
  Segment& segment = (*this)[row];
  unlink(segment);
  adjust(shard_.storedBytes, -int64_t{segment.size.load()});
  adjust(shard_.deadBytes, -int64_t{segment.used.load()});
  adjust(shard_.segmentCount, -1);
  delist(segment.generation(), segment.order.load(), segment.size.load());
}

// The epoch moves first, because a sweep may free the block as soon as it is off the list.
void Log::unlink(Segment& segment) {
  shard_.epoch.add(1);
  blocks_.use.free(segment.id.exchange(0));
}

uint64_t Log::recount(std::span<const Tally> tallies) {
  const std::span<Segment> all = list();
  uint64_t bytes[2] = {};
  uint64_t deadBytes = 0;
  uint32_t count = 0;
  double earliest = kNever;
  for (uint32_t row = 0; row < all.size(); row++) {
    Segment& segment = all[row];
    if (segment.id.load() == 0) continue;
    if (tallies[row].live == 0) {
      close(row);
      unlink(segment);
      continue;
    }
    segment.live.stage(tallies[row].live);
    segment.earliest.stage(tallies[row].earliest);
    earliest = std::min(earliest, tallies[row].earliest);
    bytes[segment.generation()] += segment.size.load();
    deadBytes += segment.used.load() - tallies[row].live;
    count++;
  }
  shard_.youngBytes.stage(bytes[kYoung]);
  shard_.deadBytes.stage(deadBytes);
  shard_.segmentCount.stage(count);
  shard_.earliest.stage(earliest);
  if (count == 0) shard_.segmentSize.stage(0);
  findOldest(kYoung);
  findOldest(kOld);
  return bytes[kYoung] + bytes[kOld] + (all.empty() ? 0 : Blocks::rounded(listBytes(all.size())));
}

}  // namespace shmsync::map
