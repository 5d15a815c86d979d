#include "recovery.h"

#include "kinds.h"
#include "migration.h"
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
    forEachNode<NameEntry>(space, space.header().names, [&](NameEntry& entry, Link) {
      const KindTraits& traits = kindInFile(entry.kind);
      const Ref ref = entry.cell * kBlockSize;
      if (isRemoved(space, entry)) {
        if (traits.afterRemoval) traits.afterRemoval(by, ref);
      } else if (traits.sweepCell) {
        traits.sweepCell(by, ref, slot);
      }
    });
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
