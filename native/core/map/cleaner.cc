#include "cleaner.h"

#include <array>

#include "../primitives/payload.h"
#include "budget.h"

namespace shmsync::map {

// Calls visit(position, hash) for each live entry that `wanted` accepts. Slots are fetched a batch
// at a time, since in a large map each is a cache miss.
template <class Wanted, class Visit>
void Cleaner::forEachLive(uint32_t row, Wanted wanted, Visit visit) {
  const Segment& segment = held_.log()[row];
  uint64_t offset = segment.link.load() * kBlockSize;
  const uint64_t end = offset + segment.used.load();
  const uint64_t seed = held_.map().seed.load();
  std::array<std::pair<Entry, Hash>, 16> batch;
  while (offset < end) {
    size_t count = 0;
    while (offset < end && count < batch.size()) {
      const Entry entry(held_.space(), offset, Entry::shapeAt(held_.space(), offset));
      offset += entry.shape.entryBytes();
      if (entry.shape.is(Shape::kDead) || !wanted(entry)) continue;
      const Hash hash = Key(entry).hash(seed);
      held_.index().prefetch(hash);
      batch[count++] = {entry, hash};
    }
    for (const auto& [entry, hash] : std::span(batch).first(count)) {
      const Position position = held_.index().locate(entry, hash);
      if (!position.slot) continue;
      if (entry.row() != row) throwCorrupt();
      visit(position, hash);
    }
  }
}

// A placeholder expires only if its thread has died, and is otherwise given more time.
bool Cleaner::isExpired(const Entry& entry) {
  if (!(entry.head->deadline.load() <= now_)) return false;
  if (!entry.shape.isPlaceholder()) return true;
  if (!held_.space().isAlive(static_cast<MemberId>(entry.word().load()) & kMemberIdMask))
    return true;
  entry.head->deadline.stage(now_ + kPlaceholderMilliseconds);
  return false;
}

bool Cleaner::expire() {
  if (!(held_.shard().earliest.load() <= now_)) return false;
  double earliest = kNever;
  const std::optional<uint32_t> row = held_.log().best([&](const Segment& segment, uint32_t) {
    const double deadline = segment.earliest.load();
    earliest = std::min(earliest, deadline);
    return deadline <= now_ ? now_ - deadline + 1 : 0;
  });
  if (!row) {
    held_.shard().earliest.stage(earliest);
    return false;
  }

  earliest = kNever;
  const auto isDue = [&](const Entry& entry) {
    if (isExpired(entry)) return true;
    earliest = std::min(earliest, entry.head->deadline.load());
    return false;
  };
  forEachLive(*row, isDue, [&](const Position& position, Hash hash) {
    held_.unlink(position, hash, slot::kRemoved);
  });
  held_.log()[*row].earliest.stage(earliest);
  held_.log().freeIfEmpty(*row);
  return true;
}

bool Cleaner::compact() {
  const std::optional<uint32_t> row = held_.log().best([](const Segment& segment, uint32_t) {
    const double dead = segment.used.load() - segment.live.load();
    return dead / (1 + static_cast<double>(segment.size.load()));
  });
  if (!row) return false;
  // A map that evicts tells the generations apart by their reads. Any other does better to keep the
  // entries that last away from those that are replaced.
  const Generation to = held_.map().evicts() ? held_.log()[*row].generation() : kOld;
  held_.log().close(*row);
  bool hasRoom = true;
  forEachLive(
      *row, [&](const Entry&) { return hasRoom; },
      [&](const Position& position, Hash hash) {
        if (isExpired(position.entry)) {
          held_.unlink(position, hash, slot::kRemoved);
        } else {
          hasRoom = hasRoom && move(position, hash, to, position.entry.shape);
        }
      });
  if (hasRoom && held_.log()[*row].live.load() != 0) throwCorrupt();
  held_.log().freeIfEmpty(*row);
  return hasRoom;
}

uint32_t Cleaner::evict(Generation generation) {
  const uint64_t order = held_.shard().oldest[generation].load();
  if (order == 0) return 0;
  const uint32_t row = rowOf(order);
  const Segment& segment = held_.log()[row];
  if (segment.id.load() == 0 || segment.order.load() != order) throwCorrupt();
  const uint32_t size = segment.size.load();
  held_.log().close(row);

  const auto keep = [&](const Position& position, Hash hash) {
    const Shape shape = position.entry.shape;
    if (shape.isPlaceholder() && !shape.is(Shape::kAlone)) return move(position, hash, kOld, shape);
    if (shape.reads() == 0 && !shape.isPlaceholder()) return false;
    const Shape aged = shape.withReads(std::max(shape.reads(), 1u) - 1);
    if (!shape.is(Shape::kAlone)) return move(position, hash, kOld, aged);
    // The stamp moves so that load() comes back to the core, and is counted as a read.
    held_.commit(hash, [&] { position.entry.head->shape.stage(aged.bits); });
    held_.log().promote(row);
    return true;
  };
  forEachLive(
      row, [](const Entry&) { return true; },
      [&](const Position& position, Hash hash) {
        if (isExpired(position.entry)) {
          held_.unlink(position, hash, slot::kRemoved);
        } else if (!keep(position, hash)) {
          held_.unlink(position, hash, slot::kEvicted);
          adjust(held_.shard().evictions, 1);
        }
      });
  held_.log().freeIfEmpty(row);
  return size;
}

bool Cleaner::move(const Position& position, Hash hash, Generation to, Shape shape) {
  const Entry& from = position.entry;
  const std::optional<uint32_t> row = roomFor(to, shape.entryBytes());
  if (!row) return false;
  const Entry moved = held_.log().append(
      *row, shape, from.head->deadline.load(), from.version(), [&](const Entry& entry) {
        // In a damaged file the two could overlap.
        if (entry.value() < from.end() && from.value() < entry.end()) throwCorrupt();
        copyIn(entry.value(), from.value(), shape.entryBytes() - sizeof(EntryHead));
      });
  held_.link(position, hash, moved);
  return true;
}

// The cleaner may pass maxBytes, since it is about to free a segment. If the file system is full it
// makes do with a smaller one.
std::optional<uint32_t> Cleaner::roomFor(Generation generation, uint32_t bytes) {
  Log log = held_.log();
  std::optional<uint32_t> row = log.openWithRoom(generation, bytes);
  for (uint32_t size = log.nextSize(bytes); !row && size >= bytes; size /= 2) {
    if ((row = log.add(generation, size))) log.open(*row);
  }
  return row;
}

void Cleaner::takeStep() {
  Shard& shard = held_.shard();
  const uint32_t steps = shard.steps.load();
  const auto compactIfDue = [&] {
    return Budget(held_.map()).hasTooMuchDead(shard, held_.log().fullSize()) && compact();
  };
  // They take turns to go first, so that neither can use up all the steps.
  const bool hasWorked = steps % 2 == 0 ? expire() || compactIfDue() : compactIfDue() || expire();
  shard.steps.stage(hasWorked ? steps - 1 : 0);
}

}  // namespace shmsync::map
