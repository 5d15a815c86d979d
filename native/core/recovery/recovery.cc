#include "recovery.h"

#include "kinds.h"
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
      const KindTraits* traits = findKind(entry.kind);
      if (traits && traits->sweepCell) traits->sweepCell(by, entry.cell * kBlockSize, slot);
    });
    for (const KindTraits& traits : allKinds()) {
      if (traits.sweepNodes) traits.sweepNodes(by, slot);
    }
    sweepRecords(by, slot);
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
  return std::make_shared<Region>(options, kRecovery);
}

std::shared_ptr<Space> processSpace() {
  // Never destroyed: other threads may still be using it while the process exits.
  static const auto* space = new std::shared_ptr<Space>(makeProcessSpace(kRecovery));
  return *space;
}

}  // namespace shmsync
