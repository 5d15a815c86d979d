#include "line.h"

#include "lease.h"
#include "recovery.h"

namespace shmsync {

Link Line::takeRecord() const {
  Link taken = 0;
  const bool reused = chain_.find([&](Record& record, Link link) {
    const uint64_t state = record.state.load();
    taken = link;
    return node::isFree(state) && record.state.cas(state, node::taken(state, thread_.id()));
  });
  if (reused) return taken;

  taken = thread_.space().allocate(sizeof(Record));
  thread_.space().block<Record>(taken).state.stage(node::taken(0, thread_.id()));
  chain_.push(taken);
  return taken;
}

Entry Line::join(uint64_t flags, Nanos since, uint32_t amount) const {
  const Link link = takeRecord();
  Record& record = thread_.space().block<Record>(link);
  record.key.store(key_);  // not staged: it is the first thing that a rival's scan reads
  record.since.stage(since);
  record.amount.stage(amount);
  record.lease.stage(Lease::kRevoked);
  record.holder.stage(0);
  record.queued.stage(0);
  const uint64_t state = record.state.load() | node::kPublished | flags;
  record.state.store(state);
  return {{since, link}, &record, state, key_, amount};
}

// Others change a live thread's flags, never its serial, so no compare-and-swap is needed.
void Line::leave(Record& record) { record.state.store(node::freed(record.state.load())); }

bool Line::offer(const Entry& entry) const {
  const Nanos now = os::now();
  const bool canRun = !isBlocked(entry);

  if (entry.is(Record::kWoken)) {
    const Nanos standing = elapsed(entry.record->wokenAt.load(), now);
    if (canRun && standing < kLapseTime && standing > -kLapseTime) return true;
    if (!buryIfDead(entry)) entry.change(entry.state | Record::kSkipped);
    return false;
  }

  entry.record->wokenAt.stage(now);
  Entry woken = entry;
  woken.state |= Record::kWoken | (canRun ? 0 : Record::kSkipped);
  if (!entry.change(woken.state) || (!notify(woken) && buryIfDead(woken))) return false;
  if (entry.age(now) > kDozeTime) rouseWatcher();  // somebody must notice if this offer lapses
  return canRun;
}

void Line::offerAll() const {
  for (bool again = true; std::exchange(again, false);) {
    forEach([&](const Entry& entry) {
      if (!entry.is(Record::kWoken) && !offer(entry)) again = true;
    });
  }
}

bool Line::notify(const Entry& entry) const {
  return entry.is(Record::kAsync) ? thread_.post(entry.owner(), entry.link)
                                  : thread_.ring(entry.owner(), Slot::kBlocking);
}

std::optional<Entry> Line::watcher() const {
  return oldest([](const Entry& entry) { return !entry.is(Record::kWoken); });
}

void Line::rouseWatcher() const {
  const std::optional<Entry> next = watcher();
  if (next && next->is(Record::kDozing) && next->change(next->state & ~Record::kDozing)) {
    thread_.ring(next->owner(), next->is(Record::kAsync) ? Slot::kAsync : Slot::kBlocking);
  }
}

void Line::buryDeadFront() const {
  for (std::optional<Entry> first; (first = front()) && buryIfDead(*first);) {
  }
}

bool Line::buryIfDead(const Entry& entry) const {
  if (thread_.space().isAlive(entry.owner())) return false;
  bury(thread_, entry);
  return true;
}

}  // namespace shmsync
