#include "objects.h"

#include "../space/storage.h"
#include "../wait/lease.h"
#include "kinds.h"

namespace shmsync {
namespace {

// How long a deleter outwaits a brief use, which may be that of another deleter.
constexpr Nanos kDeletePatience = 5 * kMillisecond;
constexpr int kLeastDeleteTries = 3;

// An array's `askers` is a session, above the one member that has asked for it then, or kSeveral.
constexpr uint64_t kSeveral = kMemberIdMask + 1;
constexpr uint64_t askersIn(uint32_t session, uint64_t who) {
  return uint64_t{session} << 32 | who;
}

bool hasOtherAsker(const Member& member, uint64_t askers) {
  return askers >> 32 == member.session() && askers != askersIn(member.session(), member.id());
}

void askForArray(Member& member, NameEntry& entry) {
  for (;;) {
    const uint64_t askers = entry.askers.load();
    if (askers == NameEntry::kRemoved) throwRemovedObject();
    const uint64_t who = hasOtherAsker(member, askers) ? kSeveral : member.id();
    if (entry.askers.cas(askers, askersIn(member.session(), who))) return;
  }
}

bool deleteArray(Member& member, NameEntry& entry) {
  for (;;) {
    const uint64_t askers = entry.askers.load();
    if (askers == NameEntry::kRemoved) return false;
    if (hasOtherAsker(member, askers)) {
      throw Error(fault::kInUse,
                  "another thread has asked for that array since the region was last unused, so it "
                  "cannot be deleted");
    }
    if (entry.askers.cas(askers, NameEntry::kRemoved)) return true;
  }
}

// Whether a live member waits for the object, or counts a hold of it in a lease.
bool isHeldOrAwaited(Member& member, Ref ref) {
  bool isFound = false;
  for (uint8_t number = 0; number < kRoles; number++) {
    const auto role = static_cast<Role>(number);
    if (!namesCell(role)) continue;
    const WaitList list(member, listIdOf(ref, role));
    list.reapDead([](const RecordSnapshot&) { return true; });
    if (isLease(role)) {
      isFound |= Leases(member, listIdOf(ref, role)).revokeAll() > 0;
    } else {
      list.forEach([&](const RecordSnapshot&) { isFound = true; });
    }
  }
  return isFound;
}

enum class Deletion { kDone, kDoneByAnother, kRefused };

Deletion tryMarkRemoved(Member& member, const KindTraits& traits, Ref ref) {
  CellHead& cell = member.space().cell<CellHead>(ref);
  const uint32_t stamp = cell.stamp.load();
  if (stamp == CellHead::kRemoved) return Deletion::kDoneByAnother;
  // A fast path that takes a lock reads no stamp, so only holding that lock keeps it out.
  if (traits.tryLockForGood) {
    if (isHeldOrAwaited(member, ref) || !traits.tryLockForGood(member, ref))
      return Deletion::kRefused;
    cell.stamp.store(CellHead::kRemoved);
    return Deletion::kDone;
  }

  const uint32_t mark = CellHead::deletingBy(member.id());
  if (!cell.stamp.cas(stamp, mark)) return Deletion::kRefused;
  const bool isBusy = isHeldOrAwaited(member, ref) || (traits.isBusy && traits.isBusy(member, ref));
  const bool isMarkIntact = cell.stamp.cas(mark, isBusy ? 0 : CellHead::kRemoved);
  return isMarkIntact && !isBusy ? Deletion::kDone : Deletion::kRefused;
}

bool markRemoved(Member& member, const KindTraits& traits, Ref ref) {
  const Nanos deadline = os::now() + kDeletePatience;
  for (int tries = 0; tries < kLeastDeleteTries || os::now() < deadline; tries++, os::yieldCpu()) {
    const Deletion outcome = tryMarkRemoved(member, traits, ref);
    if (outcome != Deletion::kRefused) return outcome == Deletion::kDone;
  }
  throw Error(fault::kInUse, "an object cannot be deleted while it is held or awaited");
}

bool deletePrimitive(Member& member, const KindTraits& traits, Ref ref) {
  Space& space = member.space();
  if (!traits.listBlocks) {
    if (!markRemoved(member, traits, ref)) return false;
    if (traits.afterRemoval) traits.afterRemoval(member, ref);
    return true;
  }
  StorageCell& cell = space.cell<StorageCell>(ref);
  StorageUse use(member, cell);  // if this member dies, its sweep frees the blocks
  if (!markRemoved(member, traits, ref)) return false;
  if (traits.afterRemoval) traits.afterRemoval(member, ref);
  freeStorage(space, slotIndex(member.id()), cell);
  return true;
}

}  // namespace

bool askForObject(Member& member, Link link, const SettingsRequest& request) {
  Space& space = member.space();
  NameEntry& entry = space.block<NameEntry>(link);
  const Ref ref = entry.cell * kBlockSize;
  const KindTraits& traits = kindInFile(entry.kind);
  // Its deleter may have died half-way, and the old object must not work beside the new one.
  if (const NameEntry* old = findPredecessor(space, link)) finishRemoval(member, *old);
  if (traits.kind == Kind::kArray) {
    askForArray(member, entry);
    return true;
  }
  space.cell<CellHead>(ref).checkPresent();
  if (!traits.hasSettings && !traits.listBlocks) return true;
  if (traits.listBlocks) space.cell<StorageCell>(ref).kind.store(traits.kind);
  SettingsCell& cell = space.cell<SettingsCell>(ref);
  if (!request.resize) return askForSettings(member, cell, request);

  // If this member dies half-way, the next sweep finishes. Until then, the first announcement at
  // least keeps idle threads from acting on the old settings.
  member.slot().resizing.store(link);
  announceSettings(member, entry);
  askForSettings(member, cell, request);
  announceSettings(member, entry);
  member.slot().resizing.store(0);
  return true;
}

void announceSettings(Member& by, const NameEntry& entry) {
  Transaction::finishLast(by.space());
  if (const auto step = kindInFile(entry.kind).settingsChanged) step(by, entry.cell * kBlockSize);
}

void finishRemoval(Member& by, const NameEntry& entry) {
  if (const auto step = kindInFile(entry.kind).afterRemoval) step(by, entry.cell * kBlockSize);
}

bool deleteObject(Member& member, std::string_view name) {
  const std::optional<NamedObject> object = findObject(member.space(), name);
  if (!object) return false;
  const KindTraits& traits = kindInFile(object->shape.kind);
  try {
    return traits.kind == Kind::kArray
               ? deleteArray(member, member.space().block<NameEntry>(object->entry))
               : deletePrimitive(member, traits, object->ref);
  } catch (const Error& error) {
    if (error.is(fault::kRemoved)) return false;  // another deleter was first
    throw;
  }
}

}  // namespace shmsync
