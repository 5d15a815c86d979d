// Finding a key in a shard's index, with or without the latch.
#pragma once

#include "key.h"

namespace shmsync::map {

// Open addressing with linear probing. A table may have any number of slots.
struct Table {
  Table() = default;
  Table(Space& space, Pointer itsPointer)
      : head(&space.block<TableHead>(itsPointer.link(), bytesFor(itsPointer.count()))),
        pointer(itsPointer) {
    if (capacity() == 0) throwCorrupt();
  }
  static uint64_t bytesFor(uint64_t slots) { return sizeof(TableHead) + slots * 8; }

  explicit operator bool() const { return head != nullptr; }
  uint32_t capacity() const { return pointer.count(); }
  // How many tags belong here.
  uint32_t span() const { return 1u << (kTagBits - pointer.depth()); }
  // Where a probe starts. It rises with the tag.
  uint32_t home(Tag tag) const {
    const uint64_t fraction = (uint64_t{tag} << pointer.depth()) % (1 << kTagBits);
    return static_cast<uint32_t>(fraction * capacity() >> kTagBits);
  }
  uint32_t after(uint32_t index) const { return index + 1 == capacity() ? 0 : index + 1; }
  Shared<uint64_t>& operator[](uint32_t index) const {
    return reinterpret_cast<Shared<uint64_t>*>(head + 1)[index];
  }

  TableHead* head = nullptr;
  Pointer pointer{};
};

// The Pointers of the tables, by the top bits of a tag. A table of less depth has several in a row.
struct Directory {
  Directory(Space& space, Pointer root)
      : depth(root.depth()), tables(arrayAt<Shared<uint64_t>>(space, root.link(), size())) {}
  static uint64_t bytesFor(uint32_t depth) { return sizeof(BlockId) + (8ull << depth); }

  uint32_t size() const { return 1u << depth; }
  Pointer tableOf(Tag tag) const { return {tables[tag >> (kTagBits - depth)].load()}; }

  // Calls visit(pointer) once for each table.
  template <class Visit>
  void forEach(Visit visit) const {
    uint64_t previous = 0;
    for (uint32_t i = 0; i < size(); i++) {
      const uint64_t table = tables[i].load();
      if (std::exchange(previous, table) != table) visit(Pointer{table});
    }
  }

  uint32_t depth;
  Shared<uint64_t>* tables;
};

// Where a key is, or where it would go.
struct Position {
  Table table;                       // none in a shard that has no index
  Shared<uint64_t>* slot = nullptr;  // none if the key is absent and the table has no vacancy
  Entry entry;                       // none if the key is absent
  bool wasEvicted = false;
};

// One attempt at reading a shard. Memory that it reads may be freed and used for anything else, so
// it follows no link and believes no bytes until isCurrent() has said yes after they were read.
class Lookup {
 public:
  Lookup(Space& space, const MapCell& map, const Shard& shard)
      : space_(space),
        map_(map),
        shard_(shard),
        epoch_(shard.epoch.load()),
        root_{shard.root.load()} {}

  bool isCurrent() const {
    map_.checkPresent();
    return shard_.epoch.load() == epoch_ && shard_.root.load() == root_.bits;
  }

  // Each of these gives nothing, too, if the lookup has stopped being current.
  Table tableOf(Tag tag) const {
    if (root_.link() == 0) return {};
    const Pointer table = Directory(space_, root_).tableOf(tag);
    return isCurrent() ? Table(space_, table) : Table();
  }

  Entry entryOf(uint64_t slot) const {
    if (!isCurrent()) return {};
    const uint64_t offset = slot::target(slot) * 8;
    const Shape shape = Entry::shapeAt(space_, offset);
    return isCurrent() ? Entry(space_, offset, shape) : Entry();
  }

  Position find(const Key& key, Hash hash) const {
    Position position;
    const Table table = position.table = tableOf(hash.tag());
    if (!table) return position;
    uint32_t index = table.home(hash.tag());
    for (uint32_t left = table.capacity(); left > 0; left--, index = table.after(index)) {
      const uint64_t seen = table[index].load();
      if (slot::isInUse(seen)) {
        if (slot::tag(seen) != hash.tag()) continue;
        const Entry entry = entryOf(seen);
        if (!entry) break;
        if (key.isKeyOf(entry)) return {table, &table[index], entry};
      } else if (seen == slot::of(hash.tag(), slot::kEvicted)) {
        position.slot = &table[index];
        position.wasEvicted = true;
      } else {
        if (!position.slot) position.slot = &table[index];
        if (seen == slot::kEmpty) break;
      }
    }
    return position;
  }

 private:
  Space& space_;
  const MapCell& map_;
  const Shard& shard_;
  const uint64_t epoch_;
  const Pointer root_;
};

}  // namespace shmsync::map
