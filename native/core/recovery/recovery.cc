#include "recovery.h"

#include "../primitives/channel.h"
#include "../primitives/cond.h"
#include "../primitives/keyed_mutex.h"
#include "../primitives/rw_mutex.h"
#include "../primitives/shared_value.h"
#include "../primitives/wait_group.h"
#include "../space/directory.h"

namespace shmsync {
namespace {

void sweepLatch(Latch& latch, uint32_t slot) {
  if (const MemberId holder = latch.holder(); slotIndex(holder) == slot) latch.releaseFrom(holder);
}

void sweepObject(Member& by, Kind kind, Ref ref, uint32_t slot) {
  switch (kind) {
    case Kind::kMutex:
    case Kind::kRWMutex:
    case Kind::kOnce: {
      const MemberId owner = Mutex::ownerOf(by.space().cell<MutexCell>(ref).word.load());
      if (slotIndex(owner) == slot) Mutex(by, ref).abandonIfHeldBy(owner);
      break;
    }
    case Kind::kChannel:
      sweepLatch(by.space().cell<ChannelCell>(ref).sender, slot);
      break;
    case Kind::kSharedValue:
      for (Latch& writer : by.space().cell<ValueCell>(ref).writers) sweepLatch(writer, slot);
      break;
    default:
      break;
  }
}

}  // namespace

void reap(Member& by, const RecordSnapshot& entry) {
  const Ref ref = refOf(entry.listId);
  const Role role = roleOf(entry.listId);
  if (role == Role::kTask) WaitGroup(by, ref).reportDeath(entry);
  if (role == Role::kCond && entry.is(Record::kSignalled)) Cond(by, ref).broadcastPast(entry);
  // If this fails, the record has been freed or marked since, and its next finder will see to it.
  entry.change(node::freed(entry.state));
}

void sweep(Member& by, uint32_t slot) {
  Space& space = by.space();
  forEachNode<NameEntry>(space, space.header().names, [&](NameEntry& entry, Link) {
    sweepObject(by, entry.kind, entry.cell * kBlockSize, slot);
  });
  KeyedMutex::sweep(by, slot);
  forEachNode<Record>(space, space.header().records, [&](Record& record, Link link) {
    for (uint64_t state; slotIndex(node::owner(state = record.state.load())) == slot;) {
      const std::optional<RecordSnapshot> entry = RecordSnapshot::read(record, link);
      if (entry && entry->state == state) {
        reap(by, *entry);
      } else {
        record.state.cas(state, node::freed(state));
      }
    }
  });
}

}  // namespace shmsync
