// A space is where a set of threads meet: their slots, their records and a heap that never shrinks.
// There is one for the primitives in this process's memory, and one in each region file.
#pragma once

#include <array>
#include <deque>
#include <mutex>
#include <vector>

#include "../../base/error.h"
#include "cell.h"
#include "record.h"

namespace shmsync {

class Member;
class Space;

// What a space needs done that takes knowledge of every kind of primitive. core/recovery/ supplies
// it. Every step may be repeated, by anyone, so the thread that runs one may die at any point too.
class Recovery {
 public:
  // Throws unless the structure is sound. It runs before anything is written to the space.
  virtual void verify(Space& space) const = 0;
  // Frees a dead member's record, after telling its primitive if the death means something there.
  virtual void reap(Member& by, const RecordSnapshot& record) const = 0;
  // Removes every id of a vacant slot from the whole space, so that the slot can be used again. Not
  // just its last member's: after a power cut, the pages of a file may be of different ages.
  virtual void sweep(Member& by, uint32_t slot) const = 0;
  // The kind's step of that name. False also if there is no such kind.
  virtual bool listBlocks(Space& space, Kind kind, Ref ref, std::vector<uint64_t>& ids) const = 0;

 protected:
  ~Recovery() = default;
};

class Space {
 public:
  virtual ~Space() = default;

  Header& header() const { return *header_; }
  Slot& slot(MemberId id) const { return header_->slots[slotIndex(id)]; }
  os::Futexes& futexes() { return *futexes_; }
  const Recovery& recovery() const { return recovery_; }

  // Links and offsets come from a file that may be damaged, so each is checked before use.
  std::byte* bytes(uint64_t offset, uint64_t size) {
    const Mapping* mapping = mapping_.load();
    if (!mapping->holds(offset, size)) [[unlikely]]
      mapping = &reach(offset, size);
    return mapping->base.get() + offset;
  }
  template <class T>
  T& block(Link link, uint64_t size = sizeof(T)) {
    return *reinterpret_cast<T*>(bytes(link * kBlockSize, size));
  }
  template <class T>
  T& cell(Ref ref, uint64_t size = sizeof(T)) {
    return *reinterpret_cast<T*>(refsAreAddresses_ ? ref : reinterpret_cast<Ref>(bytes(ref, size)));
  }
  // Any word of the space, the header's among them.
  Word& wordAt(uint64_t offset);
  // For an address in any of this space's mappings.
  uint64_t offsetOf(const void* address) const {
    const auto at = reinterpret_cast<uintptr_t>(address);
    for (const Mapping* mapping = mapping_.load(); mapping; mapping = mapping->earlier) {
      const uint64_t offset = at - reinterpret_cast<uintptr_t>(mapping->base.get());
      if (offset < mapping->size) return offset;
    }
    throw Error(fault::kDamaged, "an object that is said to be in it lies elsewhere");
  }
  Link linkOf(const void* block) const { return static_cast<Link>(offsetOf(block) / kBlockSize); }
  Ref refOf(Link cell) {
    return refsAreAddresses_ ? reinterpret_cast<Ref>(&block<CellHead>(cell)) : cell * kBlockSize;
  }
  bool isRegion() const { return !refsAreAddresses_; }
  // The same bytes, kept mapped for as long as the pointer lives.
  std::shared_ptr<std::byte> share(uint64_t offset, uint64_t size);

  // Zeroed blocks. A thread that dies before it links them in wastes them, and harms nothing else.
  Link allocate(uint64_t size);
  // The end of the heap that `top` describes, after making room there for `size` more bytes.
  Link makeRoom(uint64_t top, uint64_t size);

  // A stopped or sleeping thread is alive. Once this has said no of an id, it never says yes.
  bool isAlive(MemberId id) const;
  virtual Identity identify(MemberId id) const;

