#include "recovery.h"

#include "channel.h"
#include "cond.h"
#include "directory.h"
#include "keyed_mutex.h"
#include "rw_mutex.h"
#include "shared_value.h"
#include "wait_group.h"

namespace shmsync {
namespace {

void sweepLatch(Latch& latch, uint32_t slot) {
  if (const ThreadId holder = latch.holder(); slotIndex(holder) == slot) latch.releaseFrom(holder);
}

void sweepObject(Thread& by, Kind kind, Ref ref, uint32_t slot) {
  switch (kind) {
    case Kind::kMutex:
    case Kind::kRWMutex:
    case Kind::kOnce: {
      const ThreadId owner = Mutex::ownerOf(by.space().cell<MutexCell>(ref).word.load());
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

void bury(Thread& by, const Entry& entry) {
  const Ref ref = refOf(entry.key);
  const Lane lane = laneOf(entry.key);
  if (lane == Lane::kTask) WaitGroup(by, ref).reportDeath(entry);
  if (lane == Lane::kCond && entry.is(Record::kSignalled)) Cond(by, ref).broadcastPast(entry);
  // If this fails, the record has been freed or marked since, and its next finder will see to it.
  entry.change(node::freed(entry.state));
}

void sweep(Thread& by, uint32_t slot) {
  Space& space = by.space();
  forEachNode<NameEntry>(space, space.header().names, [&](NameEntry& entry, Link) {
    sweepObject(by, entry.kind, entry.body * kBlockSize, slot);
  });
  KeyedMutex::sweep(by, slot);
  forEachNode<Record>(space, space.header().records, [&](Record& record, Link link) {
    for (uint64_t state; slotIndex(node::owner(state = record.state.load())) == slot;) {
      const std::optional<Entry> entry = Entry::read(record, link);
      if (entry && entry->state == state) {
        bury(by, *entry);
      } else {
        record.state.cas(state, node::freed(state));
      }
    }
  });
}

}  // namespace shmsync
