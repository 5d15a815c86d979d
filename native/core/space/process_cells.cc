#include "process_cells.h"

#include <map>

#include "storage.h"

namespace shmsync {
namespace {

// No member has slot 0, so whoever holds the pool's mutex may use its log.
constexpr uint32_t kPoolSlot = 0;

// A cell is only ever used again as a cell, since a late helper of a transaction may still read it.
struct Pool {
  std::mutex mutex;
  std::map<Kind, std::vector<Link>> spare;
  std::map<Ref, uint64_t> keptSizes;
};

// Never destroyed: cells may be released while the process exits.
Pool& pool() {
  static auto* instance = new Pool;
  return *instance;
}

void giveMemoryBack(Space& space, const StorageCell& cell) {
  Transaction::finishLast(space);
  for (uint64_t row = cell.firstExtent.load(); row != 0;) {
    const Extent& extent = *Extent::find(space, static_cast<Row>(row));
    const uint64_t size = extent.blocks.load() * kBlockSize;
    os::discardMemory(space.bytes(extent.start.load() * kBlockSize, size), size);
    row = extent.next.load();
  }
}

// The allocator's two words are zero already, and must keep their serials.
void clear(StorageCell& cell, uint64_t size) {
  auto* const words = reinterpret_cast<Shared<uint64_t>*>(&cell);
  for (size_t i = 0; i < wordsFor(size); i++) {
    const bool isAllocators = i * 8 >= sizeof(SettingsCell) && i * 8 < sizeof(StorageCell);
    if (!isAllocators) words[i].stage(0);
  }
}

}  // namespace

std::shared_ptr<std::byte> makeProcessCell(Space& space, Kind kind, uint64_t size) {
  std::lock_guard lock(pool().mutex);
  Transaction::prepare(space, kPoolSlot);
  std::vector<Link>& spare = pool().spare[kind];
  if (spare.empty()) spare.push_back(space.allocate(size));
  const Link link = spare.back();
  spare.pop_back();
  StorageCell& cell = space.block<StorageCell>(link, size);
  clear(cell, size);
  cell.kind.store(kind);

  const auto release = [&space, &cell, &spare, link](std::byte*) {
    std::lock_guard releasing(pool().mutex);
    if (pool().keptSizes.contains(reinterpret_cast<Ref>(&cell))) return;
    // A leak might be collected, and its block taken by another object, while its memory is
    // discarded.
    if (!isLeakSuspected(space)) giveMemoryBack(space, cell);
    freeStorage(space, kPoolSlot, cell);
    spare.push_back(link);
  };
  return {reinterpret_cast<std::byte*>(&cell), release};
}

void keepProcessCell(Ref cell, uint64_t size) {
  std::lock_guard lock(pool().mutex);
  pool().keptSizes.emplace(cell, size);
}

std::span<std::byte> findKeptCell(Ref cell) {
  std::lock_guard lock(pool().mutex);
  const auto kept = pool().keptSizes.find(cell);
  if (kept == pool().keptSizes.end()) return {};
  return {reinterpret_cast<std::byte*>(cell), kept->second};
}

}  // namespace shmsync
