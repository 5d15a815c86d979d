#include "wait_list.h"

namespace shmsync {

Link WaitList::takeRecord() const {
  Link taken = 0;
  const bool reused = chain_.find([&](Record& record, Link link) {
    const uint64_t state = record.state.load();
    taken = link;
    return node::isFree(state) && record.state.cas(state, node::taken(state, member_.id()));
  });
  if (reused) return taken;

  taken = member_.space().allocate(sizeof(Record));
  member_.space().block<Record>(taken).state.stage(node::taken(0, member_.id()));
  chain_.push(taken);
  return taken;
}

RecordSnapshot WaitList::join(uint64_t flags, Nanos since, uint32_t amount) const {
  const Link link = takeRecord();
  Record& record = member_.space().block<Record>(link);
  record.listId.store(id_);  // not staged: it is the first thing that a rival's scan reads
  record.since.stage(since);
  record.amount.stage(amount);
  record.lease.stage(Record::kLeaseRevoked);
  record.holder.stage(0);
  record.queued.stage(0);
  startGrace(record, os::now(), kStarvationTime);
  const uint64_t state = record.state.load() | node::kPublished | flags;
  record.state.store(state);
  joins().add(1);
  return {{since, link}, &record, state, id_, amount};
}

// Others change a live thread's flags, never its serial, so no compare-and-swap is needed.
void WaitList::leave(Record& record) { record.state.store(node::freed(record.state.load())); }

bool WaitList::offer(const RecordSnapshot& entry) const {
  const Nanos now = os::now();
  const bool canRun = !isBlocked(entry);

  if (entry.is(Record::kWoken)) {
    const Nanos standing = elapsed(entry.record->wokenAt.load(), now);
    if (canRun && standing < kLapseTime && standing > -kLapseTime) return true;
    if (reapIfDead(entry)) return false;
    if (canRun && entry.is(Record::kOwed) && standing > 0 && standing < kOwedLapseTime) return true;
    entry.change(entry.state | Record::kSkipped);
    return false;
  }

  entry.record->wokenAt.stage(now);
  RecordSnapshot woken = entry;
  woken.state |= Record::kWoken | (canRun ? 0 : Record::kSkipped);
  if (entry.isDue(now)) woken.state |= Record::kOverdue;
  if (!entry.change(woken.state) || (!wake(woken) && reapIfDead(woken))) return false;
  if (entry.age(now) > kDozeTime) wakeWatcher();  // somebody must notice if this offer lapses
  return canRun;
}

bool WaitList::wake(const RecordSnapshot& entry) const {
  return entry.is(Record::kAsync) ? member_.wakeAsync(entry.owner(), entry.link)
                                  : member_.wake(entry.owner(), Slot::kBlocking);
}

std::optional<RecordSnapshot> WaitList::watcher() const {
  return oldest([](const RecordSnapshot& entry) { return !entry.is(Record::kWoken); });
}

void WaitList::wakeWatcher() const {
  const std::optional<RecordSnapshot> next = watcher();
  if (next && next->is(Record::kDozing) && next->change(next->state & ~Record::kDozing)) {
    member_.wake(next->owner(), next->is(Record::kAsync) ? Slot::kAsync : Slot::kBlocking);
  }
}

void WaitList::reapDeadFront() const {
  for (std::optional<RecordSnapshot> first; (first = front()) && reapIfDead(*first);) {
  }
}

bool WaitList::reapIfDead(const RecordSnapshot& entry) const {
  if (member_.space().isAlive(entry.owner())) return false;
  member_.space().recovery().reap(member_, entry);
  return true;
}

}  // namespace shmsync
