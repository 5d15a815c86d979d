// Reading the state of primitives for people. Nothing here writes to shared memory or waits.
#include <algorithm>

#include "../core/map/shared_map.h"
#include "../core/primitives/wait_group.h"
#include "../core/space/directory.h"
#include "define.h"

namespace shmsync::binding {
namespace {

void append(Napi::Array list, Napi::Value item) { list.Set(list.Length(), item); }

Napi::Object describe(Napi::Env env, Identity identity) {
  Napi::Object member = Napi::Object::New(env);
  member.Set("pid", static_cast<uint32_t>(identity >> 32));
  member.Set("threadId", static_cast<int32_t>(identity));
  return member;
}

// An exclusive lock, whose owner may have died with nobody yet having noticed.
Napi::Object describeLock(Napi::Env env, Space& space, MemberId owner, bool isAbandoned,
                          Identity deadOwner) {
  const Identity identity = owner != 0 ? space.identify(owner) : 0;
  const bool isAlive = owner != 0 && space.isAlive(owner);
  const bool hasDied = owner != 0 && !isAlive;
  Napi::Object lock = Napi::Object::New(env);
  lock.Set("owner", isAlive ? describe(env, identity) : env.Null());
  lock.Set("deadOwner",
           hasDied || isAbandoned ? describe(env, hasDied ? identity : deadOwner) : env.Null());
  return lock;
}

Napi::Object describeClaim(Napi::Env env, Space& space, const ClaimSnapshot& entry) {
  return describeLock(env, space, entry.owner(), entry.state & Claim::kAbandoned,
                      entry.claim->deadOwner.load());
}

Napi::Array describeList(Napi::Env env, Member& member, ListId listId) {
  Napi::Array records = Napi::Array::New(env);
  WaitList(member, listId).forEach([&](const RecordSnapshot& entry) {
    Napi::Object record = describe(env, member.space().identify(entry.owner()));
    const uint64_t run = (entry.state & Record::kCount) / Record::kCountOne;
    record.Set("isAlive", member.space().isAlive(entry.owner()));
    record.Set("isOwn", entry.owner() == member.id());
    record.Set("isAsync", entry.is(Record::kAsync));
    record.Set("since", toMilliseconds(entry.since));
    record.Set("callers",
               roleOf(listId) == Role::kCond ? run : uint64_t{entry.record->queued.load()} + 1);
    record.Set("amount", entry.amount);
    record.Set("held", Leases::countOf(entry));
    if (entry.isCurrent()) append(records, record);
  });
  return records;
}

// Calls visit(entry, key) for each held or abandoned key whose claim `filter` accepts.
template <class Filter, class Visit>
void forEachKey(Space& space, Filter filter, Visit visit) {
  forEachClaim(space, [&](Claim& claim, Link link) {
    const ClaimSnapshot entry{&claim, link, claim.state.load()};
    if (!(entry.state & Claim::kHeld) || !filter(claim)) return;
    if (const std::optional<std::u16string> key = KeyedMutex::textOf(space, entry))
      visit(entry, *key);
  });
}

// The keys of one KeyedMutex or, for table 0, of all of them.
Napi::Array describeKeys(Napi::Env env, Member& member, uint64_t table) {
  Space& space = member.space();
  Napi::Array keys = Napi::Array::New(env);
  const auto isOfTable = [&](Claim& claim) { return table == 0 || claim.table.load() == table; };
  forEachKey(space, isOfTable, [&](const ClaimSnapshot& entry, const std::u16string& text) {
    if ((entry.state & Claim::kDisposable) && !space.isAlive(entry.owner())) return;
    Napi::Object key = describeClaim(env, space, entry);
    key.Set("table", table != 0 ? table : entry.claim->table.load());
    key.Set("key", text);
    key.Set("records", describeList(env, member, listIdOf(entry.claim->hash.load(), Role::kKey)));
    append(keys, key);
  });
  return keys;
}

Napi::Object describeMap(Napi::Env env, Member& member, Ref ref) {
  Space& space = member.space();
  const map::SharedMap::Totals totals = map::SharedMap::totals(space, ref);
  Napi::Object result = Napi::Object::New(env);
  result.Set("entries", totals.entries);
  result.Set("bytes", totals.bytes);
  result.Set("storedBytes", totals.storedBytes);
  result.Set("evictions", totals.evictions);
  Napi::Array writers = Napi::Array::New(env);
  for (const MemberId id : map::SharedMap::writers(space, ref)) {
    if (space.isAlive(id)) append(writers, describe(env, space.identify(id)));
  }
  result.Set("writers", writers);
  Napi::Array records = Napi::Array::New(env);
  for (uint32_t shard = 0; shard < map::kMaxShards; shard++) {
    const ListId list = listIdOf(map::latchRef(ref, shard), Role::kLock);
    const Napi::Array waiting = describeList(env, member, list);
    for (uint32_t i = 0; i < waiting.Length(); i++) append(records, waiting.Get(i));
  }
  result.Set("records", records);
  return result;
}

// The objects in the order of their making, as columns: JavaScript makes objects of them several
// times faster than Node-API can.
Napi::Object tabulateObjects(Napi::Env env, Space& space) {
  std::vector<NamedObject> objects = listObjects(space);
  std::sort(objects.begin(), objects.end(),
            [](const NamedObject& a, const NamedObject& b) { return a.ref < b.ref; });
  Napi::Object table = Napi::Object::New(env);
  const auto addColumn = [&](const char* title, auto valueOf) {
    Napi::Float64Array column = Napi::Float64Array::New(env, objects.size());
    for (size_t i = 0; i < objects.size(); i++)
      column[i] = static_cast<double>(valueOf(objects[i]));
    table.Set(title, column);
  };
  addColumn("refs", [](const NamedObject& object) { return object.ref; });
  addColumn("kinds", [](const NamedObject& object) { return uint32_t(object.shape.kind); });
  addColumn("sizes", [](const NamedObject& object) { return object.shape.size; });
  addColumn("firsts", [](const NamedObject& object) { return object.shape.parameters[0]; });
  addColumn("seconds", [](const NamedObject& object) { return object.shape.parameters[1]; });
  Napi::Array names = Napi::Array::New(env, objects.size());
  for (uint32_t i = 0; i < objects.size(); i++) names.Set(i, objects[i].name);
  table.Set("names", names);
  return table;
}

Napi::Object describeEdge(Napi::Env env, Space& space, const RecordSnapshot& wait) {
  Napi::Object edge = describe(env, space.identify(wait.owner()));
  edge.Set("ref", refOf(wait.listId));
  if (roleOf(wait.listId) != Role::kKey) return edge;
  const auto isAwaited = [&](Claim& claim) { return claim.hash.load() == refOf(wait.listId); };
  forEachKey(space, isAwaited, [&](const ClaimSnapshot& entry, const std::u16string& text) {
    edge.Set("ref", entry.claim->table.load());
    edge.Set("key", text);
  });
  return edge;
}

}  // namespace

void defineInspection(Exports& exports) {
  exports.define("tabulateObjects", [](Environment& e, Member& member) {
    return tabulateObjects(e.env(), member.space());
  });
  exports.define("inspectWord", [](Environment&, Member& member, Ref ref) {
    return static_cast<int32_t>(member.space().cell<CellHead>(ref).word.load());
  });
  exports.define("inspectLock", [](Environment& e, Member& member, Ref ref) {
    const MutexCell& cell = member.space().cell<MutexCell>(ref);
    for (;;) {
      const uint32_t state = cell.word.load();
      const MemberId owner = state & Mutex::kLocked ? Mutex::ownerOf(state) : 0;
      Napi::Object lock = describeLock(e.env(), member.space(), owner, state & Mutex::kAbandoned,
                                       cell.deadOwner.load());
      lock.Set("starving", (state & Mutex::kStarving) != 0);
      // An owner that unlocked before it ended has abandoned nothing.
      if (owner == 0 || !lock.Get("owner").IsNull() || Mutex::ownerOf(cell.word.load()) == owner)
        return lock;
    }
  });
  exports.define("inspectRecords", [](Environment& e, Member& member, Ref ref, Role role) {
    return describeList(e.env(), member, listIdOf(ref, role));
  });
  exports.define("inspectKey", [](Environment& e, Member& member, KeyText key) {
    const std::optional<ClaimSnapshot> holder = KeyedMutex(member, key).holder();
    return holder ? describeClaim(e.env(), member.space(), *holder)
                  : describeLock(e.env(), member.space(), 0, false, 0);
  });
  exports.define("inspectKeys", [](Environment& e, Member& member, uint64_t table) {
    return describeKeys(e.env(), member, table);
  });
  exports.define("inspectMap", [](Environment& e, Member& member, Ref ref) {
    return describeMap(e.env(), member, ref);
  });
  exports.define("deadMember", [](Environment& e, Member& member, Ref ref, bool orLast) {
    const WaitGroupCell& cell = member.space().cell<WaitGroupCell>(ref);
    return cell.hasFailed() || orLast ? describe(e.env(), cell.deadMember.load()) : e.env().Null();
  });
  exports.define("listMembers", [](Environment& e, Member& member) {
    Napi::Array users = Napi::Array::New(e.env());
    for (const Slot& slot : member.space().header().slots) {
      const MemberId id = slot.member.load() & kMemberIdMask;
      if (member.space().isAlive(id)) append(users, describe(e.env(), member.space().identify(id)));
    }
    return users;
  });
  exports.define("lastDeadlock", [](Environment& e, Member& member) {
    Napi::Array cycle = Napi::Array::New(e.env());
    for (const RecordSnapshot& wait : e.deadlock)
      append(cycle, describeEdge(e.env(), member.space(), wait));
    return cycle;
  });
}

}  // namespace shmsync::binding
