// What a map keeps in shared memory. For a region this is the file format. All zeros is an empty
// map.
#pragma once

#include <algorithm>
#include <limits>

#include "../primitives/mutex.h"
#include "../space/storage.h"

namespace shmsync::map {

constexpr uint32_t kMaxShards = 16;
constexpr uint32_t kStamps = 256;
constexpr double kNever = std::numeric_limits<double>::infinity();

// ---- The log

// An entry's first word.
struct Shape {
  static constexpr uint64_t kValueBytes = (1 << 29) - 1;
  static constexpr unsigned kKeyFormShift = 29;   // 13 bits: see Key::form()
  static constexpr unsigned kTagShift = 42;       // 8 bits: the payload's tag
  static constexpr unsigned kReadsShift = 50;     // 2 bits: how often it has been read lately
  static constexpr uint64_t kAlone = 1ull << 52;  // it has a segment to itself, and never moves
  static constexpr uint64_t kDead = 1ull << 53;   // no slot points to it; unset proves nothing
  static constexpr uint32_t kMaxReads = 3;
  // The value of a placeholder is the MemberId of the getOrCompute that it stands for, in 8 bytes.
  static constexpr uint8_t kPlaceholderTag = 127;

  static Shape of(uint32_t keyForm, uint8_t tag, uint32_t valueBytes) {
    return {valueBytes | uint64_t{keyForm} << kKeyFormShift | uint64_t{tag} << kTagShift};
  }

  uint32_t valueBytes() const { return static_cast<uint32_t>(bits & kValueBytes); }
  uint32_t keyForm() const { return static_cast<uint32_t>(bits >> kKeyFormShift & 0x1fff); }
  uint32_t keyBytes() const { return keyForm() >> 1; }
  uint8_t tag() const { return static_cast<uint8_t>(bits >> kTagShift); }
  uint32_t reads() const { return static_cast<uint32_t>(bits >> kReadsShift & kMaxReads); }
  bool is(uint64_t flag) const { return (bits & flag) != 0; }
  bool isPlaceholder() const { return tag() == kPlaceholderTag; }
  uint32_t entryBytes() const;

  Shape withReads(uint32_t count) const {
    const uint64_t others = bits & ~(uint64_t{kMaxReads} << kReadsShift);
    return {others | uint64_t{std::min(count, kMaxReads)} << kReadsShift};
  }

  uint64_t bits;
};

// Segments are known by their row in the shard's list, which is kept in the low bits of two words.
constexpr unsigned kRowBits = 22;
constexpr uint32_t kMaxRows = 1 << kRowBits;
constexpr uint32_t rowOf(uint64_t word) { return static_cast<uint32_t>(word % kMaxRows); }

// The value follows it. The key comes last and ends on a word boundary, with any padding before it.
struct EntryHead {
  Shared<uint64_t> shape;
  Shared<double> deadline;  // as Date.now() counts
  Shared<uint64_t> origin;  // the version, which moves with the entry, above its segment's row
};

inline uint32_t Shape::entryBytes() const {
  return static_cast<uint32_t>(sizeof(EntryHead) + wordsFor(valueBytes() + keyBytes()) * 8);
}

// What an entry counts against maxBytes besides its own bytes, for its share of the index.
constexpr uint32_t kIndexCost = 16;
inline uint32_t costOf(Shape shape) { return shape.entryBytes() + kIndexCost; }

// Writes go to young segments, and the entries that the cleaner keeps go to old ones.
enum Generation : uint32_t { kYoung, kOld };

// A row of a shard's list of segments.
struct Segment {
  Shared<BlockId> id;  // 0 in a free row; stored last
  Shared<Link> link;
  Shared<uint32_t> size;
  Shared<uint32_t> used;    // the bytes of whole entries, live or dead
  Shared<uint32_t> live;    // derived
  Shared<double> earliest;  // derived: no live entry's deadline is earlier
  Shared<uint64_t> order;   // a serial number, above the generation, above the row

  Generation generation() const { return static_cast<Generation>(order.load() >> kRowBits & 1); }
};

// ---- The index

// The top bits of a key's hash. They pick its table and then its place there, so tables keep their
// keys in roughly this order.
using Tag = uint32_t;
constexpr unsigned kTagBits = 30;
constexpr unsigned kMaxDepth = 20;

// A slot is a tag, above the offset of an entry in words. Three offsets mean that there is none.
namespace slot {
constexpr unsigned kTagShift = 64 - kTagBits;
constexpr uint64_t kEmpty = 0;    // the whole slot: never used, so a probe ends here
constexpr uint64_t kRemoved = 1;  // the key was deleted
constexpr uint64_t kEvicted = 2;  // the key was evicted, and deserves to stay if it comes back

constexpr uint64_t of(Tag tag, uint64_t target) { return uint64_t{tag} << kTagShift | target; }
constexpr Tag tag(uint64_t slot) { return static_cast<Tag>(slot >> kTagShift); }
constexpr uint64_t target(uint64_t slot) { return slot % (1ull << kTagShift); }
constexpr bool isInUse(uint64_t slot) { return target(slot) > kEvicted; }
}  // namespace slot

// The slots follow it.
struct TableHead {
  Shared<BlockId> id;
  Shared<uint32_t> filled;   // derived: slots that are not empty
  Shared<uint32_t> entries;  // derived: slots that are in use
};

// The link of a directory, a table or a list of segments, with what is needed to use it. Each of
// those blocks begins with its own BlockId.
struct Pointer {
  static Pointer of(Link link, uint32_t depth, uint64_t count) {
    return {link | uint64_t{depth} << 32 | count << 37};
  }
  Link link() const { return static_cast<Link>(bits); }
  // How many bits of a tag the directory uses, or all keys of the table have in common.
  uint32_t depth() const { return std::min(static_cast<uint32_t>(bits >> 32 & 31), kMaxDepth); }
  // The slots of a table, the rows of a list, or the directories that the shard has had.
  uint32_t count() const { return static_cast<uint32_t>(bits >> 37); }

