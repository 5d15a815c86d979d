// The slow path of each primitive.
#include "../core/cond.h"
#include "../core/rw_mutex.h"
#include "../core/semaphore.h"
#include "../core/shared_value.h"
#include "../core/wait_group.h"
#include "define.h"

namespace shmsync::binding {
namespace {

void defineLocks(Exports& exports) {
  exports.define("lock",
                 [](Environment& e, Request request, Ref ref, bool mayHaveReaders, bool guarded) {
                   return mayHaveReaders ? e.begin<LockWaitFor<RWMutex>>(request, ref, guarded)
                                         : e.begin<LockWaitFor<Mutex>>(request, ref, guarded);
                 });
  exports.define("unlock",
                 [](Environment&, Thread& thread, Ref ref, bool mayHaveReaders, bool guarded) {
                   return mayHaveReaders ? RWMutex(thread, ref).unlock(guarded)
                                         : Mutex(thread, ref).unlock(guarded);
                 });
  exports.define("markRecovered",
                 [](Environment&, Thread& thread, Ref ref) { Mutex(thread, ref).markRecovered(); });

  exports.define("lockIfIdle", [](Environment&, Thread& thread, Ref ref, bool guarded) {
    return RWMutex(thread, ref).lockIfIdle(guarded);
  });
  exports.define("rlockIfIdle", [](Environment&, Thread& thread, Ref ref, Lease lease) {
    return RWMutex(thread, ref).rlockIfIdle(lease);
  });
  exports.define("rlock", [](Environment& e, Request request, Ref ref, Link lease, bool mayJoin) {
    return e.begin<ReadWait>(request, ref, lease, mayJoin);
  });
  exports.define("runlock", [](Environment&, Thread& thread, Ref ref, Lease lease) {
    RWMutex(thread, ref).runlock(lease);
  });
  exports.define("downgrade", [](Environment&, Thread& thread, Ref ref, Lease lease) {
    RWMutex(thread, ref).downgrade(lease);
  });
}

void defineKeys(Exports& exports) {
  exports.define("lockIdleKey",
                 [](Environment&, Thread& thread, KeyText key, bool guarded, bool disposable) {
                   return KeyedMutex(thread, key).lockIfIdle(Claim::flags(guarded, disposable));
                 });
  exports.define("lockKey",
                 [](Environment& e, Request request, KeyText key, bool guarded, bool disposable) {
                   return e.begin<KeyWait>(request, key, Claim::flags(guarded, disposable));
                 });
  exports.define("unlockKey", [](Environment&, Thread& thread, KeyText key, bool guarded) {
    return KeyedMutex(thread, key).unlock(guarded);
  });
  exports.define("unlockClaim", [](Environment&, Thread& thread, Link claim, bool guarded) {
    return KeyedMutex::unlock(thread, claim, guarded);
  });
  exports.define("markKeyRecovered", [](Environment&, Thread& thread, KeyText key) {
    KeyedMutex(thread, key).markRecovered();
  });
  exports.define("holdsKey", [](Environment&, Thread& thread, KeyText key) {
    const std::optional<ClaimEntry> holder = KeyedMutex(thread, key).holder();
    return holder && holder->owner() == thread.id();
  });
}

void defineShares(Exports& exports) {
  exports.define("openLease", [](Environment&, Thread& thread, Ref ref, Lane lane) {
    return Lease::open(thread, keyOf(ref, lane));
  });
  exports.define("closeLease", [](Environment&, Thread&, Lease lease) { lease.close(); });
  exports.define("acquire", [](Environment& e, Request request, Ref ref, uint32_t permits,
                               Link lease, uint32_t count) {
    return e.begin<AcquireWait>(request, ref, permits, lease, count);
  });
  exports.define("release",
                 [](Environment&, Thread& thread, Ref ref, uint32_t permits, Lease lease,
                    uint32_t count) { Semaphore(thread, ref, permits).release(lease, count); });
}

void defineGroup(Exports& exports) {
  exports.define("groupAdd", [](Environment&, Thread& thread, Ref ref, int64_t delta) {
    return WaitGroup(thread, ref).add(delta);
  });
  exports.define("startTask", [](Environment&, Thread& thread, Ref ref, Lease lease) {
    WaitGroup(thread, ref).startTask(lease);
  });
  exports.define("finishTask", [](Environment&, Thread& thread, Ref ref, Lease lease) {
    WaitGroup(thread, ref).finishTask(lease);
  });
  exports.define("groupCount", [](Environment&, Thread& thread, Ref ref) {
    return WaitGroup(thread, ref).count();
  });
  exports.define("groupReset",
                 [](Environment&, Thread& thread, Ref ref) { WaitGroup(thread, ref).reset(); });
  exports.define("drawTicket", [](Environment&, Thread& thread, Ref ref) {
    WaitGroup group(thread, ref);
    return group.isIdle() ? 0 : group.drawTicket();
  });
  exports.define("groupWait", [](Environment& e, Request request, Ref ref, uint64_t ticket) {
    return e.begin<GroupWait>(request, ref, ticket);
  });
}

CondWait& run(Environment& environment, Notifier::Id id) {
  return static_cast<CondWait&>(environment.wait(id));
}

void defineCond(Exports& exports) {
  exports.define("condWait",
                 [](Environment& e, Request request, Ref ref, Home& lockHome, Ref lock) {
                   return e.begin<CondWait>(request, ref, lockHome.thread, lock);
                 });
  exports.define("condExtend", [](Environment& e, Notifier::Id id) { return run(e, id).extend(); });
  exports.define("condWithdraw",
                 [](Environment& e, Notifier::Id id) { return run(e, id).withdraw(); });
  exports.define("condFinishSignal",
                 [](Environment& e, Notifier::Id id) { run(e, id).finishSignal(); });
  exports.define("signal",
                 [](Environment&, Thread& thread, Ref ref) { Cond(thread, ref).signal(); });
  exports.define("broadcast",
                 [](Environment&, Thread& thread, Ref ref) { Cond(thread, ref).broadcast(); });
}

void defineData(Exports& exports) {
  exports.define("channelSize", [](Environment&, ChannelShape shape) { return shape.size(); });
  exports.define("send", [](Environment& e, Request request, Ref ref, ChannelShape shape) {
    return e.begin<SendWait>(request, ref, shape, e.scratch);
  });
  exports.define("receive", [](Environment& e, Request request, Ref ref, ChannelShape shape) {
    return e.begin<ReceiveWait>(request, ref, shape, e.scratch);
  });
  exports.define("closeChannel", [](Environment&, Thread& thread, Ref ref, ChannelShape shape) {
    Channel(thread, ref, shape).close();
  });
  exports.define("channelLength", [](Environment&, Thread& thread, Ref ref, ChannelShape shape) {
    return Channel(thread, ref, shape).length();
  });
  exports.define("isChannelClosed", [](Environment&, Thread& thread, Ref ref, ChannelShape shape) {
    return Channel(thread, ref, shape).isClosed();
  });

  exports.define("valueSize",
                 [](Environment&, uint32_t maxBytes) { return SharedValue::size(maxBytes); });
  exports.define("currentValue", [](Environment&, Thread& thread, Ref ref, uint32_t maxBytes) {
    return SharedValue(thread, ref, maxBytes).current();
  });
  exports.define("loadValue", [](Environment& e, Thread& thread, Ref ref, uint32_t maxBytes) {
    return SharedValue(thread, ref, maxBytes).load(e.scratch);
  });
  exports.define("storeValue", [](Environment& e, Request request, Ref ref, uint32_t maxBytes,
                                  uint64_t expectedVersion) {
    return e.begin<StoreWait>(request, ref, maxBytes, expectedVersion, e.scratch);
  });
}

}  // namespace

void definePrimitives(Exports& exports) {
  defineLocks(exports);
  defineKeys(exports);
  defineShares(exports);
  defineGroup(exports);
  defineCond(exports);
  defineData(exports);
}

}  // namespace shmsync::binding
