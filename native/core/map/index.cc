#include "index.h"

#include <vector>

#include "../primitives/payload.h"

namespace shmsync::map {
namespace {

// A table with more entries than this is split when it is rebuilt.
constexpr uint32_t kSplitEntries = 3000;

}  // namespace

Position Index::locate(const Entry& entry, Hash hash) const {
  const Table table = lookup().tableOf(hash.tag());
  if (!table) return {};
  const uint64_t wanted = slot::of(hash.tag(), entry.offset / 8);
  uint32_t index = table.home(hash.tag());
  for (uint32_t left = table.capacity(); left > 0; left--, index = table.after(index)) {
    const uint64_t seen = table[index].load();
    if (seen == wanted) return {table, &table[index], entry};
    if (seen == slot::kEmpty) break;
  }
  return {};
}

void Index::prefetch(Hash hash) const {
  if (const Table table = lookup().tableOf(hash.tag()))
    os::prefetch(&table[table.home(hash.tag())]);
}

bool Index::rebuild(Hash hash) {
  const Table old = lookup().tableOf(hash.tag());
  const uint32_t depth = old.pointer.depth();
  const Tag first = hash.tag() & ~(old.span() - 1);
  const Tag end = first + old.span();
  const bool splits = old && old.head->entries.load() > kSplitEntries && depth < kMaxDepth;
  const Tag middle = splits ? first + old.span() / 2 : end;

  const Table low = build(old, depth + splits, first, middle);
  const Table high = splits && low ? build(old, depth + 1, middle, end) : low;
  // An unlinked block may be freed by a sweep at once, so its id is read beforehand.
  const BlockId oldId = old ? old.head->id.load() : 0;
  if (high && publish(first, low, high)) {
    if (old) blocks_.free(oldId, Table::bytesFor(old.capacity()));
    return true;
  }
  discard(low);
  if (splits) discard(high);
  return false;
}

// A new table with the entries of `from` whose tags are in that range. It starts 4/7 full.
Table Index::build(const Table& from, uint32_t depth, Tag first, Tag end) {
  std::vector<uint64_t> kept(from.capacity());
  uint32_t count = 0;
  for (uint32_t i = 0; i < from.capacity(); i++) {
    const uint64_t seen = kept[count] = from[i].load();
    count += int{slot::isInUse(seen)} & int{slot::tag(seen) - first < end - first};
  }
  const uint64_t bytes = Blocks::rounded(Table::bytesFor(uint64_t{count} * 7 / 4 + kLeastSlots));
  const std::optional<Block> block = blocks_.allocateWithId(bytes);
  if (!block) return {};
  const Table table(blocks_.space,
                    Pointer::of(block->link, depth, (bytes - sizeof(TableHead)) / 8));

  std::vector<uint64_t> slots(table.capacity());
  for (uint32_t i = 0; i < count; i++) {
    uint32_t index = table.home(slot::tag(kept[i]));
    while (slots[index] != slot::kEmpty) index = table.after(index);
    slots[index] = kept[i];
  }
  copyIn(reinterpret_cast<std::byte*>(&table[0]), reinterpret_cast<std::byte*>(slots.data()),
         slots.size() * 8);
  table.head->filled.stage(count);
  table.head->entries.stage(count);
  return table;
}

// Makes a directory in which `low` begins at `first`, and `high` follows it if it is another table.
bool Index::publish(Tag first, const Table& low, const Table& high) {
  const Pointer old = root();
  const uint32_t depth = std::max(old.depth(), low.pointer.depth());
  const std::optional<Block> block = blocks_.allocateWithId(Directory::bytesFor(depth));
  if (!block) return false;

  const uint32_t span = low.head == high.head ? low.span() : 2 * low.span();
  const Directory directory(blocks_.space, Pointer::of(block->link, depth, 0));
  for (uint32_t i = 0; i < directory.size(); i++) {
    const Tag tag = i << (kTagBits - depth);
    const Pointer table = tag - first < low.span() ? low.pointer
                          : tag - first < span     ? high.pointer
                                                   : Directory(blocks_.space, old).tableOf(tag);
    directory.tables[i].stage(table.bits);
  }

  const BlockId oldId = old.link() ? idAt(blocks_.space, old.link()) : 0;
  setRoot(block->link, depth);
  if (oldId) blocks_.free(oldId, Directory::bytesFor(old.depth()));
  return true;
}

void Index::setRoot(Link link, uint32_t depth) {
  blocks_.shard.root.store(Pointer::of(link, depth, root().count() + 1).bits);
}

void Index::discard(const Table& table) {
  if (table) blocks_.free(table.head->id.load(), Table::bytesFor(table.capacity()));
}

void Index::clear() {
  const Pointer old = root();
  if (old.link() == 0) return;
  std::vector<BlockId> ids{idAt(blocks_.space, old.link())};
  Directory(blocks_.space, old).forEach([&](Pointer table) {
    ids.push_back(idAt(blocks_.space, table.link()));
  });
  setRoot(0, 0);
  for (const BlockId id : ids) blocks_.use.free(id);
}

}  // namespace shmsync::map
