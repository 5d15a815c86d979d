#include "extents.h"

#include <algorithm>
#include <bit>

#include "../../base/hash.h"

namespace shmsync {
namespace {

constexpr uint32_t kLeastGrowth = (16 << 10) / kBlockSize;
constexpr size_t kClassesPerWord = StorageBooks::kSizeClasses / StorageBooks::kClassWords;

// Each length below 16 is a class. Above that, each power of two is cut into eight classes.
size_t sizeClassOf(uint32_t blocks) {
  const int shift = std::max(static_cast<int>(std::bit_width(blocks)) - 4, 0);
  return std::min<size_t>(shift * 8 + (blocks >> shift), StorageBooks::kSizeClasses - 1);
}

uint64_t rowsBeforePart(size_t part) { return Extents::rowsInPart(part) - Extents::rowsInPart(0); }

}  // namespace

void throwDamagedStorage() { throw Error(fault::kDamaged, "its storage is corrupt"); }

uint64_t Extent::sealOf(uint64_t start, uint64_t blocks, uint32_t slot) {
  return (mix(start << 32 | blocks) << kSlotBits | slot) & Word::kMaxValue;
}

void Extent::checkSeal(uint64_t seal, uint64_t start, uint64_t blocks) {
  if (blocks == 0 || seal != sealOf(start, blocks, seal % kSlots)) throwDamagedStorage();
}

Extent* Extent::find(Space& space, Row row) {
  if (row == 0) return nullptr;
  const size_t part = std::bit_width((row - 1) / Extents::rowsInPart(0) + 1) - 1;
  if (part >= StorageBooks::kRowParts) return nullptr;
  const uint64_t first = space.header().storage.rowParts[part].load();
  if (first == 0) return nullptr;
  return &space.block<Extent>(static_cast<Link>(first + (row - 1 - rowsBeforePart(part))));
}

Extent& Extents::at(Row row) const {
  Extent* const extent = Extent::find(space_, row);
  if (!extent) throwDamagedStorage();
  return *extent;
}

uint32_t Extents::lengthOf(const Extent& extent) const {
  const uint32_t blocks = get(extent.blocks);
  Extent::checkSeal(transaction_.get(extent.seal), get(extent.start), blocks);
  return blocks;
}

void Extents::place(Extent& extent, Link start, uint32_t blocks, uint32_t slot) {
  set(extent.start, start);
  set(extent.blocks, blocks);
  set(extent.seal, Extent::sealOf(start, blocks, slot));
}

bool Extents::isFreeAndEndsAt(Row row, Link end) const {
  return row != 0 && get(at(row).owner) == 0 && get(at(row).start) + lengthOf(at(row)) == end;
}

size_t Extents::partCount() const {
  size_t count = 0;
  while (count < StorageBooks::kRowParts && get(books_.rowParts[count]) != 0) count++;
  return count;
}

// Two: one for what is left of a split extent, and one for a growth that is under way.
bool Extents::hasRowsToSpare() const {
  const uint64_t rows = rowsBeforePart(partCount());
  if (get(books_.rowsUsed) > rows) throwDamagedStorage();
  return get(books_.rowsUsed) + 2 <= rows + get(books_.spareCount);
}

Row Extents::takeRow() {
  if (const Row spare = get(books_.firstSpare)) {
    set(books_.firstSpare, get(at(spare).next));
    set(books_.spareCount, get(books_.spareCount) - 1);
    return spare;
  }
  const Row row = get(books_.rowsUsed) + 1;
  set(books_.rowsUsed, row);
  return row;
}

void Extents::dropRow(Row row) {
  set(at(row).next, get(books_.firstSpare));
  set(books_.firstSpare, row);
  set(books_.spareCount, get(books_.spareCount) + 1);
}

void Extents::push(Word& head, Row row) {
  const Row next = get(head);
  set(at(row).previous, 0);
  set(at(row).next, next);
  if (next != 0) set(at(next).previous, row);
  set(head, row);
}

void Extents::unlink(Word& head, Row row) {
  const Row previous = get(at(row).previous);
  const Row next = get(at(row).next);
  Word& incoming = previous != 0 ? at(previous).next : head;
  if (get(incoming) != row) throwDamagedStorage();
  set(incoming, next);
  if (next != 0) set(at(next).previous, previous);
}

void Extents::addFree(Row row) {
  const size_t sizeClass = sizeClassOf(get(at(row).blocks));
  push(books_.firstFree[sizeClass], row);
  Word& inUse = books_.classesInUse[sizeClass / kClassesPerWord];
  set(inUse, get(inUse) | 1u << sizeClass % kClassesPerWord);
}

void Extents::removeFree(Row row) {
  if (get(at(row).owner) != 0) throwDamagedStorage();
  const size_t sizeClass = sizeClassOf(lengthOf(at(row)));
  unlink(books_.firstFree[sizeClass], row);
  Word& inUse = books_.classesInUse[sizeClass / kClassesPerWord];
  if (get(books_.firstFree[sizeClass]) == 0) {
    set(inUse, get(inUse) & ~(1u << sizeClass % kClassesPerWord));
  }
}

Row Extents::findInClass(size_t sizeClass, uint32_t blocks, int mostSteps) const {
  Row row = get(books_.firstFree[sizeClass]);
  for (; row != 0 && mostSteps > 0; row = get(at(row).next), mostSteps--) {
    if (get(at(row).blocks) >= blocks) return row;
  }
  return 0;
}

// An extent of the request's own class may be too short, and any of a larger class will do.
Row Extents::findFree(uint32_t blocks) const {
  const size_t own = sizeClassOf(blocks);
  if (const Row row = findInClass(own, blocks, 4)) return row;
  for (size_t from = own + 1; from < StorageBooks::kSizeClasses;) {
    const uint32_t inUse =
        get(books_.classesInUse[from / kClassesPerWord]) >> from % kClassesPerWord;
    if (inUse != 0) {
      if (const Row row = findInClass(from + std::countr_zero(inUse), blocks, 1)) return row;
      throwDamagedStorage();  // no growth would help
    }
    from += kClassesPerWord - from % kClassesPerWord;
  }
  if (const Row row = findInClass(own, blocks, 64)) return row;
  const Row last = get(books_.lastRow);
  return last != 0 && get(at(last).owner) == 0 && get(at(last).blocks) >= blocks ? last : 0;
}

void Extents::insertAfter(Row earlier, Row row) {
  const Row later = earlier != 0 ? get(at(earlier).after) : 0;
  set(at(row).before, earlier);
  set(at(row).after, later);
  if (earlier != 0) set(at(earlier).after, row);
  set(later != 0 ? at(later).before : books_.lastRow, row);
}

void Extents::absorbNext(Row row) {
  Extent& extent = at(row);
  const Row absorbed = get(extent.after);
  const Row later = get(at(absorbed).after);
  place(extent, get(extent.start), lengthOf(extent) + lengthOf(at(absorbed)));
  set(extent.after, later);
  set(later != 0 ? at(later).before : books_.lastRow, row);
  dropRow(absorbed);
}

void Extents::mergeAndAddFree(Row row) {
  const Row later = get(at(row).after);
  if (later != 0 && get(at(later).owner) == 0 && isFreeAndEndsAt(row, get(at(later).start))) {
    removeFree(later);
    absorbNext(row);
  }
  const Row earlier = get(at(row).before);
  if (isFreeAndEndsAt(earlier, get(at(row).start))) {
    if (get(at(earlier).after) != row) throwDamagedStorage();
    removeFree(earlier);
    absorbNext(earlier);
    row = earlier;
  }
  addFree(row);
}

void Extents::countStored(StorageCell& cell, uint32_t change) {
  for (Word* count : {&cell.storedBlocks, &books_.storedBlocks}) set(*count, get(*count) + change);
}

Row Extents::take(StorageCell& cell, uint32_t blocks, uint32_t slot) {
  const Row row = findFree(blocks);
  if (row == 0) return 0;
  Extent& extent = at(row);
  const Link start = get(extent.start);
  const uint32_t excess = lengthOf(extent) - blocks;
  if (excess > 0 && !hasRowsToSpare()) return 0;

  removeFree(row);
  if (excess > 0) {
    const Row rest = takeRow();
    place(at(rest), start + blocks, excess);
    insertAfter(row, rest);
    addFree(rest);
  }
  place(extent, start, blocks, slot);
  set(extent.owner, space_.linkOf(&cell));
  push(cell.firstExtent, row);
  countStored(cell, blocks);
  return row;
}

void Extents::release(StorageCell& cell, Row row) {
  Extent& extent = at(row);
  if (get(extent.owner) != space_.linkOf(&cell)) throwDamagedStorage();
  set(extent.owner, 0);  // first, because findBlock() trusts the rest while this is unchanged
  unlink(cell.firstExtent, row);
  countStored(cell, 0 - lengthOf(extent));
  mergeAndAddFree(row);
}

Growth Extents::planGrowth(uint32_t blocks, Link heapEnd) const {
  if (!hasRowsToSpare()) {
    if (partCount() == StorageBooks::kRowParts) throw Error(fault::kFull, "it has too many parts");
    return {heapEnd, rowsInPart(partCount()), true};
  }
  const Row last = get(books_.lastRow);
  const uint32_t have = isFreeAndEndsAt(last, heapEnd) ? get(at(last).blocks) : 0;
  // Records and names between two growths keep them from merging. Without the extra eighth, a value
  // that got a little longer each time would leave a useless extent behind at every step.
  const bool touchesLast = get(books_.end) == heapEnd;
  const uint32_t wanted = blocks - std::min(have, blocks) + (touchesLast ? 0 : blocks / 8);
  return {heapEnd, std::max(wanted, kLeastGrowth), false};
}

void Extents::add(const Growth& growth) {
  if (get(books_.end) > growth.start) return;
  set(books_.end, growth.end());
  if (growth.isForRows) {
    const size_t part = partCount();
    if (part == StorageBooks::kRowParts || growth.blocks != rowsInPart(part)) throwDamagedStorage();
    set(books_.rowParts[part], growth.start);
    return;
  }
  const Row row = takeRow();
  place(at(row), growth.start, growth.blocks);
  insertAfter(get(books_.lastRow), row);
  mergeAndAddFree(row);
}

}  // namespace shmsync
