// The claims by which keys are held, and the table in which they are found.
//
// The table is a tree of shelves. A key's hash picks a shelf in the header, then one among the 64
// below that, and below those the shelves form a list. A key may be on any shelf of its path, and
// goes to the first with room. So keys that come and go reuse the few claims of the top level, and
// many held at once spread over the second.
//
// Claims and shelves are added and never removed, so the table is read without a lock. A shelf
// keeps a tag of each claim's hash, so a search reads one cache line a level and no other key's
// claim.
#pragma once

#include "../space/space.h"

namespace shmsync {

// The key follows it, as UTF-16, so that no two JavaScript strings are confused.
struct Claim {
  static constexpr uint64_t kHeld = 1ull << 25;  // it met no rival
  static constexpr uint64_t kGuarded = 1ull << 26;
  static constexpr uint64_t kAbandoned = 1ull << 27;   // with no owner, until somebody recovers
  static constexpr uint64_t kDisposable = 1ull << 28;  // its holder said there is nothing to repair
  static constexpr uint64_t flags(bool guarded, bool disposable) {
    return (guarded ? kGuarded : 0) | (disposable ? kDisposable : 0);
  }

  Shared<uint64_t> state;
  uint32_t unused;
  Shared<uint16_t> capacity;  // in words
  Shared<uint16_t> length;    // in code units
  Shared<uint64_t> table;
  Shared<uint64_t> hash;
  Shared<Identity> deadOwner;
};
static_assert(sizeof(Claim) == 40);

// Never 0, the tag of a place that has not been used.
constexpr uint16_t tagOf(uint64_t hash) { return static_cast<uint16_t>(hash >> 32) | 1; }

// A shelf, and where it stands in the tree.
class ShelfCursor {
 public:
  ShelfCursor(Space& space, uint64_t hash)
      : space_(space), shelf_(&space.header().shelves[hash % kTopShelves]) {}

  Shelf& shelf() const { return *shelf_; }
  bool isAtTop() const { return link_ == 0; }
  uint32_t shelvesBelow() const { return isAtTop() ? 64 : 1; }

  // Moves down the path of `hash`. False if there are no shelves below.
  bool descend(uint64_t hash) {
    const Link first = shelf_->below.load();
    if (first == 0) return false;
    if (first <= link_) [[unlikely]]
      throwEndlessList();  // a shelf is always made after the one above it
    link_ = first + (isAtTop() ? hash / kTopShelves % shelvesBelow() : 0);
    shelf_ = &space_.block<Shelf>(link_);
    return true;
  }
  void descendOrGrow(uint64_t hash) {
    while (!descend(hash)) shelf_->below.cas(0, space_.allocate(shelvesBelow() * sizeof(Shelf)));
  }

  // Calls visit(cursor) for this shelf and all those below it.
  template <class Visit>
  void forEach(Visit& visit) const {
    visit(*this);
    for (uint64_t index = 0; index < shelvesBelow(); index++) {
      ShelfCursor below = *this;
      if (!below.descend(index * kTopShelves)) return;
      do visit(below);
      while (below.descend(0));
    }
  }

 private:
  Space& space_;
  Shelf* shelf_;
  Link link_ = 0;
};

template <class Visit>
void forEachShelf(Space& space, Visit visit) {
  for (uint32_t index = 0; index < kTopShelves; index++) ShelfCursor(space, index).forEach(visit);
}

// Calls visit(claim, link) for every claim of the space.
template <class Visit>
void forEachClaim(Space& space, Visit visit) {
  forEachShelf(space, [&](const ShelfCursor& at) {
    for (const Shared<Link>& place : at.shelf().claims) {
      if (const Link link = place.load()) visit(space.block<Claim>(link), link);
    }
  });
}

}  // namespace shmsync
