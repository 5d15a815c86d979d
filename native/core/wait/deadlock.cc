#include "deadlock.h"

#include <algorithm>

namespace shmsync {
namespace {

std::optional<RecordSnapshot> untimedWaitOf(Space& space, MemberId id) {
  const Link link = space.slot(id).blockedOn.load();
  if (link == 0) return std::nullopt;
  const std::optional<RecordSnapshot> wait = RecordSnapshot::read(space.block<Record>(link), link);
  return wait && wait->owner() == id && wait->is(Record::kUntimed) ? wait : std::nullopt;
}

}  // namespace

std::vector<RecordSnapshot> findDeadlock(Member& member) {
  Space& space = member.space();
  std::vector<RecordSnapshot> cycle;
  MemberId id = member.id();
  do {
    const auto isItsWait = [id](const RecordSnapshot& wait) { return wait.owner() == id; };
    const std::optional<RecordSnapshot> wait = untimedWaitOf(space, id);
    if (!wait || std::any_of(cycle.begin(), cycle.end(), isItsWait)) return {};
    cycle.push_back(*wait);
    const RecordSnapshot& latest = cycle.front();
    if (latest.isBefore(*wait) || wait->record->sawHolderAt.load() <= latest.since) return {};
    id = wait->record->holder.load();
    if (id == 0) return {};
  } while (id != member.id());

  const auto stands = [&](const RecordSnapshot& wait) {
    return space.isAlive(wait.owner()) && wait.isCurrent();
  };
  if (!std::all_of(cycle.begin(), cycle.end(), stands)) return {};
  for (size_t i = 0; cycle.size() > 1 && i < cycle.size(); i++) {
    if (refOf(cycle[i].listId) == refOf(cycle[(i + 1) % cycle.size()].listId)) return {};
  }
  return cycle;
}

}  // namespace shmsync
