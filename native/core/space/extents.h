// The allocator's books: which parts of the heap are storage, and which object has each.
//
// This is an ordinary sequential allocator, made safe by running inside a Transaction. Each extent,
// free or taken, has a row in a table apart from the bytes that it describes, so a stray reader of
// freed bytes meets no bookkeeping and a late helper writes to none of the user's data. Free
// extents are listed by size class, and merge with their free neighbours.
#pragma once

#include "transaction.h"

namespace shmsync {

// A row's number, counted from 1. Zero is none.
using Row = uint32_t;

struct alignas(kBlockSize) Extent {
  Word owner;           // the link of its object's cell, or 0 if it is free
  Word start;           // a link
  Word blocks;          // its length
  Word seal;            // a hash of `start` and `blocks`, above the slot that allocated it
  Word before, after;   // its neighbours in the heap, which need not touch it
  Word previous, next;  // in the list of its owner, of its size class, or of the spare rows

  static uint64_t sealOf(uint64_t start, uint64_t blocks, uint32_t slot);
  // Throws if the row has been damaged, since it might then hand out bytes that are in use.
  static void checkSeal(uint64_t seal, uint64_t start, uint64_t blocks);
  // Null if the table has no such row.
  static Extent* find(Space& space, Row row);
};
static_assert(sizeof(Extent) == 64);

[[noreturn]] void throwDamagedStorage();

// A stretch at the end of the heap that is to become storage, or more of the table of rows.
struct Growth {
  Link start;
  uint32_t blocks;
  bool isForRows;

  uint64_t end() const { return uint64_t{start} + blocks; }
  uint64_t pack() const { return start | uint64_t{blocks} << 32 | uint64_t{isForRows} << 63; }
  static Growth unpack(uint64_t bits) {
    return {static_cast<Link>(bits), static_cast<uint32_t>(bits >> 32) & INT32_MAX,
            (bits >> 63) != 0};
  }
};

class Extents {
 public:
  Extents(Space& space, Transaction& transaction)
      : space_(space), books_(space.header().storage), transaction_(transaction) {}

  // Gives the cell an extent of exactly that length. Zero if the heap must grow first.
  Row take(StorageCell& cell, uint32_t blocks, uint32_t slot);
  void release(StorageCell& cell, Row row);

  // What take() lacks, if the heap ends at `heapEnd`.
  Growth planGrowth(uint32_t blocks, Link heapEnd) const;
  // Enters a growth in the books, unless it is there already.
  void add(const Growth& growth);

  // The length in blocks of one of the parts that make up the table of rows.
  static constexpr uint32_t rowsInPart(size_t part) { return 64u << part; }

 private:
  uint32_t get(const Word& word) const { return static_cast<uint32_t>(transaction_.get(word)); }
  void set(Word& word, uint64_t value) { transaction_.set(word, value); }
  Extent& at(Row row) const;
  uint32_t lengthOf(const Extent& extent) const;
  void place(Extent& extent, Link start, uint32_t blocks, uint32_t slot = 0);
  bool isFreeAndEndsAt(Row row, Link end) const;

  size_t partCount() const;
  bool hasRowsToSpare() const;
  Row takeRow();
  void dropRow(Row row);

  void push(Word& head, Row row);
  void unlink(Word& head, Row row);
  void addFree(Row row);
  void removeFree(Row row);
  Row findFree(uint32_t blocks) const;
  Row findInClass(size_t sizeClass, uint32_t blocks, int mostSteps) const;
  void insertAfter(Row earlier, Row row);
  void mergeAndAddFree(Row row);
  void absorbNext(Row row);
  void countStored(StorageCell& cell, uint32_t change);

  Space& space_;
  StorageBooks& books_;
  Transaction& transaction_;
};

}  // namespace shmsync