  // The exclusive right to a slot, which its holder's death gives up.
  bool reserveSlot(uint32_t index);
  void releaseSlot(uint32_t index);
  // Picks the id of the next occupant of a reserved slot and vouches for its life; 0 if none is
  // left.
  virtual MemberId nextMemberId(MemberId previous, Identity identity) = 0;

 protected:
  struct Mapping {
    std::shared_ptr<std::byte> base;
    uint64_t size;
    const Mapping* earlier = nullptr;  // the last that had another base
    bool holds(uint64_t offset, uint64_t length) const {
      return offset >= sizeof(Header) && offset % kBlockSize == 0 && length <= size &&
             offset <= size - length;
    }
  };

  Space(const Recovery& recovery, bool refsAreAddresses, uint64_t maxSize)
      : recovery_(recovery), refsAreAddresses_(refsAreAddresses), maxSize_(maxSize) {}
  // Maps the header, which must exist by now, and gives a new space its nonce.
  void start();
  static uint64_t roundUpSize(uint64_t size);

  virtual void grow(uint64_t size) = 0;
  virtual Mapping mapAll() = 0;
  virtual bool lockSlot(uint32_t /*index*/) { return true; }
  virtual void unlockSlot(uint32_t /*index*/) {}
  virtual bool isVouchedFor(MemberId /*id*/) const { return false; }

 private:
  const Mapping& reach(uint64_t offset, uint64_t size);

  const Recovery& recovery_;
  const bool refsAreAddresses_;
  const uint64_t maxSize_;
  Header* header_ = nullptr;
  std::optional<os::Futexes> futexes_;
  std::array<std::atomic<bool>, kSlots> reservedHere_{};

  // A space that outgrows its mapping is mapped again. Older mappings stay, so no pointer goes
  // stale.
  std::mutex remapping_;
  std::deque<Mapping> mappings_;
  std::atomic<const Mapping*> mapping_ = nullptr;
};

// A space for primitives in this process's own memory, which is never given back.
std::shared_ptr<Space> makeProcessSpace(const Recovery& recovery);

[[noreturn]] void throwEndlessList();

// A hash bucket: a list that nodes join at the head and never leave. So it needs no lock, and
// can be walked whatever other threads are doing, or were doing when they died.
template <class Node>
class Chain {
 public:
  Chain(Space& space, Shared<Link>& head) : space_(space), head_(head) {}

  // Calls visit(node, link) until it returns true, and says whether it did.
  template <class Visit>
  bool find(Visit visit) const {
    // Brent's test for a loop, which only a damaged file can have.
    Link link = head_.load();
    Link mark = 0;
    for (uint64_t steps = 1; link != 0; steps++) {
      if (link == mark) [[unlikely]]
        throwEndlessList();
      if ((steps & (steps - 1)) == 0) mark = link;  // std::has_single_bit can be a library call
      Node& node = space_.block<Node>(link);
      if (visit(node, link)) return true;
      link = node.next.load();
    }
    return false;
  }

  void push(Link link) const {
    Node& node = space_.block<Node>(link);
    Link first;
    do {
      first = head_.load();
      node.next.stage(first);
    } while (!head_.cas(first, link));
  }

 private:
  Space& space_;
  Shared<Link>& head_;
};

// Calls visit(node, link) for every node of a table.
template <class Node, size_t Buckets, class Visit>
void forEachNode(Space& space, Shared<Link> (&table)[Buckets], Visit visit) {
  for (Shared<Link>& head : table) {
    if (head.load() == 0) [[likely]]
      continue;
    Chain<Node>(space, head).find([&](Node& node, Link link) {
      visit(node, link);
      return false;
    });
  }
}

constexpr uint64_t blocksFor(uint64_t size) { return (size + kBlockSize - 1) / kBlockSize; }
constexpr Link announcedIn(uint64_t top) { return (top & ~Header::kGrowing) >> 32; }
constexpr uint64_t heapEnd(uint64_t top) { return kFirstBlock + (top & UINT32_MAX); }

}  // namespace shmsync
