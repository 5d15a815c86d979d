#include "keyed_mutex.h"

#include <bit>
#include <cstring>

namespace shmsync {
namespace {

// While many keys are held these are all in use, and each fresh key looks at them in vain.
constexpr unsigned kClaimsOnTopShelf = 3;

Shared<uint64_t>* wordsAt(Space& space, Link link, size_t count) {
  Claim& claim = space.block<Claim>(link, sizeof(Claim) + count * 8);
  return reinterpret_cast<Shared<uint64_t>*>(&claim + 1);
}

bool spells(Space& space, const Claim& claim, Link link, const KeyText& key) {
  if (claim.hash.peek() != key.hash || claim.table.peek() != key.table ||
      claim.length.peek() != key.length || claim.capacity.peek() < key.wordCount()) {
    return false;
  }
  const Shared<uint64_t>* words = wordsAt(space, link, key.wordCount());
  for (size_t i = 0; i < key.wordCount(); i++) {
    if (words[i].peek() != key.words[i]) return false;
  }
  return true;
}

uint64_t abandoned(uint64_t state) {
  return (state & ~(node::kOwner | Claim::kGuarded)) | Claim::kAbandoned;
}

void abandon(Space& space, const ClaimSnapshot& entry) {
  if (!(entry.state & Claim::kHeld)) {
    entry.change(node::freed(entry.state));
    return;
  }
  const Identity identity = space.identify(entry.owner());
  const Identity recorded = entry.claim->deadOwner.load();
  if (entry.claim->state.load() == entry.state && entry.claim->deadOwner.cas(recorded, identity)) {
    entry.change(abandoned(entry.state));
  }
}

}  // namespace

KeyText::KeyText(Space& space, uint64_t tableId, const uint64_t* text, size_t codeUnits)
    : table(tableId), words(text), length(codeUnits) {
  // Seeded, so that whoever chooses the keys cannot pile them into one bucket.
  hash = mix(space.header().nonce.load() ^ table) ^ length;
  for (size_t i = 0; i < wordCount(); i++) hash = mix(hash ^ words[i]);
  hash = refOf(hash);
}

template <class Filter>
std::optional<ClaimSnapshot> KeyedMutex::find(Filter filter) const {
  Space& space = member_.space();
  const uint16_t tag = tagOf(key_.hash);
  ShelfCursor at(space, key_.hash);
  do {
    const Shelf& shelf = at.shelf();
    Link link;
    for (size_t place = 0; place < Shelf::kPlaces && (link = shelf.claims[place].load()); place++) {
      while (shelf.tags[place].load() == tag) {
        Claim& claim = space.block<Claim>(link);
        const ClaimSnapshot entry{&claim, link, claim.state.load()};
        if (!(entry.state & node::kPublished) || !filter(entry)) break;
        const bool isSameKey = spells(space, claim, link, key_);
        if (claim.state.load() != entry.state) continue;
        if (isSameKey) return entry;
        break;
      }
    }
  } while (at.descend(key_.hash));
  return std::nullopt;
}

std::optional<ClaimSnapshot> KeyedMutex::holder() const {
  return find([](const ClaimSnapshot& entry) { return (entry.state & Claim::kHeld) != 0; });
}

// Ends with a claim that this thread owns and has tagged, but not yet published.
ClaimSnapshot KeyedMutex::takeClaim(bool mayDispose) {
  Space& space = member_.space();
  std::optional<ClaimSnapshot> made;
  for (ShelfCursor at(space, key_.hash);; at.descendOrGrow(key_.hash)) {
    Shelf& shelf = at.shelf();
    const auto tagged = [&](size_t place, const ClaimSnapshot& mine) {
      // Not staged: it is the first thing that a rival reads.
      if (shelf.tags[place].load() != tagOf(key_.hash)) shelf.tags[place].store(tagOf(key_.hash));
      return mine;
    };
    size_t used = 0;
    while (used < Shelf::kPlaces && shelf.claims[used].load() != 0) used++;

    // The newest first: it was made because the others were in use, as they may be still.
    unsigned fitting = 0;
    for (size_t place = used; !made && place-- > 0;) {
      const Link link = shelf.claims[place].load();
      Claim& claim = space.block<Claim>(link);
      if (claim.capacity.load() < key_.wordCount()) continue;
      fitting++;
      const uint64_t state = claim.state.load();
      const bool isLitter = mayDispose && node::owner(state) == 0 && (state & Claim::kDisposable);
      const uint64_t taken = node::taken(state, member_.id());
      if ((node::isFree(state) || isLitter) && claim.state.cas(state, taken))
        return tagged(place, {&claim, link, taken});
    }
    if (at.isAtTop() && fitting >= kClaimsOnTopShelf) continue;
    for (size_t place = used; place < Shelf::kPlaces; place++) {
      if (!made) made = makeClaim();
      if (shelf.claims[place].cas(0, made->link)) return tagged(place, *made);
    }
  }
}

ClaimSnapshot KeyedMutex::makeClaim() {
  // Sizes are powers of two, so that a shelf cannot collect a claim of every length.
  const uint64_t size = std::bit_ceil(blocksFor(sizeof(Claim) + key_.wordCount() * 8)) * kBlockSize;
  const Link link = member_.space().allocate(size);
  const ClaimSnapshot made{&member_.space().block<Claim>(link), link, node::taken(0, member_.id())};
  made.claim->state.stage(made.state);
  made.claim->capacity.stage(static_cast<uint16_t>((size - sizeof(Claim)) / 8));
  return made;
}

// In process memory a table is only a number, and cannot be deleted.
void KeyedMutex::keepPresent(Claim& mine) const {
  Space& space = member_.space();
  if (!space.isRegion() || space.cell<CellHead>(key_.table).keepPresent()) return;
  mine.state.store(node::freed(mine.state.load()));
  throwRemovedObject();
}

Link KeyedMutex::claim(uint64_t flags) {
  ClaimSnapshot mine = takeClaim(flags & Claim::kDisposable);
  Shared<uint64_t>* words = wordsAt(member_.space(), mine.link, key_.wordCount());
  for (size_t i = 0; i < key_.wordCount(); i++) words[i].stage(key_.words[i]);
  mine.claim->length.stage(static_cast<uint16_t>(key_.length));
  mine.claim->table.stage(key_.table);
  mine.claim->hash.stage(key_.hash);
  mine.claim->state.store(mine.state |= node::kPublished | flags);
  keepPresent(*mine.claim);

  if (!find([&](const ClaimSnapshot& entry) { return entry.link != mine.link; })) {
    mine.claim->state.stage(mine.state | Claim::kHeld);
    return mine.link;
  }
  mine.claim->state.store(node::freed(mine.state));
  dispatch();  // a waiter may have seen the claim, and gone to sleep
  return 0;
}

[[gnu::flatten]] Link KeyedMutex::tryFastLock(uint64_t flags) {
  return admitsNewcomers(waiters_) ? claim(flags) : 0;
}

Release KeyedMutex::unlock(bool guarded) {
  const std::optional<ClaimSnapshot> mine = holder();
  return mine ? unlock(member_, mine->link, guarded) : Release::kNotHeld;
}

Release KeyedMutex::unlock(Member& member, Link link, bool guarded) {
  Claim& claim = member.space().block<Claim>(link);
  const uint64_t state = claim.state.load();
  if (node::owner(state) != member.id()) return Release::kNotHeld;
  if (guarded != ((state & Claim::kGuarded) != 0)) return Release::kHeldOtherwise;
  const WaitList waiters(member, listIdOf(claim.hash.load(), Role::kKey));
  claim.state.store(state & Claim::kAbandoned ? abandoned(state) : node::freed(state));
  if (!isQuiet(waiters)) waiters.offerFront([](const RecordSnapshot&) { return true; });
  return Release::kReleased;
}

void KeyedMutex::markRecovered() {
  const std::optional<ClaimSnapshot> mine = holder();
  if (mine && mine->owner() == member_.id()) mine->claim->state.clear(Claim::kAbandoned);
}

void KeyedMutex::restoreAbandoned(Identity deadOwner, bool disposable) {
  const Link link = claim(0);  // a disposable claim could take the place of another
  if (link == 0) return;
  Claim& mine = member_.space().block<Claim>(link);
  mine.deadOwner.store(deadOwner);
  mine.state.store(abandoned(mine.state.load()) | Claim::flags(false, disposable));
}

void KeyedMutex::dispatch() {
  waiters_.offerFront([&](const RecordSnapshot&) {
    return !find([](const ClaimSnapshot& entry) { return entry.owner() != 0; });
  });
}

void KeyedMutex::repair() {
  Space& space = member_.space();
  const auto isDead = [&](const ClaimSnapshot& entry) {
    return entry.owner() != 0 && !space.isAlive(entry.owner());
  };
  while (const std::optional<ClaimSnapshot> dead = find(isDead)) abandon(space, *dead);
}

void KeyedMutex::sweep(Member& by, uint32_t slot) {
  Space& space = by.space();
  forEachClaim(space, [&](Claim& claim, Link link) {
    for (uint64_t state; slotIndex(node::owner(state = claim.state.load())) == slot;) {
      abandon(space, {&claim, link, state});
    }
    const uint64_t state = claim.state.load();
    const bool awaitsRecovery = (state & node::kPublished) && node::owner(state) == 0;
    if (awaitsRecovery && space.isRegion() &&
        space.cell<CellHead>(claim.table.load()).isRemoved()) {
      claim.state.cas(state, node::freed(state));
    }
  });
}

bool KeyedMutex::hasBusyKey(Member& by, Ref table) {
  Space& space = by.space();
  bool isBusy = false;
  // Waiters first: one that is going in publishes its claim before it leaves.
  forEachNode<Record>(space, space.header().records, [&](Record& record, Link link) {
    const std::optional<RecordSnapshot> waiter = RecordSnapshot::read(record, link);
    isBusy = isBusy || (waiter && roleOf(waiter->listId) == Role::kKey &&
                        waiter->amount * kBlockSize == table && space.isAlive(waiter->owner()));
  });
  forEachClaim(space, [&](Claim& claim, Link) {
    const uint64_t state = claim.state.load();
    isBusy = isBusy || ((state & node::kPublished) && claim.table.load() == table &&
                        node::owner(state) != 0 && space.isAlive(node::owner(state)));
  });
  return isBusy;
}

void KeyedMutex::survey(Space& space, Survey& survey) {
  forEachShelf(space, [&](const ShelfCursor& at) {
    if (const Link below = at.shelf().below.load())
      survey.add(below, at.shelvesBelow() * sizeof(Shelf));
  });
  forEachClaim(space, [&](Claim& claim, Link link) {
    survey.add(link, sizeof(Claim) + claim.capacity.load() * 8);
    // A sweep reads the cell that it names.
    if (claim.state.load() & node::kPublished) space.cell<CellHead>(claim.table.load());
  });
}

std::optional<std::u16string> KeyedMutex::textOf(Space& space, const ClaimSnapshot& entry) {
  const size_t length = entry.claim->length.peek();
  if (length > KeyText::kMaxLength) return std::nullopt;
  std::vector<uint64_t> copy(wordsFor(length * 2) + 1);
  const Shared<uint64_t>* words = wordsAt(space, entry.link, copy.size() - 1);
  for (size_t i = 0; i + 1 < copy.size(); i++) copy[i] = words[i].peek();
  if (!node::isSameUse(entry.claim->state.load(), entry.state)) return std::nullopt;
  std::u16string text(length, 0);
  std::memcpy(text.data(), copy.data(), length * 2);
  return text;
}

KeyWait::KeyWait(const Caller& caller, const KeyText& key, uint64_t flags)
    : BargingWait(caller, listIdOf(key.hash, Role::kKey),
                  static_cast<Link>(key.table / kBlockSize)),
      key_(key),
      mutex_(caller.member, key_.text()),
      flags_(flags) {}

Status KeyWait::attempt() {
  if (overdueAhead() == 0) return take();
  if (isPublished()) dispatch();  // a release may have counted on this waiter, and woken nobody
  return Status::kPending;
}

MemberId KeyWait::obstacle() {
  const std::optional<ClaimSnapshot> rival = mutex_.find([](const ClaimSnapshot&) { return true; });
  return rival ? rival->owner() : 0;
}

Status KeyWait::take() {
  for (;;) {
    const std::optional<ClaimSnapshot> rival =
        mutex_.find([](const ClaimSnapshot&) { return true; });
    if (!rival) {
      if (mutex_.claim(flags_)) return Status::kDone;
    } else if (rival->owner() != 0) {
      return Status::kPending;
    } else if (rival->change(node::taken(rival->state, member().id()) | node::kPublished |
                             Claim::kHeld | Claim::kAbandoned | (flags_ & Claim::kGuarded) |
                             (flags_ & rival->state & Claim::kDisposable))) {
      mutex_.keepPresent(*rival->claim);
      return Status::kAbandoned;
    }
  }
}

MemberId KeyWait::holder() {
  const std::optional<ClaimSnapshot> entry = mutex_.holder();
  return entry ? entry->owner() : 0;
}

}  // namespace shmsync
