#include "deadlock.h"

#include <algorithm>

namespace shmsync {
namespace {

std::optional<Entry> untimedWaitOf(Space& space, ThreadId id) {
  const Link link = space.slot(id).blockedOn.load();
  if (link == 0) return std::nullopt;
  const std::optional<Entry> wait = Entry::read(space.block<Record>(link), link);
  return wait && wait->owner() == id && wait->is(Record::kUntimed) ? wait : std::nullopt;
}

}  // namespace

std::vector<Entry> findDeadlock(Thread& thread) {
  Space& space = thread.space();
  std::vector<Entry> cycle;
  ThreadId id = thread.id();
  do {
    const auto isItsWait = [id](const Entry& wait) { return wait.owner() == id; };
    const std::optional<Entry> wait = untimedWaitOf(space, id);
    if (!wait || std::any_of(cycle.begin(), cycle.end(), isItsWait)) return {};
    cycle.push_back(*wait);
    const Entry& latest = cycle.front();
    if (latest.isBefore(*wait) || wait->record->sawHolderAt.load() <= latest.since) return {};
    id = wait->record->holder.load();
    if (id == 0) return {};
  } while (id != thread.id());

  const auto stands = [&](const Entry& wait) {
    return space.isAlive(wait.owner()) && wait.isCurrent();
  };
  if (!std::all_of(cycle.begin(), cycle.end(), stands)) return {};
  for (size_t i = 0; cycle.size() > 1 && i < cycle.size(); i++) {
    if (refOf(cycle[i].key) == refOf(cycle[(i + 1) % cycle.size()].key)) return {};
  }
  return cycle;
}

}  // namespace shmsync
