#include "segments.h"

#include <algorithm>

namespace shmsync {
namespace {

// Messages follow it. Their entries grow down from the end of the block.
struct alignas(kBlockSize) SegmentHead {
  Shared<Position> start;
  Shared<Position> end;  // valid once there is a next
  Shared<BlockId> next;
};

// Where a message lies in its segment: its length, under its tag, under its offset.
struct SegmentEntry {
  static constexpr uint64_t kAlignment = 16;

  uint64_t offset;
  uint32_t length;
  uint8_t tag;

  static SegmentEntry from(uint64_t word) {
    return {(word >> 40) * kAlignment, static_cast<uint32_t>(word),
            static_cast<uint8_t>(word >> 32)};
  }
  uint64_t word() const { return offset / kAlignment << 40 | uint64_t{tag} << 32 | length; }
  static uint64_t padded(uint64_t length) { return (length + kAlignment - 1) & ~(kAlignment - 1); }
};

// A segment is made for enough messages like its first to spread the cost of allocating it.
constexpr uint64_t kMessagesPerSegment = 64;
constexpr uint64_t kSmallSegment = 4 << 10;
constexpr uint64_t kLargeSegment = 64 << 10;

uint64_t segmentSizeFor(uint32_t length) {
  const uint64_t each = SegmentEntry::padded(length) + sizeof(uint64_t);
  const uint64_t count = std::clamp<uint64_t>(kLargeSegment / each, 1, kMessagesPerSegment);
  return std::max(sizeof(SegmentHead) + count * each, kSmallSegment);
}

SegmentHead& headOf(const Block& segment) { return *reinterpret_cast<SegmentHead*>(segment.bytes); }

// Null unless the segment is large enough to have an entry for that position.
Shared<uint64_t>* entryOf(const Block& segment, Position position) {
  const auto index = static_cast<uint64_t>(messagesBetween(headOf(segment).start.peek(), position));
  if (index >= (segment.size - sizeof(SegmentHead)) / sizeof(uint64_t)) return nullptr;
  return reinterpret_cast<Shared<uint64_t>*>(segment.bytes + segment.size) - 1 - index;
}

// Writes the message after the one before it, and says whether there was room. Nothing records how
// full a segment is, so a sender that dies here leaves nothing to undo.
bool writeIfRoom(const Block& segment, Position position, const Payload& message) {
  Shared<uint64_t>* const entry = entryOf(segment, position);
  if (!entry) return false;
  uint64_t offset = sizeof(SegmentHead);
  if (messagesBetween(headOf(segment).start.peek(), position) > 0) {
    const SegmentEntry before = SegmentEntry::from(entry[1].peek());
    offset = std::max(offset, before.offset + SegmentEntry::padded(before.length));
  }
  const auto limit = static_cast<uint64_t>(reinterpret_cast<std::byte*>(entry) - segment.bytes);
  if (offset > sizeof(SegmentHead) + kLargeSegment || offset + message.length > limit) return false;
  copyIn(segment.bytes + offset, message.bytes, message.length);
  entry->stage(SegmentEntry{offset, message.length, message.tag}.word());
  return true;
}

}  // namespace

std::optional<Block> Segments::last() const {
  for (;;) {
    const BlockId id = cell_.lastSegment.load();
    const std::optional<Block> segment = id == 0 ? std::nullopt : findBlock(space_, cell_, id);
    const BlockId next = segment ? headOf(*segment).next.load() : cell_.firstSegment.load();
    if (cell_.lastSegment.load() != id) continue;
    if (id != 0 && !segment) cell_.throwDamaged();
    if (next == 0) return segment;
    // The last sender died between its two writes in link(), so `next` is the last.
    cell_.lastSegment.cas(id, next);
    const std::optional<Block> added = findBlock(space_, cell_, next);
    if (!added) cell_.throwDamaged();
    return added;
  }
}

void Segments::link(const std::optional<Block>& last, const Block& added, Position tail) const {
  headOf(added).start.stage(tail);
  headOf(added).next.stage(0);
  if (last) headOf(*last).end.stage(tail);
  (last ? headOf(*last).next : cell_.firstSegment).store(added.id);
  cell_.lastSegment.store(added.id);
}

void Segments::write(StorageUse& use, Position tail, const Payload& message) const {
  const std::optional<Block> segment = last();
  if (segment && writeIfRoom(*segment, tail, message)) return;
  const Block added = use.allocate(segmentSizeFor(message.length));
  link(segment, added, tail);
  writeIfRoom(added, tail, message);
}

bool Segments::sealIfLarge(StorageUse& use, Position tail, const Payload& message) const {
  if (message.length <= kLargeSegment) return false;
  const std::optional<Block> empty = use.tryAllocate(sizeof(SegmentHead));
  if (empty) link(last(), *empty, tail);
  return empty.has_value();
}

bool Segments::read(BlockId id, Position position, Transfer& transfer) const {
  const std::optional<Block> segment = findBlock(space_, cell_, id);
  const Shared<uint64_t>* const word = segment ? entryOf(*segment, position) : nullptr;
  if (!word) return false;
  const SegmentHead& head = headOf(*segment);
  if (head.next.load() != 0 && messagesBetween(position, head.end.peek()) <= 0) return false;
  const SegmentEntry entry = SegmentEntry::from(word->peek());
  const uint64_t end = entry.offset + entry.length;
  if (end > segment->size) return false;
  copyOut(transfer.incoming(entry.tag, entry.length), segment->bytes + entry.offset, entry.length);

  // Fetches the next message, taking it to be as long as this, while this one is decoded.
  if (messagesBetween(position, cell_.tailSeen.peek()) > 1) {
    const uint64_t until = std::min(end + std::min<uint64_t>(entry.length, 8 << 10), segment->size);
    for (uint64_t at = end; at < until; at += kBlockSize) os::prefetch(segment->bytes + at);
  }
  return true;
}

std::optional<Segments::Spent> Segments::spentFirst() const {
  const BlockId id = cell_.firstSegment.load();
  const std::optional<Block> segment = findBlock(space_, cell_, id);
  const BlockId next = segment ? headOf(*segment).next.load() : 0;
  if (next == 0 || messagesBetween(cell_.head.load(), headOf(*segment).end.peek()) > 0) return {};
  return Spent{id, next};
}

// If the segment has been freed, `next` may be anything, but then both swaps fail.
BlockId Segments::unlinkFirst(StorageUse&) const {
  while (const std::optional<Spent> first = spentFirst()) {
    if (cell_.lastSegment.load() == first->id) cell_.lastSegment.cas(first->id, first->next);
    if (cell_.firstSegment.cas(first->id, first->next)) return first->id;
  }
  return 0;
}

// Segments go in order, so while the first is unchanged none has gone.
bool Segments::list(std::vector<BlockId>& out) const {
  const BlockId first = cell_.firstSegment.load();
  BlockId mark = 0;  // Brent's test for a loop
  for (uint64_t steps = 1, id = first; id != 0; steps++) {
    const std::optional<Block> segment = findBlock(space_, cell_, id);
    if (!segment || id == mark) return false;
    if ((steps & (steps - 1)) == 0) mark = id;
    out.push_back(id);
    id = headOf(*segment).next.load();
  }
  return cell_.firstSegment.load() == first;
}

}  // namespace shmsync