  uint64_t bits;
};

// ---- The cell

// Its three cache lines change with every write, seldom, and with every segment. Readers use only
// the second. Everything after the latch is written with the latch held.
struct alignas(kBlockSize) Shard {
  bool isHeld() const { return latch.word.load() & Mutex::kLocked; }

  MutexCell latch;
  Shared<uint64_t> version;
  Shared<uint64_t> bytes;      // derived: what the entries cost
  Shared<uint64_t> deadBytes;  // derived: used bytes of segments that are not live
  Shared<uint32_t> entries;    // derived; placeholders are not counted
  Shared<uint32_t> credit;     // how much `bytes` may grow unchecked; anyone may set it to 0

  Shared<uint64_t> root;  // a Pointer to the directory
  Shared<uint64_t> epoch;
  Shared<uint64_t> segments;  // a Pointer to the list
  Shared<uint32_t> open[2];   // by generation: 1 + the row that is being appended to, or 0
  Shared<double> earliest;    // derived: no segment's `earliest` is earlier
  Shared<uint32_t> steps;     // cleaning steps that later writes are to take
  uint32_t unused1[5];

  Shared<uint64_t> storedBytes;  // derived: the size of its blocks
  Shared<uint64_t> youngBytes;   // derived: the size of its young segments
  Shared<uint64_t> oldest[2];    // derived, by generation: the `order` to evict next, or 0
  Shared<uint64_t> evictions;
  Shared<uint32_t> segmentCount;  // derived
  Shared<uint32_t> segmentSize;   // of the last shared segment
  Shared<uint32_t> nextRow;       // where the search for a free row starts
  Shared<uint32_t> hand;          // where the search for a segment to clean starts
  uint32_t unused2[2];
};

struct MapCell : StorageCell {
  uint64_t maxBytes() const { return setting(0); }
  bool evicts() const { return setting(1) != 0; }

  // Random, and set by the first write. Its low bits are the number of shards less one.
  Shared<uint64_t> seed;
  uint64_t unused[7];
  Shard shards[kMaxShards];
  Shared<uint32_t> stamps[kStamps];  // stamp n belongs to shard n modulo the number of shards
  Shared<uint64_t> segmentsOpened;
  uint64_t unused2[7];
};

constexpr uint32_t shardCount(uint64_t seed) {
  return static_cast<uint32_t>(seed % kMaxShards) + 1;
}
constexpr uint64_t kShardsOffset = sizeof(StorageCell) + kBlockSize;
constexpr uint64_t kStampsOffset = kShardsOffset + kMaxShards * sizeof(Shard);
constexpr Ref latchRef(Ref map, uint32_t shard) {
  return map + kShardsOffset + shard * sizeof(Shard);
}

static_assert(sizeof(EntryHead) == 24 && sizeof(Segment) == 40 && sizeof(TableHead) == 16);
static_assert(sizeof(Shard) == 192 && kStampsOffset == 3200 && sizeof(MapCell) == 4288);

// ---- Access

[[noreturn]] void throwCorrupt();

// Adds to a count that only the holder of a latch writes.
template <class T>
void adjust(Shared<T>& count, int64_t delta) {
  count.stage(static_cast<T>(count.load() + static_cast<T>(delta)));
}

// Bounds-checked memory at any word of the space.
template <class T>
T* at(Space& space, uint64_t offset, uint64_t size) {
  const uint64_t skip = offset % kBlockSize;
  return reinterpret_cast<T*>(space.bytes(offset - skip, skip + size) + skip);
}

// The array that follows the BlockId at the start of a block.
template <class T>
T* arrayAt(Space& space, Link link, uint64_t count) {
  return at<T>(space, link * kBlockSize + sizeof(BlockId), count * sizeof(T));
}

inline BlockId idAt(Space& space, Link link) { return space.block<Shared<BlockId>>(link).load(); }

// An entry whose bytes all lie in the space.
struct Entry {
  Entry() = default;
  Entry(Space& space, uint64_t at, Shape itsShape)
      : head(map::at<EntryHead>(space, at, itsShape.entryBytes())), offset(at), shape(itsShape) {}
  static Shape shapeAt(Space& space, uint64_t offset) {
    return {at<EntryHead>(space, offset, sizeof(EntryHead))->shape.load()};
  }

  explicit operator bool() const { return head != nullptr; }
  uint64_t version() const { return head->origin.load() >> kRowBits; }
  uint32_t row() const { return rowOf(head->origin.load()); }
  std::byte* value() const { return reinterpret_cast<std::byte*>(head + 1); }
  std::byte* end() const { return reinterpret_cast<std::byte*>(head) + shape.entryBytes(); }
  // The value of a number or a placeholder.
  Shared<uint64_t>& word() const {
    if (shape.valueBytes() != 8) throwCorrupt();
    return *reinterpret_cast<Shared<uint64_t>*>(value());
  }

  EntryHead* head = nullptr;
  uint64_t offset = 0;
  Shape shape{};
};

}  // namespace shmsync::map
