#include "use_region.h"

#include "../../native/core/primitives/channel.h"
#include "../../native/core/primitives/cond.h"
#include "../../native/core/primitives/rw_mutex.h"
#include "../../native/core/primitives/semaphore.h"
#include "../../native/core/primitives/shared_value.h"
#include "../../native/core/primitives/wait_group.h"
#include "../../native/core/recovery/kinds.h"
#include "../../native/core/recovery/objects.h"
#include "../../native/core/wait/deadlock.h"
#include "../native/driver.h"
#include "../native/map_driver.h"
#include "../native/payloads.h"

namespace shmsync::test {
namespace {

// Takes a wait through every step that it has, and says whether it got through.
template <class W, class... Args>
bool pass(Member& member, Args&&... args) {
  W wait(Caller{member, Mode::kUntimed, os::now()}, std::forward<Args>(args)...);
  Status status = wait.start();
  if (status == Status::kPending) {
    wait.patrol(os::now() + kDozeTime);
    findDeadlock(member);
    status = wait.lastTry();
  }
  wait.leave();
  return status == Status::kDone || status == Status::kAbandoned;
}

template <class Lock>
void useLock(Member& member, Ref ref) {
  if (!pass<LockWaitFor<Lock>>(member, ref, false)) return;
  pass<LockWaitFor<Lock>>(member, ref, false);
  Lock(member, ref).markRecovered();
  Lock(member, ref).unlock(false);
}

void useRWMutex(Member& member, Ref ref) {
  const Link link = Lease::open(member, listIdOf(ref, Role::kReadHold));
  const Lease lease(member, link);
  if (pass<ReadWait>(member, ref, link, false)) {
    if (lease.count() == 0) RWMutex(member, ref).downgrade(lease);
    pass<LockWaitFor<RWMutex>>(member, ref, false);
    RWMutex(member, ref).runlock(lease);
  }
  useLock<RWMutex>(member, ref);
}

void useGroup(Member& member, Ref ref) {
  WaitGroup group(member, ref);
  const Lease lease(member, Lease::open(member, listIdOf(ref, Role::kTask)));
  pass<GroupWait>(member, ref, group.drawTicket());
  group.reset();
  group.add(1);
  group.startTask(lease);
  pass<GroupWait>(member, ref, group.drawTicket());
  group.finishTask(lease);
  group.add(-1);
  group.count();
}

void useCond(const std::shared_ptr<Member>& member, Ref ref) {
  const Ref lock = findOrMakeObject(member->space(), "mutex", {Kind::kMutex, 32, {}}).ref;
  pass<CondWait>(*member, ref, member, lock);
  Cond(*member, ref).signal();
  Cond(*member, ref).broadcast();
}

void useSemaphore(Member& member, Ref ref) {
  const Link lease = Lease::open(member, listIdOf(ref, Role::kPermits));
  if (!pass<AcquireWait>(member, ref, lease, 3)) return;
  pass<AcquireWait>(member, ref, lease, 1);
  Semaphore(member, ref).release({member, lease}, 3);
}

void useValue(Member& member, Ref ref) {
  Message message;
  pass<WatchWait>(member, ref, 1);
  pass<ReserveWait>(member, ref, kMillisecond);
  if (SharedValue(member, ref).stores() != 0) SharedValue(member, ref).load(message);
  for (int i = 0; i < 3; i++) pass<StoreWait>(member, ref, SharedValue::kAnyStores, message);
}

void useChannel(Member& member, Ref ref) {
  Message message(0, 300);
  Channel channel(member, ref);
  channel.length();
  for (int i = 0; i < 2; i++) pass<SendWait>(member, ref, message);
  for (const bool holds : {false, true, true, false, false}) {
    const bool isHeld = pass<ReceiveWait>(member, ref, message.receiver(holds)) && holds;
    if (isHeld) channel.finish(message.receipt.delivery);
  }
  channel.close();
}

void useMap(Member& member, Ref ref) {
  MapUser user(member, ref, 0);
  user.countKeys(8);
  for (uint64_t number = 0; number < 4; number++) user.get(MapUser::keyOf(number));
  user.now = 3;  // past the deadlines of some entries
  user.write(map::Operation::kIncrement, u"count");
  user.write(map::Operation::kDelete, u"1");
  for (uint64_t number = 2; number < 24; number++) {
    user.set(MapUser::keyOf(number), std::string(number * 150, 'x'));
  }
  map::SharedMap::size(member, ref);
}

void useKeys(Member& member, Ref table) {
  Space& space = member.space();
  forEachClaim(space, [&](Claim& claim, Link link) {
    KeyedMutex::textOf(space, {&claim, link, claim.state.load()});
  });
  for (const char16_t* text : {u"held", u"abandoned", u"a key that needs a larger claim"}) {
    const OwnedKey key(space, table, text);
    KeyedMutex mutex(member, key);
    if (!mutex.tryFastLock(Claim::kDisposable) && !pass<KeyWait>(member, key, 0)) continue;
    mutex.markRecovered();
    mutex.unlock(false);
  }
}

void useObject(const std::shared_ptr<Member>& self, const NamedObject& object) {
  Member& member = *self;
  const auto& [kind, size, parameters] = object.shape;
  const Ref ref = object.ref;
  // lib/ refuses a cell of another size before it reaches the core.
  if (kind != Kind::kArray && size != kindInFile(kind).cellSize(parameters)) return;
  askForObject(member, object.entry, {{}, {}, true});
  switch (kind) {
    case Kind::kArray:
      if (size > 0) member.space().share(ref, size).get()[size - 1] ^= std::byte{1};
      return;
    case Kind::kMutex:
    case Kind::kOnce:
      return useLock<Mutex>(member, ref);
    case Kind::kRWMutex:
      return useRWMutex(member, ref);
    case Kind::kWaitGroup:
      return useGroup(member, ref);
    case Kind::kCond:
      return useCond(self, ref);
    case Kind::kSemaphore:
      return useSemaphore(member, ref);
    case Kind::kSharedValue:
      return useValue(member, ref);
    case Kind::kChannel:
      return useChannel(member, ref);
    case Kind::kKeyedMutex:
      return useKeys(member, ref);
    case Kind::kSharedMap:
      return useMap(member, ref);
  }
}

template <class Action>
void unlessRefused(Action action) {
  try {
    action();
  } catch (const Error&) {
  }
}

}  // namespace

void useEveryObject(const std::shared_ptr<Member>& member) {
  findOrMakeObject(member->space(), "new", {Kind::kMutex, sizeof(MutexCell), {}});
  const std::vector<NamedObject> objects = listObjects(member->space());
  for (const NamedObject& object : objects) unlessRefused([&] { useObject(member, object); });
  // Only those with storage, since deleting a lock that this member holds takes milliseconds.
  for (const NamedObject& object : objects) {
    if (kindInFile(object.shape.kind).listBlocks)
      unlessRefused([&] { deleteObject(*member, object.name); });
  }
}

}  // namespace shmsync::test
