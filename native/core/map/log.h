// A shard's segments, with its latch held.
//
// Small entries share a segment, and are appended to the open one of their generation. A large
// entry has a segment to itself. A segment that is not open is freed as soon as nothing in it is
// live.
#pragma once

#include <span>

#include "blocks.h"

namespace shmsync::map {

class Log {
 public:
  explicit Log(Blocks& blocks) : blocks_(blocks), shard_(blocks.shard) {}

  static std::span<Segment> listAt(Space& space, Pointer list) {
    if (list.link() == 0) return {};
    return {arrayAt<Segment>(space, list.link(), list.count()), list.count()};
  }
  // Adding a segment may move the list.
  std::span<Segment> list() const { return listAt(blocks_.space, {shard_.segments.load()}); }
  Segment& operator[](uint32_t row) const {
    const std::span<Segment> all = list();
    if (row >= all.size()) throwCorrupt();
    return all[row];
  }

  // The size that shared segments grow to, which is what bounds a step of cleaning.
  uint32_t fullSize() const;
  bool needsOwnSegment(Shape shape) const { return shape.entryBytes() > fullSize() / 4; }
  // The row of the open segment, if that many bytes fit in it.
  std::optional<uint32_t> openWithRoom(Generation generation, uint32_t bytes) const {
    const uint32_t open = shard_.open[generation].load();
    if (open == 0) return std::nullopt;
    const Segment& segment = (*this)[open - 1];
    if (uint64_t{segment.used.load()} + bytes > segment.size.load()) return std::nullopt;
    return open - 1;
  }
  // The size of the next shared segment, which entries of that many bytes would fill exactly.
  uint32_t nextSize(uint32_t bytes) const;
  // For a full file system: sizes segments by the room that the shard has, and not by maxBytes.
  void stopGrowing();
  // Adds an empty segment and returns its row, or nothing if there is no storage for it.
  std::optional<uint32_t> add(Generation generation, uint32_t size);
  void open(uint32_t row);
  void close(uint32_t row);
  bool isOpen(uint32_t row) const {
    return shard_.open[kYoung].load() == row + 1 || shard_.open[kOld].load() == row + 1;
  }
  // Whether there is storage for one more segment, which the cleaner needs in order to free any.
  bool couldClean();

  // Writes an entry's head at the end of a segment, has fill(entry) write the rest, and counts it.
  template <class Fill>
  Entry append(uint32_t row, Shape shape, double deadline, uint64_t version, Fill fill) {
    Segment& segment = (*this)[row];
    const uint32_t used = segment.used.load();
    const Entry entry(blocks_.space, segment.link.load() * kBlockSize + used / 8 * 8, shape);
    entry.head->shape.stage(shape.bits);
    entry.head->deadline.stage(deadline);
    entry.head->origin.stage(version << kRowBits | row);
    fill(entry);
    segment.used.stage(used + shape.entryBytes());
    adjust(segment.live, shape.entryBytes());
    noteDeadline(segment, deadline);
    return entry;
  }
  void noteDeadline(Segment& segment, double deadline) {
    if (deadline < segment.earliest.load()) segment.earliest.stage(deadline);
    if (deadline < shard_.earliest.load()) shard_.earliest.stage(deadline);
  }
  // Counts an entry as dead, once no slot points to it.
  void retire(const Entry& entry) {
    entry.head->shape.stage(entry.shape.bits | Shape::kDead);
    adjust((*this)[entry.row()].live, -int64_t{entry.shape.entryBytes()});
    adjust(shard_.deadBytes, entry.shape.entryBytes());
  }
  void freeIfEmpty(uint32_t row) {
    if ((*this)[row].live.load() == 0 && !isOpen(row)) free(row);
  }
  // Makes a segment the newest of the old generation, without copying it.
  void promote(uint32_t row);

  // The row with the highest score(segment, row), of those that score above 0. In a long list it
  // looks only at a stretch, and goes on from there the next time.
  template <class Score>
  std::optional<uint32_t> best(Score score);

  // What the index says of one segment.
  struct Tally {
    uint32_t live = 0;
    double earliest = kNever;
  };
  // Sets every derived count of the log, frees the empty segments, and returns the size of the
  // rest.
  uint64_t recount(std::span<const Tally> tallies);

 private:
  static uint64_t listBytes(uint64_t rows) { return sizeof(BlockId) + rows * sizeof(Segment); }
  uint32_t grownSize() const;
  bool growList();
  void enlist(uint32_t row, Generation generation);
  void delist(Generation generation, uint64_t order, uint32_t size);
  void findOldest(Generation generation);
  void free(uint32_t row);
  void unlink(Segment& segment);

  Blocks& blocks_;
  Shard& shard_;
};

template <class Score>
std::optional<uint32_t> Log::best(Score score) {
  constexpr uint32_t kStretch = 1024;
  const std::span<Segment> all = list();
  const auto rows = static_cast<uint32_t>(all.size());
  std::optional<uint32_t> winner;
  double highest = 0;
  uint32_t row = shard_.hand.load();
  for (uint32_t seen = 0; seen < rows && !(winner && seen >= kStretch); seen++, row++) {
    if (row >= rows) row = 0;
    const double points = all[row].id.load() == 0 ? 0 : score(all[row], row);
    if (!(points > highest)) continue;
    highest = points;
    winner = row;
  }
  if (rows > kStretch) shard_.hand.stage(row);
  return winner;
}

}  // namespace shmsync::map
