// The slow path of each primitive.
#include "../core/primitives/cond.h"
#include "../core/primitives/rw_mutex.h"
#include "../core/primitives/semaphore.h"
#include "../core/primitives/wait_group.h"
#include "define.h"

namespace shmsync::binding {
namespace {

void defineLocks(Exports& exports) {
  exports.define(
      "lock", [](Environment& e, WaitRequest request, Ref ref, bool mayHaveReaders, bool guarded) {
        return mayHaveReaders ? e.begin<LockWaitFor<RWMutex>>(request, ref, guarded)
                              : e.begin<LockWaitFor<Mutex>>(request, ref, guarded);
      });
  exports.define("unlock",
                 [](Environment&, Member& member, Ref ref, bool mayHaveReaders, bool guarded) {
                   return mayHaveReaders ? RWMutex(member, ref).unlock(guarded)
                                         : Mutex(member, ref).unlock(guarded);
                 });
  exports.define("markRecovered",
                 [](Environment&, Member& member, Ref ref) { Mutex(member, ref).markRecovered(); });

  exports.define("tryFastLock", [](Environment&, Member& member, Ref ref, bool guarded) {
    return RWMutex(member, ref).tryFastLock(guarded);
  });
  exports.define("tryFastRLock", [](Environment& e, Member& member, Ref ref, Lease lease) {
    e.checkStack();
    return RWMutex(member, ref).tryFastReadLock(lease);
  });
  exports.define("rlock",
                 [](Environment& e, WaitRequest request, Ref ref, Link lease, bool mayJoin) {
                   return e.begin<ReadWait>(request, ref, lease, mayJoin);
                 });
  exports.define("runlock", [](Environment&, Member& member, Ref ref, Lease lease) {
    RWMutex(member, ref).runlock(lease);
  });
  exports.define("downgrade", [](Environment&, Member& member, Ref ref, Lease lease) {
    RWMutex(member, ref).downgrade(lease);
  });
}

void defineKeys(Exports& exports) {
  exports.define("tryFastLockKey",
                 [](Environment& e, Member& member, KeyText key, bool guarded, bool disposable) {
                   e.checkStack();
                   return KeyedMutex(member, key).tryFastLock(Claim::flags(guarded, disposable));
                 });
  exports.define("lockKey", [](Environment& e, WaitRequest request, KeyText key, bool guarded,
                               bool disposable) {
    return e.begin<KeyWait>(request, key, Claim::flags(guarded, disposable));
  });
  exports.define("unlockKey", [](Environment&, Member& member, KeyText key, bool guarded) {
    return KeyedMutex(member, key).unlock(guarded);
  });
  exports.define("unlockClaim", [](Environment&, Member& member, Link claim, bool guarded) {
    return KeyedMutex::unlock(member, claim, guarded);
  });
  exports.define("markKeyRecovered", [](Environment&, Member& member, KeyText key) {
    KeyedMutex(member, key).markRecovered();
  });
  exports.define("holdsKey", [](Environment&, Member& member, KeyText key) {
    const std::optional<ClaimSnapshot> holder = KeyedMutex(member, key).holder();
    return holder && holder->owner() == member.id();
  });
}

void defineLeases(Exports& exports) {
  exports.define("openLease", [](Environment&, Member& member, Ref ref, Role role) {
    return Lease::open(member, listIdOf(ref, role));
  });
  exports.define("closeLease", [](Environment&, Member&, Lease lease) { lease.close(); });
  exports.define("acquire",
                 [](Environment& e, WaitRequest request, Ref ref, Link lease, uint32_t count) {
                   return e.begin<AcquireWait>(request, ref, lease, count);
                 });
  exports.define("release", [](Environment&, Member& member, Ref ref, Lease lease, uint32_t count) {
    Semaphore(member, ref).release(lease, count);
  });
  exports.define("tryFastAcquire",
                 [](Environment& e, Member& member, Ref ref, Lease lease, uint32_t count) {
                   e.checkStack();
                   return Semaphore(member, ref).tryFastAcquire(lease, count);
                 });
}

void defineGroup(Exports& exports) {
  exports.define("groupAdd", [](Environment&, Member& member, Ref ref, int64_t delta) {
    return WaitGroup(member, ref).add(delta);
  });
  exports.define("startTask", [](Environment& e, Member& member, Ref ref, Lease lease) {
    e.checkStack();
    WaitGroup(member, ref).startTask(lease);
  });
  exports.define("finishTask", [](Environment&, Member& member, Ref ref, Lease lease) {
    WaitGroup(member, ref).finishTask(lease);
  });
  exports.define("groupCount", [](Environment&, Member& member, Ref ref) {
    return WaitGroup(member, ref).count();
  });
  exports.define("groupReset",
                 [](Environment&, Member& member, Ref ref) { WaitGroup(member, ref).reset(); });
  exports.define("drawTicket", [](Environment&, Member& member, Ref ref) {
    WaitGroup group(member, ref);
    return group.isIdle() ? 0 : group.drawTicket();
  });
  exports.define("groupWait", [](Environment& e, WaitRequest request, Ref ref, uint64_t ticket) {
    return e.begin<GroupWait>(request, ref, ticket);
  });
}

CondWait& run(Environment& environment, Notifier::Id id) {
  return static_cast<CondWait&>(environment.wait(id));
}

void defineCond(Exports& exports) {
  exports.define("condWait", [](Environment& e, WaitRequest request, Ref ref,
                                Membership& lockMembership, Ref lock) {
    return e.begin<CondWait>(request, ref, lockMembership.member, lock);
  });
  exports.define("condExtend", [](Environment& e, Notifier::Id id) { return run(e, id).extend(); });
  exports.define("condWithdraw",
                 [](Environment& e, Notifier::Id id) { return run(e, id).withdraw(); });
  exports.define("condFinishSignal",
                 [](Environment& e, Notifier::Id id) { run(e, id).finishSignal(); });
  exports.define("signal",
                 [](Environment&, Member& member, Ref ref) { Cond(member, ref).signal(); });
  exports.define("broadcast",
                 [](Environment&, Member& member, Ref ref) { Cond(member, ref).broadcast(); });
}

}  // namespace

void definePrimitives(Exports& exports) {
  defineLocks(exports);
  defineKeys(exports);
  defineLeases(exports);
  defineGroup(exports);
  defineCond(exports);
}

}  // namespace shmsync::binding
