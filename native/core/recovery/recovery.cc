#include "recovery.h"

#include <set>

#include "kinds.h"
#include "migration.h"
#include "objects.h"
#include "verify.h"

namespace shmsync {
namespace {

class RecoveryByKind final : public Recovery {
 public:
  void verify(Space& space) const override { shmsync::verify(space); }

  void reap(Member& by, const RecordSnapshot& record) const override {
    if (const KindTraits* traits = findKindThatReaps(roleOf(record.listId))) {
      traits->beforeReap(by, refOf(record.listId), record);
    }
    // If this fails, the record has been freed or marked since, and its next finder will reap it.
    record.change(node::freed(record.state));
  }

  void sweep(Member& by, uint32_t slot) const override {
    Space& space = by.space();
    std::set<Link> resizing;
    for (const Slot& any : space.header().slots) {
      if (const Link link = any.resizing.load()) resizing.insert(link);
    }
    forEachNode<NameEntry>(space, space.header().names, [&](NameEntry& entry, Link link) {
      if (isRemoved(space, entry)) return finishRemoval(by, entry);
      const KindTraits& traits = kindInFile(entry.kind);
      if (traits.sweepCell) traits.sweepCell(by, entry.cell * kBlockSize, slot);
      if (resizing.contains(link)) finishResize(by, entry);
    });
    if (!resizing.empty()) space.slot(slot).resizing.store(0);
    for (const KindTraits& traits : allKinds()) {
      if (traits.sweepNodes) traits.sweepNodes(by, slot);
    }
    sweepRecords(by, slot);
    sweepStorage(space, slot);
  }

  bool listBlocks(Space& space, Kind kind, Ref ref, std::vector<BlockId>& ids) const override {
    const KindTraits* traits = findKind(kind);
    return traits && traits->listBlocks && traits->listBlocks(space, ref, ids);
  }

 private:
  static void finishResize(Member& by, const NameEntry& entry) {
    try {
      announceSettings(by, entry);
    } catch (const Error&) {
      // The object has just been deleted, or has damage that is for its own users to hear of.
    }
  }

  void sweepRecords(Member& by, uint32_t slot) const {
    forEachNode<Record>(by.space(), by.space().header().records, [&](Record& record, Link link) {
      for (uint64_t state; slotIndex(node::owner(state = record.state.load())) == slot;) {
        const std::optional<RecordSnapshot> published = RecordSnapshot::read(record, link);
        if (published && published->state == state) {
          reap(by, *published);
        } else {
          record.state.cas(state, node::freed(state));
        }
      }
    });
  }
};

constexpr RecoveryByKind kRecovery;

}  // namespace

std::shared_ptr<Region> openRegion(const RegionOptions& options) {
  for (int tries = 1;; tries++) {
    try {
      return std::make_shared<Region>(options, kRecovery);
    } catch (const Error& error) {
      // An older process may put a file of its own format in place again, but not for ever.
      if (!error.is(fault::kVersion) || tries == 4) throw;
      if (!options.observe) {
        migrateFormat1(options, kRecovery);
      } else if (std::shared_ptr<Region> copy = copyOfFormat1(options, kRecovery)) {
        return copy;
      }
    }
  }
}

std::shared_ptr<Space> processSpace() {
  // Never destroyed: other threads may still be using it while the process exits.
  static const auto* space = new std::shared_ptr<Space>(makeProcessSpace(kRecovery));
  return *space;
}

}  // namespace shmsync
