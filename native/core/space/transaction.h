// Changes several Words of a space at once, with no lock.
//
// A member works out its writes against one state of the space, puts them in its slot's log, and
// commits with one compare-and-swap of the header's `commit` word. Whoever finds a commit
// unfinished copies its log into place, so a member that is killed or stopped holds nobody up. Each
// write carries its transaction's serial, which makes a late helper's compare-and-swap fail.
#pragma once

#include "space.h"

namespace shmsync {

struct LogEntry {
  Shared<uint64_t> offset;
  Shared<uint64_t> value;
};

struct Log {
  static constexpr size_t kCapacity = 31;

  Shared<uint64_t> commit;  // the commit word that it was written for
  Shared<uint64_t> length;
  LogEntry entries[kCapacity];
};
static_assert(sizeof(Log) == 512);

class Transaction {
 public:
  // Gives a slot its log, if it has none yet. That is the only room that a transaction needs.
  static void prepare(Space& space, uint32_t slot) {
    if (space.slot(slot).log.load() == 0) [[unlikely]]
      makeLog(space, slot);
  }

  // Calls body(transaction) until its writes take effect, and returns its last result. `slot` must
  // be the caller's own. A call that is overtaken may read a mixture of two states, so `body` must
  // bound its loops; what it returns or throws then is dropped.
  template <class Body>
  static auto run(Space& space, uint32_t slot, Body body) {
    for (;;) {
      Transaction transaction(space, slot);
      try {
        auto result = body(transaction);
        if (transaction.commit()) return result;
      } catch (const Error&) {
        if (transaction.isCurrent()) throw;
      }
    }
  }

  // Finishes the last commit, and returns the commit word.
  static uint64_t finishLast(Space& space);
  // The serial of the last transaction that has committed.
  static uint32_t lastSerial(Space& space) { return serialOf(space.header().commit.load()); }

  uint64_t get(const Word& word) const;
  // Writes take effect in the order in which each word was first set.
  void set(Word& word, uint64_t value);
  // The serial that this transaction's writes will carry.
  uint32_t serial() const { return serialOf(base_ + kSerialOne); }

 private:
  // The commit word is a count of commits, above the slot of the last one and this bit.
  static constexpr uint64_t kUnfinished = 1;
  static constexpr uint64_t kSerialOne = uint64_t{kSlots} << 1;
  static uint32_t serialOf(uint64_t commit) { return commit / kSerialOne & Word::kSerialMask; }

  struct Write {
    Word* word;
    uint64_t offset;
    uint64_t value;
  };

  Transaction(Space& space, uint32_t slot) : space_(space), slot_(slot), base_(finishLast(space)) {}
  static void makeLog(Space& space, uint32_t slot);
  static void replay(Space& space, uint64_t commit);
  static bool write(Space& space, uint64_t commit, Word& word, uint64_t value);
  bool isCurrent() const { return space_.header().commit.load() == base_; }
  size_t indexOf(uint64_t offset) const;
  bool commit();

  Space& space_;
  const uint32_t slot_;
  const uint64_t base_;
  size_t length_ = 0;
  Write writes_[Log::kCapacity];
};

}  // namespace shmsync
