// Changing a shard's index, with its latch held.
//
// This is extendible hashing. A table that fills up is rebuilt at the size that suits its entries,
// or as two tables once it is large, so no call rehashes more than a few thousand slots.
#pragma once

#include "blocks.h"
#include "lookup.h"

namespace shmsync::map {

class Index {
 public:
  explicit Index(Blocks& blocks) : blocks_(blocks) {}

  Position find(const Key& key, Hash hash) const { return lookup().find(key, hash); }
  // The position of an entry that has been found in the log. It has no slot if the entry is dead.
  Position locate(const Entry& entry, Hash hash) const;
  // Starts to fetch the slots where locate() will look.
  void prefetch(Hash hash) const;

  static bool hasRoomAt(const Position& position) {
    if (!position.slot) return false;
    return position.slot->load() != slot::kEmpty ||
           position.table.head->filled.load() < position.table.capacity() / 5 * 4;
  }
  static bool isSparse(const Table& table) {
    return table.capacity() > kLeastSlots && table.head->entries.load() < table.capacity() / 4;
  }
  // Replaces the table of that hash, so every Position is void afterwards. False if there is no
  // storage for it, and then nothing has changed.
  bool rebuild(Hash hash);

  // The store that commits a write.
  static void setSlot(const Position& position, uint64_t next) {
    const uint64_t before = position.slot->load();
    position.slot->stage(next);
    if (before == slot::kEmpty) adjust(position.table.head->filled, 1);
    const int change = int{slot::isInUse(next)} - int{slot::isInUse(before)};
    if (change != 0) adjust(position.table.head->entries, change);
  }

  void clear();
  // Corrects the tables' counts, calls visit(entry) for each entry, and returns the index's size.
  template <class Visit>
  uint64_t recount(Visit visit);

 private:
  // Two cache lines, with the table's head.
  static constexpr uint32_t kLeastSlots = 14;

  Lookup lookup() const { return {blocks_.space, blocks_.map, blocks_.shard}; }
  Pointer root() const { return {blocks_.shard.root.load()}; }
  Table build(const Table& from, uint32_t depth, Tag first, Tag end);
  bool publish(Tag first, const Table& low, const Table& high);
  void setRoot(Link link, uint32_t depth);
  void discard(const Table& table);

  Blocks& blocks_;
};

template <class Visit>
uint64_t Index::recount(Visit visit) {
  if (root().link() == 0) return 0;
  const Directory directory(blocks_.space, root());
  uint64_t bytes = Blocks::rounded(Directory::bytesFor(directory.depth));
  directory.forEach([&](Pointer pointer) {
    const Table table(blocks_.space, pointer);
    uint32_t filled = 0;
    uint32_t entries = 0;
    for (uint32_t i = 0; i < table.capacity(); i++) {
      const uint64_t seen = table[i].load();
      filled += seen != slot::kEmpty;
      if (!slot::isInUse(seen)) continue;
      entries++;
      const uint64_t offset = slot::target(seen) * 8;
      visit(Entry(blocks_.space, offset, Entry::shapeAt(blocks_.space, offset)));
    }
    table.head->filled.stage(filled);
    table.head->entries.stage(entries);
    bytes += Table::bytesFor(table.capacity());
  });
  return bytes;
}

}  // namespace shmsync::map
